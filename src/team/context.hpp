// Where the shards of a context run.
#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "device/device.hpp"
#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"

namespace shardwork {

struct Context::State {
  std::vector<Location> locations;  ///< of this process's shards
  std::shared_ptr<Ranks> ranks;
  i64 memory = 0;
  std::vector<std::shared_ptr<HeldBytes>> held;  ///< for each shard, if there is a budget
  std::recursive_mutex turn;

  /// Two calls at once would mix their messages, or plan for the same memory.
  bool takes_turns() const { return ranks != nullptr || memory > 0; }
};

/// The GPUs on which the input lies, each once.
std::vector<Location> gpus_of(const Source& input);

/// The execution's own context, or else the one that all calls with the same devices, shards and ranks share.
Context context_for(const Execution& execution, const std::vector<Location>& input_gpus);

/// "cpu", or the GPUs among these, as "cuda:0,1".
std::string name_devices(const std::vector<Location>& locations);

/// `devices` has the identity of every shard's device, on all machines; 0 is the CPU.
Sharers count_sharers(std::span<const u64> devices, int rank, int shards_on_machine);

}  // namespace shardwork
