// An inverted file (IVF): a list of rows for each k-means cell, and a scan of the lists nearest to each row.
#pragma once

#include "knn/search/cells.hpp"

namespace shardwork::knn {

/// The same on every shard.
struct InvertedLists : CellOrder {
  CodedWindow centres;
};

/// Collective.
InvertedLists build_inverted_lists(const Job& job, const Vectors& vectors);

/// Collective. Offers each row the cells that come at these ranks of distance. Rows are numbered by place.
void scan_inverted_lists(const Job& job, const InvertedLists& inverted, const Vectors& sorted, Range ranks,
                         RowTable<Key>& lists);

}  // namespace shardwork::knn
