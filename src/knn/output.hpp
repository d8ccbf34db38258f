// From lists to the caller's arrays: their row numbers, their units, and each shard the rows that it was
// given.
#pragma once

#include "knn/cells.hpp"

namespace shardwork::knn {

struct Output {
  Slice indices;
  Slice distances;
};

struct OutputForm {
  bool include_self;
  double factor;  ///< that the values were multiplied by
};

/// Collective. With `cells`, the lists are numbered by place.
Output write_output(const Job& job, const RowTable<float>& queries, const RowTable<Key>& lists,
                    const Cells* cells, OutputForm form);

/// The row of each entry.
Slice edge_sources(Device& device, const Slice& indices);

}  // namespace shardwork::knn
