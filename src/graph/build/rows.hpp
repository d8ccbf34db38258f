// A shard's rows, as sorted edges.
#pragma once

#include <vector>

#include "graph/build/numbering.hpp"

namespace shardwork::graph {

/// An edge's sort key: its row within its shard, above its neighbour.
struct KeyLayout {
  i64 first_row;
  int column_bits;
  int bits;

  /// Throws if this shard's keys would not fit a word.
  static KeyLayout of(const Communicator& team, const std::vector<i64>& shard_rows);

  SW_HD u64 row_of(u64 key) const { return first_row + (key >> column_bits); }
  SW_HD u64 column_of(u64 key) const { return key & ((u64{1} << column_bits) - 1); }
  /// How many of the sorted keys lie before this row of the shard.
  SW_HD i64 keys_before(const u64* keys, i64 count, i64 row) const {
    const u128 key = u128{static_cast<u64>(row)} << column_bits;
    return key >> 64 != 0 ? count : lower_bound(keys, {0, count}, static_cast<u64>(key));
  }
};

struct Rows {
  Numbering numbering;
  KeyLayout layout;
  EdgeRuns edges;
};

/// From some of the slotted edges and their words, the edges to store: words again, and their payload.
using StoreEdges = std::function<EdgeRecords(Range edges, Buffer<u64> words, WordLayout layout)>;

/// Collective. Sends each edge to its row's owner and sorts it there; parallel edges stay in global order.
Rows sort_into_rows(Communicator& team, const Plan& plan, SlottedEdges slotted, Numbering numbering,
                    Payload payload, const StoreEdges& store);

/// Leaves one edge for each pair of vertices. Returns how many went.
i64 merge_duplicates(Communicator& team, const Plan& plan, Rows& rows, Payload payload, Duplicates rule);

}  // namespace shardwork::graph
