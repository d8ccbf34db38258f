// From lists to the caller's arrays: their row numbers, their units, and each shard the rows that it was
// given.
#pragma once

#include "knn/search/inverted_lists.hpp"

namespace shardwork::knn {

struct Output {
  Slice indices;
  Slice distances;
  i64 underflowed_rows = 0;  ///< of all shards: as in KnnInfo
  i64 unresolved_rows = 0;   ///< those of them whose lists were chosen among ties that underflow made
};

struct OutputForm {
  bool include_self;
  double factor;     ///< that the values were multiplied by
  const char* noun;  ///< for a row of the result
};

/// Collective. With `inverted`, the lists are numbered by place.
Output write_output(const Job& job, const RowTable<float>& queries, const RowTable<Key>& lists,
                    const InvertedLists* inverted, OutputForm form);

/// The row of each entry.
Slice edge_sources(Device& device, const Slice& indices);

}  // namespace shardwork::knn
