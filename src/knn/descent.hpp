// NN-descent. In a round every row is offered the links of its links, all taken from the lists as the round
// found them. A row's links are some of its neighbours, the new ones first, and some of the rows that link to
// it.
#pragma once

#include "knn/vectors.hpp"
#include "team/shard_input.hpp"

namespace shardwork::knn {

// All are collective.

RowTable<Key> empty_lists(const Job& job, const Vectors& vectors);
/// Offers random rows to the lists that are not full, which fills them.
void fill_lists(const Job& job, const Vectors& vectors, RowTable<Key>& lists);
/// Offers each row the ids that the caller gives it.
void offer_ids(const Job& job, const Vectors& vectors, ShardInput& ids, i64 columns, RowTable<Key>& lists);
/// Returns how many entries were replaced, on all shards.
i64 descend_once(const Job& job, const Vectors& vectors, int round, RowTable<Key>& lists);

}  // namespace shardwork::knn
