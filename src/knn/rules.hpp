// What a list entry is, and how rows are drawn, on every device. Results depend on this file and on
// distance.hpp; they do not depend on filter.hpp, which only spares work.
#pragma once

#include "knn/distance.hpp"

namespace shardwork::knn {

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

/// Copies `width` keys of a list that has one more, and passes over that of `row`.
SW_HD inline void copy_without(i64 row, const Key* list, int width, Key* to) {
  for (int place = 0; place < width; ++place) {
    if (row_of(*list) == row) ++list;
    to[place] = *list++;
  }
}

struct Pair {
  u32 query;
  u32 row;
  float distance;
};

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
