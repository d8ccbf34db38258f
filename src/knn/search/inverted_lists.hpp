// An inverted file (IVF): a list of rows for each k-means cell, and a scan of the lists nearest to each row.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// The same on every shard. A row's place is its number once the rows are sorted by cell.
struct InvertedLists {
  CodedWindow centres;
  Buffer<u32> starts;  ///< the first place of each cell, and then the row count
  Buffer<u32> order;   ///< the row at each place
  Buffer<u32> places;  ///< the place of each row
};

/// Collective.
InvertedLists build_inverted_lists(const Job& job, const Vectors& vectors);

/// Collective. Offers each row the cells that come at these ranks of distance. Rows are numbered by place.
void scan_inverted_lists(const Job& job, const InvertedLists& inverted, const Vectors& sorted, Range ranks,
                         RowTable<Key>& lists);

}  // namespace shardwork::knn
