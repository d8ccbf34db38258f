// From the caller's values to stored rows.
#pragma once

#include <string>

#include "knn/job.hpp"
#include "team/shard_input.hpp"
#include "team/tables/row_table.hpp"

namespace shardwork::knn {

/// The magnitudes of the values other than 0.
struct Magnitudes {
  double least = INFINITY;
  double largest = 0;

  void merge(const Magnitudes& other) {
    least = lesser(least, other.least);
    largest = greater(largest, other.largest);
  }
};

/// Whether the source has a type with values that float32 lacks.
bool exceeds_float32(const SourceFormat& format);

/// Collective. Converts the input, refuses values that no distance can be made of, and widens `seen`.
RowTable<float> load_rows(const Job& job, const Source& source, const SourceFormat& format,
                          const std::string& noun, Magnitudes& seen);

/// Collective. Scales the loaded tables, or under cosine normalises their rows, and notes in the job what
/// their sums must be checked for. Returns the factor.
double scale_rows(Job& job, const std::vector<RowTable<float>*>& tables, Magnitudes seen);

}  // namespace shardwork::knn
