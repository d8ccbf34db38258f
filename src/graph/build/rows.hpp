// A shard's rows, as sorted edges.
#pragma once

#include <vector>

#include "graph/build/edges.hpp"

namespace shardwork::graph {

struct Numbering {
  Buffer<u64> numbers;          ///< the vertex of each slot
  std::vector<i64> shard_rows;  ///< each shard's first row, and then the vertex count
  Buffer<u64> labels;           ///< of this shard's rows; sortable()
};

struct Rows {
  std::vector<i64> shard_rows;
  Buffer<u64> labels;
  int column_bits = 0;
  Edges edges;  ///< a word is the row within this shard, above `column_bits` of the neighbour
};

SW_HD inline u64 column_mask(int column_bits) { return (u64{1} << column_bits) - 1; }

/// Writes `first_edge` plus the count of keys in rows before row `first_row + index`.
struct FindRowStart {
  const u64* keys;
  i64 edges;
  int column_bits;
  i64 first_row;
  i64 first_edge;
  i64* offsets;

  SW_HD void operator()(i64 index) const {
    const u128 key = u128{static_cast<u64>(first_row + index)} << column_bits;
    offsets[index] =
        first_edge + (key >> 64 != 0 ? edges : lower_bound(keys, {0, edges}, static_cast<u64>(key)));
  }
};

/// Collective. Sends each edge to its row's owner and sorts it there; parallel edges stay in global order.
Rows sort_into_rows(Communicator& team, Edges edges, Numbering numbering);

/// Leaves one edge for each pair of vertices. Returns how many went.
i64 merge_duplicates(Edges& edges, Duplicates rule);

/// Each row's first edge, from 0, and then the edge count.
Buffer<i64> find_offsets(const Rows& rows);

}  // namespace shardwork::graph
