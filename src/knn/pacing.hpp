// Ctrl-C is noticed between the pieces of a CPU loop, so a piece must be short even on the worst data: where
// no filter rules a pair out, and every pair enters its list. These estimates change no result.
#pragma once

#include <algorithm>

#include "knn/vectors/rows.hpp"

namespace shardwork::knn {

inline constexpr i64 most_piece_nanoseconds = 400'000'000;

/// To test a pair by its codes.
inline i64 filter_nanoseconds(Shape shape) { return 2 + (shape.code_stride() / 16); }

/// To measure a pair, and to put it into a list of `width` keys.
inline i64 pair_nanoseconds(Shape shape, int width = 0) {
  return 20 + (shape.needs_checks() ? shape.stride() : shape.stride() / 4) + (width / 8);
}

inline i64 items_per_piece(i64 nanoseconds_each, i64 most) {
  return std::clamp<i64>(most_piece_nanoseconds / greater<i64>(1, nanoseconds_each), 1, most);
}

}  // namespace shardwork::knn
