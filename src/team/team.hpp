// One result's hold on its context: it runs work on all shards of this process, and counts their memory.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"
#include "team/communicator.hpp"

namespace shardwork {

inline const std::shared_ptr<Ranks>& ranks_of(const Execution& execution) {
  return execution.context ? execution.context->ranks() : execution.ranks;
}

/// Collective. The digest of which each shard has a term.
Digest sum_of_terms(Communicator& team, u64 own_term);

class Team {
 public:
  /// Where `input` lies decides the devices, unless the execution names them.
  explicit Team(Execution execution, const Source& input = {});

  /// Runs `work` on every shard and waits for their devices. Calls from several threads take turns.
  Report run(const ShardWork& work);

  /// After the first run, unless the execution names one. Shards of one context may read each other's parts
  /// of any result.
  const Context& context() const {
    return context_ ? *context_ : execution_.context.value();  // NOLINT(bugprone-unchecked-optional-access)
  }
  /// After the first run. For a result that is made from this one: the same context, and the same budget.
  Execution execution_for_results() const;
  /// Later runs belong to other calls.
  void forget_progress() { execution_.progress = nullptr; }

  /// Runs `work`, and returns what each shard of this process made.
  template <class Work>
  auto collect(const Work& work, Report* report = nullptr) {
    std::vector<std::invoke_result_t<Work, Communicator&>> made;
    std::once_flag sized;
    const Report ran = run([&](Communicator& team) {
      std::call_once(sized, [&] { made.resize(team.in_process().size); });
      made[team.in_process().rank] = work(team);
    });
    if (report != nullptr) *report = ran;
    return made;
  }

  /// Runs `work`, whose shards make consecutive slices, and numbers their rows.
  ShardedArray collect_slices(const std::function<Slice(Communicator&)>& work);

  /// Adds up the terms that `work` returns on all shards.
  Digest collect_digest(const std::function<u64(Communicator&)>& work);

 private:
  void join_context();
  std::vector<Shard> shards();
  void run_shard(Communicator& team, const ShardWork& work, Report& report);

  Execution execution_;
  std::vector<Location> input_gpus_;
  std::optional<Context> context_;
  std::vector<std::shared_ptr<Device>> devices_;
  bool knows_sharers_ = false;
  std::mutex running_;
  std::atomic<std::thread::id> caller_;
};

/// What a finished job keeps: its team, for later calls, and each shard's part of the result.
template <class Part>
struct JobState {
  JobState(const Execution& execution, const Source& input) : team(execution, input) {}

  void build(const std::function<Part(Communicator&)>& build_part) {
    parts = team.collect(build_part, &report);
    team.forget_progress();
  }
  const Part& part_of(const Communicator& shard) const { return parts[shard.in_process().rank]; }

  Team team;
  std::vector<Part> parts;
  Report report;
};

}  // namespace shardwork
