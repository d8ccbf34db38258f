// What a k-NN graph holds.
#pragma once

#include "knn/method.hpp"
#include "team/team.hpp"

namespace shardwork {

struct KnnGraph::State : JobState<knn::KnnPart> {
  using JobState::JobState;
};

}  // namespace shardwork
