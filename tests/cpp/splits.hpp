// Runs a shard's work on teams of several sizes.
#pragma once

#include "team/team.hpp"

namespace shardwork {

inline void on_splits(Execution execution, const ShardWork& work) {
  for (const int shards : {1, 2, 3, 5, 8}) {
    execution.shards = shards;
    Team(execution).run(work);
  }
}

}  // namespace shardwork
