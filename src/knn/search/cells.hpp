// The dense start: k-means cells, and a scan of the cells nearest to each row.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// The same on every shard. A row's place is its number once the rows are sorted by cell.
struct Cells {
  CodedWindow centres;
  Buffer<u32> starts;  ///< the first place of each cell, and then the row count
  Buffer<u32> order;   ///< the row at each place
  Buffer<u32> places;  ///< the place of each row
};

/// Collective.
Cells find_cells(const Job& job, const Vectors& vectors);

/// Collective. Offers each row the cells that come at these ranks of distance. Rows are numbered by place.
void scan_cells(const Job& job, const Cells& cells, const Vectors& sorted, Range ranks, RowTable<Key>& lists);

}  // namespace shardwork::knn
