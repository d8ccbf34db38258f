// The vectors that lie within a radius of each other.
#pragma once

#include "shardwork/knn.hpp"

namespace shardwork {

/// Two rows are near if their float32 distance is at most the radius, which is rounded to float32 too.
struct RadiusOptions {
  double radius = 0;
  Metric metric = Metric::euclidean;  ///< any but the inner product
  Execution execution;
};

/// Each pair once, the lower row first. Their order differs from run to run: radius_graph gives them one.
struct NearPairs {
  ShardedArray lower_rows;  ///< int32
  ShardedArray upper_rows;  ///< int32
  ShardedArray distances;   ///< float32
  std::int64_t vectors = 0;
  Report report;
  Execution execution;  ///< for a job that goes on from these, on the same shards
};

/// Exact, and a row may be in any number of pairs.
NearPairs near_pairs(const Source& vectors, const RadiusOptions& options);

/// int64: for each row, the smallest row that a chain of near pairs leads to. The pairs are not stored.
ShardedArray duplicate_groups(const Source& vectors, const RadiusOptions& options);

}  // namespace shardwork
