// Checks a call, before anything large is allocated.
#pragma once

#include "knn/job.hpp"
#include "team/shard_input.hpp"

namespace shardwork::knn {

struct Request {
  Sizes sizes;
  SourceFormat vectors;
  SourceFormat queries;  ///< no columns if there are none
  SourceFormat start;
};

/// Collective.
Request check_request(Communicator& team, const Source& vectors, const KnnOptions& options);

/// Collective. For vectors that get no lists of their own.
Request check_vectors(Communicator& team, const Source& vectors, Metric metric, u64 seed = 0);

void check_recall(double wanted);
/// Refuses a k outside [1, max_neighbors], or above `available`. `of_what` says where that bound comes from.
void check_k(i64 k, i64 available, const std::string& of_what);
void check_ids(const SourceFormat& format, const std::string& name);

}  // namespace shardwork::knn
