// What a distance and a list entry are, on every device. Results depend on this file; they do not depend on
// filter.hpp, which only spares work.
#pragma once

#include <cmath>

#include "device/portable.hpp"
#include "shardwork/knn.hpp"

namespace shardwork::knn {

/// Rows are stored times a power of two that puts the largest value just below this, so that no square
/// overflows or vanishes. Under cosine they are stored with this length.
inline constexpr float unit = 0x1p30F;
/// Under cosine a zero vector is stored with this first value, far off the sphere.
inline constexpr float zero_vector_mark = 4 * unit;

struct Shape {
  Metric metric = Metric::euclidean;
  int length = 0;

  /// Rows of values and of codes are padded with zeros to these lengths.
  SW_HD int stride() const { return (length + 7) & ~7; }
  SW_HD int code_stride() const { return (length + 63) & ~63; }
  SW_HD bool is_dot() const { return metric == Metric::inner_product; }
  SW_HD bool is_zero_vector(const float* row) const { return metric == Metric::cosine && row[0] > 2 * unit; }
};

inline constexpr int sum_lanes = 32;

template <bool IsDot>
SW_HD float add_term(float sum, float a, float b) {
  const float difference = a - b;
  return IsDot ? fmaf(a, b, sum) : fmaf(difference, difference, sum);
}

/// The order of summation: column c goes to sum c % 32, and the 32 sums are added in adjacent pairs.
template <bool IsDot>
SW_HD float sum_terms(const float* a, const float* b, int stride) {
  float sums[sum_lanes] = {};
  for (int first = 0; first < stride; first += sum_lanes) {
    for (int lane = 0; lane < sum_lanes; ++lane) {
      if (first + lane < stride) sums[lane] = add_term<IsDot>(sums[lane], a[first + lane], b[first + lane]);
    }
  }
  for (int step = 1; step < sum_lanes; step *= 2) {
    for (int lane = 0; lane < sum_lanes; lane += 2 * step) sums[lane] += sums[lane + step];
  }
  return sums[0];
}

SW_HD inline float distance_from_sum(Metric metric, float sum) {
  if (metric == Metric::euclidean) return sqrtf(sum);
  if (metric == Metric::sqeuclidean) return sum;
  if (metric == Metric::inner_product) return 0.0F - sum;  // never -0
  // Half the squared chord, which unlike 1 - dot stays accurate for nearly parallel rows.
  const float half = sum * (0.5F / unit / unit);
  return half > 3 ? 1.0F : lesser(half, 2.0F);
}

SW_HD inline float distance_between(Shape shape, const float* a, const float* b) {
  return distance_from_sum(shape.metric, shape.is_dot() ? sum_terms<true>(a, b, shape.stride())
                                                        : sum_terms<false>(a, b, shape.stride()));
}

/// A list entry. Keys order as (distance, row); the lowest bit says that NN-descent has yet to follow it.
using Key = u64;
inline constexpr Key new_flag = 1;
inline constexpr Key no_key = ~Key{0};
/// In a list of candidates. Rows are below 2^31, so it is no row's number.
inline constexpr u32 no_row = ~u32{0};

SW_HD inline Key key_of(float distance, u32 row) {
  const u32 bits = bits_as<u32>(distance);
  const u32 ordered = (bits >> 31) != 0 ? ~bits : bits | 0x80000000U;
  return (Key{ordered} << 32) | (row << 1) | new_flag;
}

SW_HD inline u32 row_of(Key key) { return static_cast<u32>(key) >> 1; }

SW_HD inline float distance_of(Key key) {
  const auto ordered = static_cast<u32>(key >> 32);
  return bits_as<float>((ordered >> 31) != 0 ? ordered & 0x7fffffffU : ~ordered);
}

SW_HD inline bool same_entry(Key a, Key b) { return (a | new_flag) == (b | new_flag); }

/// Where a key belongs in a sorted list, whatever its flag.
SW_HD inline int place_in(const Key* list, int width, Key key) {
  int place = 0;
  for (int step = 1 << highest_bit(width); step > 0; step >>= 1) {
    if (place + step <= width && list[place + step - 1] < (key & ~new_flag)) place += step;
  }
  return place;
}

/// Keeps the uses of the seed apart.
enum class Draw : u8 { recall_sample, first_centres, training_rows, random_rows, fill, links };

SW_HD inline u64 draw(u64 seed, Draw purpose, u64 index, u64 round = 0) {
  return random_word(seed, static_cast<u64>(purpose) + (round << 8), index);
}

/// A random row from each of `count` equal parts of [0, rows): so they are distinct, and ascend.
struct DrawnRows {
  u64 seed;
  Draw purpose;
  i64 rows;
  i64 count;
  u64 round = 0;

  SW_HD i64 operator()(i64 index) const {
    const Range part = even_share(rows, index, count);
    return part.begin + static_cast<i64>(draw(seed, purpose, index, round) % static_cast<u64>(part.size()));
  }
};

}  // namespace shardwork::knn
