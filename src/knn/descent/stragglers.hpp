// The rows that a caller's start serves worse than it serves the others: new rows, and rows with junk.
// Descent would stop before a few of them have caught up, or leave them in the wrong cluster, and the sample
// would hardly show it. So they are compared with all rows.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// All calls are collective.
class Stragglers {
 public:
  enum class Outcome : u8 { caught_up, more_may_come, too_many };

  /// `lists` hold what the start gave, and nothing else.
  Stragglers(const Job& job, const Vectors& vectors, const RowTable<Key>& lists);

  /// Gives exact lists to the rows that have kept less than half as many of their start's ids as a row was
  /// given on average. If they are most rows, the sample speaks for them, and they are left to descent.
  Outcome catch_up(RowTable<Key>& lists);

 private:
  const Job& job_;
  const Vectors& vectors_;
  Buffer<Key> marks_;  // for each own row, the key of its start that must stay among its k nearest
  i64 allowance_;      // the rows that may yet be searched
  i64 last_found_ = 0;
};

}  // namespace shardwork::knn
