// The k nearest rows by way of a tree.
#pragma once

#include "knn/spatial/tree.hpp"
#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// Some queries, and their curve order once a tree of other rows has needed it.
class SpatialQueries {
 public:
  /// For a Walk.
  const u32* order_for(Device& device, const Pairing& pairing);

 private:
  Buffer<u32> order_;
};

/// Offers the pairing's block, which is the tree's, to its lists. If `starts_lists`, they hold anything.
void offer_tree(Device& device, const Pairing& pairing, const SpatialTree& tree, SpatialQueries& queries,
                bool starts_lists);

/// As search_exactly.
RowTable<Key> search_spatially(const Job& job, const RowTable<float>& vectors, const RowTable<float>& queries,
                               int width);

}  // namespace shardwork::knn
