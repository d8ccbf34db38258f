// Finds every pair of rows within a distance, and hands them on in batches.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// Takes pairs whose `query` is the lower row. Each pair comes once, on one shard.
using PairSink = std::function<void(Buffer<Pair>)>;

// Both are collective, and `limit` is a stored distance.
void find_pairs_by_codes(const Job& job, const Vectors& vectors, float limit, const PairSink& sink);
void find_pairs_by_tree(const Job& job, const RowTable<float>& rows, float limit, const PairSink& sink);

}  // namespace shardwork::knn
