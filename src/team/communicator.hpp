// A shard's only way to the others. Every shard makes the same calls in the same order; when one has thrown,
// the others throw from their next call.
#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "device/device.hpp"
#include "device/progress.hpp"
#include "shardwork/ranks.hpp"

namespace shardwork {

/// A shard's device, and its rank.
struct Shard {
  Device* device = nullptr;
  Ranks::Place in_job;
  Ranks::Place in_process;
};

class Communicator {
 public:
  explicit Communicator(const Shard& shard) : shard_(shard) {}
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  virtual ~Communicator() = default;

  Device& device() const { return *shard_.device; }
  int rank() const { return shard_.in_job.rank; }
  int size() const { return shard_.in_job.size; }
  Ranks::Place in_process() const { return shard_.in_process; }
  i64 bytes_sent() const { return bytes_sent_; }

  /// Tells the caller how far the job is, and so lets them stop it. Long loops call this at every batch.
  void report(std::string_view stage, double fraction) {
    stage_ = stage;
    fraction_ = fraction;
    report_again();
  }
  void report_again() {
    stop_if_doomed();
    report_progress(stage_, fraction_);
  }

  /// Sends and receives device memory, in stream order. Messages between two shards match in the order
  /// listed.
  void exchange(std::span<const Send> sends, std::span<const Receive> receives) {
    for (const Send& send : sends) bytes_sent_ += send.to == rank() ? 0 : send.bytes;
    transfer(sends, receives);
  }

  /// Every shard's host values, in shard order. All give equally many.
  template <class T>
  std::vector<T> gather_all(const std::vector<T>& mine) {
    static_assert(std::is_trivially_copyable_v<T>);
    std::vector<T> all(mine.size() * size());
    gather_bytes(mine.data(), static_cast<i64>(mine.size() * sizeof(T)), all.data());
    return all;
  }

  template <class T>
  std::vector<T> gather(const T& mine) {
    return gather_all(std::vector<T>{mine});
  }

  /// The sums of the counts of the shards before each shard, and then of all.
  std::vector<i64> offsets(i64 count) {
    std::vector<i64> starts{0};
    for (const i64 each : gather(count)) starts.push_back(starts.back() + each);
    return starts;
  }

  i64 sum(i64 count) { return offsets(count).back(); }
  template <class T>
  T min(T mine) {
    return std::ranges::min(gather(mine));
  }
  template <class T>
  T max(T mine) {
    return std::ranges::max(gather(mine));
  }

  /// Whether every shard has the same value.
  template <class T>
  bool all_equal(const T& mine) {
    return std::ranges::count(gather(mine), mine) == size();
  }

  i64 least_budget() { return min(device().budget()); }
  /// Whether every shard's budget is at least its `bytes`. For a small job this is quicker than least_budget.
  bool all_budgets_allow(i64 bytes) { return min(device().budget_allows(bytes) ? 1 : 0) == 1; }

  /// What carries device memory between the shards: "threads", "mpi" or "nccl".
  virtual const char* transport() const = 0;

  virtual bool spans_machines() const { return false; }

  void barrier() { gather(u8{0}); }

 protected:
  /// A shard that sees another's failure goes on for this long, since it may yet find an error that comes
  /// first.
  bool has_waited_enough(bool sees_failure) {
    const auto now = std::chrono::steady_clock::now();
    if (sees_failure && !gives_up_at_) gives_up_at_ = now + std::chrono::seconds(1);
    return gives_up_at_ && now > *gives_up_at_;
  }

  virtual void stop_if_doomed() = 0;
  virtual void gather_bytes(const void* mine, i64 bytes, void* all) = 0;
  virtual void transfer(std::span<const Send> sends, std::span<const Receive> receives) = 0;

 private:
  Shard shard_;
  i64 bytes_sent_ = 0;
  std::string stage_ = "starting";
  double fraction_ = 0;
  std::optional<std::chrono::steady_clock::time_point> gives_up_at_;
};

using ShardWork = std::function<void(Communicator&)>;

/// Runs `work` once for each shard, the first on this thread. Rethrows the error of the lowest shard that
/// failed.
void run_on_threads(const std::vector<Shard>& shards, const ShardWork& work);

/// Runs `work` as this rank's shard. If any rank throws, in `open_shard` too, all throw the lowest one's
/// message.
void run_on_ranks(Ranks& ranks, const std::function<Shard()>& open_shard, const ShardWork& work);

}  // namespace shardwork
