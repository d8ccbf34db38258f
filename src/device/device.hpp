// One shard's processor: its memory, its budget and its stream. Work on a device runs in the order issued.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "device/portable.hpp"
#include "shardwork/array.hpp"

namespace shardwork {

using HeldBytes = std::atomic<i64>;

/// A shard's part of its machine.
struct DeviceShare {
  int threads = 0;  ///< 0 for all
  i64 budget = 0;   ///< 0 to divide the free memory among the sharers
  /// Where several results divide the budget: what they hold together.
  std::shared_ptr<HeldBytes> held{};
};

/// How many shards, of any process, draw on the same memory as this one.
struct Sharers {
  int of_device = 1;
  int of_machine = 1;
};

/// The points in a stream that other streams wait for.
enum class Milestone : u8 { sends_ready, receives_done, side_copy_ready };

/// What memory is for. A result counts against the budget only while it is on a GPU.
enum class Use : u8 { scratch, result, result_on_host };

/// Whose kernels may still be reading memory that is freed.
enum class Readers : u8 { own_stream, any_stream };

/// Throws BudgetError if the budget is less.
void require_budget(i64 least, i64 budget);

class SideCopy;
class Stretches;

class Device : public std::enable_shared_from_this<Device> {
 public:
  static std::shared_ptr<Device> open(Location location, DeviceShare share = {});

  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  Location location() const { return location_; }
  bool is_cuda() const { return location_.is_cuda(); }
  int threads() const { return share_.threads; }

  void share_with(Sharers sharers) { sharers_ = sharers; }
  /// Gives back what only a running call needs. The device must be idle.
  void end_call() noexcept;

  /// What buffers may hold in all. The default asks the system once a call, which a small job would notice.
  i64 budget() const;
  /// The budget of a job that neither spills nor hands out results, and so needs no host memory beside it.
  i64 capacity() const;
  /// Whether the budget is at least this. It asks the driver only where the answer is in doubt.
  bool budget_allows(i64 bytes) const;
  /// What no buffer holds of the budget, or holds only on loan.
  i64 spare_bytes() const;
  bool has_explicit_budget() const { return share_.budget > 0; }
  i64 peak_bytes() const { return peak_; }
  /// What the context's other results hold of the budget.
  i64 held_by_others() const { return share_.held ? greater<i64>(0, *share_.held - used_) : 0; }
  /// Throws BudgetError if a result of this size could not be held.
  void check_result_fits(i64 bytes) const;

  /// For a job that works in passes: results go to the host, so that this much of the budget stays free.
  void leave_for_scratch(i64 bytes) { results_limit_ = greater<i64>(0, budget() - bytes); }

  /// Raises a budget that is less than this, until the end of the scope.
  class Overdraft {
   public:
    Overdraft(Device& device, i64 least) : budget_(device.share_.budget), before_(budget_) {
      if (budget_ > 0) budget_ = greater(budget_, least);
    }
    Overdraft(const Overdraft&) = delete;
    Overdraft& operator=(const Overdraft&) = delete;
    ~Overdraft() { budget_ = before_; }

   private:
    i64& budget_;
    i64 before_;
  };

  /// Use Buffer in place of these. A result that a GPU has no room for goes to host memory that its kernels
  /// can reach, and `use` then says so.
  void* allocate(i64 bytes, Use& use);
  void release(void* data, i64 bytes, Use use, Readers readers) noexcept;

  virtual void zero(void* data, i64 bytes) = 0;
  /// Copies into this device's memory. Host memory may be reused on return.
  virtual void copy_in(void* to, const void* from, Location from_location, i64 bytes) = 0;
  virtual void gather_in(void* to, const Stretches& from) = 0;
  /// Copies to host memory, and waits for it.
  virtual void download(void* to, const void* from, i64 bytes) = 0;

  /// The cudaStream_t, or null.
  virtual void* stream() const { return nullptr; }
  virtual void synchronize() {}
  /// Until the call ends, waits call `check` now and then, and end if it throws.
  virtual void watch(const std::function<void()>& /*check*/) {}
  virtual void mark(Milestone /*milestone*/) {}
  /// Later work here waits until the peer's stream has passed its last such mark.
  virtual void wait_for(const Device& /*peer*/, Milestone /*milestone*/) {}

  /// Use Background in place of these.
  virtual void start_background(const std::function<void()>& issue) { issue(); }
  virtual void join_background() noexcept {}

 protected:
  Device(Location location, DeviceShare share) : location_(location), share_(std::move(share)) {}

  /// Before taking so much of what is `left` of an explicit budget, gives back what the allocator holds idle.
  virtual void close_gaps(i64 /*bytes*/, i64 /*left*/) {}
  /// Null if the memory is not there.
  virtual void* take_memory(i64 bytes) = 0;
  virtual void return_memory(void* data, i64 bytes, Readers readers) noexcept = 0;
  /// What no buffer holds, of this process or another.
  virtual i64 free_memory() const = 0;
  virtual bool may_be_busy() const { return false; }
  virtual void rest() noexcept {}

 private:
  friend class SideCopy;

  bool can_lend(i64 bytes) const;
  void recall_loans(i64 bytes_wanted);
  bool fits_host(i64 bytes) const;
  void* take_counted(i64 bytes);
  void count(i64 bytes) noexcept;
  [[noreturn]] static void refuse(i64 needed, bool on_gpu);

  Location location_;
  DeviceShare share_;
  Sharers sharers_;
  mutable i64 free_share_ = -1;  // not asked for yet in this call
  i64 results_limit_ = -1;       // none
  std::atomic<i64> used_ = 0;    // results are freed from any thread
  std::atomic<i64> results_ = 0;
  std::atomic<i64> peak_ = 0;
  std::vector<SideCopy*> borrowers_;  // oldest first
};

/// Runs long kernels beside the device's stream, which goes first, until the end of the scope.
/// `issue` must not allocate, and the buffers it uses must outlive this. The CPU does the work at once.
class Background {
 public:
  Background(Device& device, const std::function<void()>& issue) : device_(device) {
    device.start_background(issue);
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() { device_.join_background(); }

 private:
  Device& device_;
};

}  // namespace shardwork
