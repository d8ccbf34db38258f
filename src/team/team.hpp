// The shards of a job in this process: picks their devices, and runs work on them all.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"
#include "team/communicator.hpp"

namespace shardwork {

class Team {
 public:
  /// Where `input` lies decides the devices, unless the execution names them.
  explicit Team(Execution execution, const Source& input = {});

  /// Runs `work` on every shard and waits for their devices. Calls from several threads take turns.
  Report run(const ShardWork& work);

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
  std::vector<Seat> take_seats();

  Execution execution_;
  std::vector<Location> input_gpus_;
  std::vector<std::shared_ptr<Device>> devices_;
  std::mutex running_;
};

/// What a finished job keeps: its team, for later calls, and each shard's part of the result.
template <class Part>
struct JobState {
  JobState(const Execution& execution, const Source& input) : team(execution, input) {}

  void build(const std::function<Part(Communicator&)>& build_part) {
    parts = team.collect(build_part, &report);
  }
  /// If the first way runs out of memory on any shard, all take the second, which spills and works in passes.
  void build(const std::function<Part(Communicator&)>& in_memory,
             const std::function<Part(Communicator&)>& in_passes) {
    const auto start = std::chrono::steady_clock::now();
    try {
      return build(in_memory);
    } catch (const BudgetError&) {
      build(in_passes);
    }
    report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  const Part& part_of(const Communicator& shard) const { return parts[shard.in_process().rank]; }

  Team team;
  std::vector<Part> parts;
  Report report;
};

}  // namespace shardwork
