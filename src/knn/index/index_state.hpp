// What an index holds.
#pragma once

#include "knn/index/index_part.hpp"
#include "team/team.hpp"

namespace shardwork {

struct VectorIndex::State : JobState<knn::IndexPart> {
  using JobState::JobState;

  /// Held while the parts are read or replaced. It is recursive so that a call from a progress callback gets
  /// as far as the team's refusal.
  std::recursive_mutex in_use;
};

}  // namespace shardwork
