// A few rows that are compared with all others, where an approximate method would serve them badly.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// All calls are collective.
class ChosenRows {
 public:
  /// `own` is from select_indices over this shard's rows.
  ChosenRows(const Job& job, const Vectors& vectors, const Buffer<i64>& own);

  /// Replaces their lists by the exact ones.
  void search(RowTable<Key>& lists) const;
  /// Puts them in every list where they belong.
  void offer_to_all(RowTable<Key>& lists) const;

 private:
  /// The `count` chosen rows that are nearest to each of these.
  Buffer<u32> nearest_to(Range rows, int count) const;

  const Job& job_;
  const Vectors& vectors_;
  Buffer<u32> rows_;  // those of all shards
  Vectors chosen_;
};

}  // namespace shardwork::knn
