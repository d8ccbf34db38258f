// From the caller's values to stored rows.
#pragma once

#include <string>

#include "knn/job.hpp"
#include "team/shard_input.hpp"
#include "team/tables/row_table.hpp"

namespace shardwork::knn {

/// The squares of larger values would overflow float64 too. Cosine scales each row first, and takes any.
inline constexpr double largest_value = 0x1p480;

/// The magnitudes of the values other than 0.
struct Magnitudes {
  double least = INFINITY;
  double largest = 0;
  bool has_negative = false;  ///< looked for only under Hamming

  void merge(const Magnitudes& other) {
    least = lesser(least, other.least);
    largest = greater(largest, other.largest);
    has_negative = has_negative || other.has_negative;
  }
};

/// Whether the source has a type with values that float32 lacks.
bool exceeds_float32(const SourceFormat& format);

/// Collective. Converts the input, refuses values that no distance can be made of, and widens `seen`.
RowTable<float> load_rows(const Job& job, const Source& source, const SourceFormat& format,
                          const std::string& noun, Magnitudes& seen);

}  // namespace shardwork::knn
