// NN-descent. In a round every row is offered the links of its links, all taken from the lists as the round
// found them. A row's links are some of its neighbours, the new ones first, and some of the rows that link to
// it.
#pragma once

#include "knn/vectors/vectors.hpp"
#include "team/shard_input.hpp"

namespace shardwork::knn {

// All are collective.

RowTable<Key> empty_lists(const Job& job, const Vectors& vectors);
/// Offers each of these lists its `count` candidates.
void offer_candidates(const Job& job, const Vectors& vectors, const Window<Key>& lists,
                      const Buffer<u32>& candidates, i64 count);
enum class Lists : u8 { short_ones, all };
/// Offers random rows to lists, which fills them.
void fill_lists(const Job& job, const Vectors& vectors, RowTable<Key>& lists, Lists which);
/// Offers each row the ids that the caller gives it.
void offer_ids(const Job& job, const Vectors& vectors, ShardInput& ids, i64 columns, RowTable<Key>& lists);
/// Returns how many entries were replaced, on all shards.
i64 descend_once(const Job& job, const Vectors& vectors, int round, RowTable<Key>& lists);

}  // namespace shardwork::knn
