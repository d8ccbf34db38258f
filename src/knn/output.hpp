// From lists to the caller's arrays: their row numbers, their units, and each shard the rows that it was
// given.
#pragma once

#include "knn/vectors/vectors.hpp"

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

/// How the lists are numbered, unless it is as the rows are.
struct Numbering {
  const u32* places = nullptr;  ///< the list of each row
  const u32* order = nullptr;   ///< the row that each number stands for
};

/// What the stored distances are multiplied by, if the values were stored times `value_factor`.
double distance_factor(Metric metric, double value_factor);

/// Collective. The values of the queries are read only for their own inner products.
Output write_output(const Job& job, const RowTable<float>& queries, const RowTable<Key>& lists,
                    Numbering numbering, OutputForm form);

/// The row of each entry.
Slice edge_sources(Device& device, const Slice& indices);

}  // namespace shardwork::knn
