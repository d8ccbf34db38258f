// The per-point rules, for host and device: which voxel a point is in, and where that lies in the tree.
// A leaf spans 8^3 voxels, a lower node 16^3 leaves, an upper node 32^3 lower nodes; children are x-major.
#pragma once

#include <cmath>

#include "device/portable.hpp"

namespace shardwork::voxels {

using Coord = Triple<i32>;

inline constexpr int leaf_voxels = 512;
inline constexpr int lower_children = 4096;
inline constexpr int upper_children = 32768;
inline constexpr int leaf_shift = 3;
inline constexpr int lower_shift = 7;
inline constexpr int upper_shift = 12;

/// Not yet rounded down.
SW_HD inline double index_position(double value, double origin, double inverse_size) {
  return ((value - origin) * inverse_size) + 0.5;
}

/// False for NaN too. No short circuit, so that loops over it vectorise.
SW_HD inline bool in_index_range(double position) {
  return static_cast<int>(position >= -2147483648.0) + static_cast<int>(position < 2147483648.0) == 2;
}

/// `position` must be in range.
SW_HD inline i32 round_down(double position) {
#ifdef __CUDA_ARCH__
  return __double2int_rd(position);
#else
  const i32 truncated = static_cast<i32>(position);
  return truncated - (position < truncated ? 1 : 0);
#endif
}

SW_HD inline bool is_finite(double value) { return (bits_as<u64>(value) >> 52 & 0x7ff) != 0x7ff; }

template <class T>
SW_HD bool is_finite(Triple<T> point) {
  return is_finite(point.x) && is_finite(point.y) && is_finite(point.z);
}

struct Quantizer {
  Triple<double> origin;
  Triple<double> inverse_size;

  /// False if the point is not finite, or its index would not fit int32.
  template <class T>
  SW_HD bool voxel_of(Triple<T> point, Coord& voxel) const {
    const double x = index_position(point.x, origin.x, inverse_size.x);
    const double y = index_position(point.y, origin.y, inverse_size.y);
    const double z = index_position(point.z, origin.z, inverse_size.z);
    if (!(in_index_range(x) && in_index_range(y) && in_index_range(z))) return false;
    voxel = {round_down(x), round_down(y), round_down(z)};
    return true;
  }

  SW_HD static bool voxel_of(Coord point, Coord& voxel) {
    voxel = point;
    return true;
  }
};

/// The place, in a node with 2^Bits children a side, of the child of side 2^Shift that holds `voxel`.
template <int Bits, int Shift>
SW_HD u32 child_offset(Coord voxel) {
  constexpr i32 mask = (1 << Bits) - 1;
  return (voxel.x >> Shift & mask) << (2 * Bits) | (voxel.y >> Shift & mask) << Bits |
         (voxel.z >> Shift & mask);
}

template <int Bits, int Shift>
SW_HD Coord child_origin(Coord parent, u32 offset) {
  constexpr u32 mask = (1U << Bits) - 1;
  return {parent.x + static_cast<i32>((offset >> (2 * Bits)) << Shift),
          parent.y + static_cast<i32>((offset >> Bits & mask) << Shift),
          parent.z + static_cast<i32>((offset & mask) << Shift)};
}

SW_HD inline u32 offset_in_leaf(Coord voxel) { return child_offset<3, 0>(voxel); }
SW_HD inline u32 offset_in_lower(Coord voxel) { return child_offset<4, 3>(voxel); }

/// Sorts lower nodes as NanoVDB stores them: by the upper node's signed (x, y, z), then by offset in it.
SW_HD inline WordPair lower_key(Coord voxel) {
  const auto biased = [](i32 index) -> u64 { return (static_cast<u32>(index) ^ 0x80000000U) >> upper_shift; };
  return {biased(voxel.x) << 40 | biased(voxel.y) << 20 | biased(voxel.z),
          child_offset<5, lower_shift>(voxel)};
}

SW_HD inline Coord upper_origin(WordPair key) {
  const auto unbiased = [](u64 field) {
    return static_cast<i32>((static_cast<u32>(field) << upper_shift) ^ 0x80000000U);
  };
  return {unbiased(key.first >> 40), unbiased(key.first >> 20), unbiased(key.first)};
}

SW_HD inline Coord lower_origin(WordPair key) {
  return child_origin<5, lower_shift>(upper_origin(key), static_cast<u32>(key.second));
}

SW_HD inline Coord leaf_origin(WordPair lower, u32 offset) {
  return child_origin<4, 3>(lower_origin(lower), offset);
}

/// A lower node's children are kept 32 to a word: their bits below, and the first one's leaf number above.
/// So one read turns a child into its leaf's number. NanoVDB counts leaves in 32 bits.
inline constexpr int lower_words = lower_children / 32;
inline constexpr i64 most_leaves = 0xffffffff;

SW_HD inline u32 children_of(u64 word) { return static_cast<u32>(word); }
SW_HD inline u32 first_leaf_of(u64 word) { return static_cast<u32>(word >> 32); }
SW_HD inline u32 leaf_number(u64 word, u32 child_bit) {
  return first_leaf_of(word) + count_bits(children_of(word) & (child_bit - 1));
}

/// A leaf's active voxels; a word is one x plane.
struct alignas(16) LeafMask {
  static constexpr int size = 8;
  u64 words[size];

  SW_HD int count() const {
    int voxels = 0;
    for (const u64 word : words) voxels += count_bits(word);
    return voxels;
  }
  SW_HD bool is_empty() const {
    u64 any = 0;
    for (const u64 word : words) any |= word;
    return any == 0;
  }
  SW_HD bool has(u32 offset) const { return (words[offset / 64] >> (offset % 64) & 1) != 0; }
  SW_HD void set(u32 offset) { words[offset / 64] |= u64{1} << (offset % 64); }

  /// Calls visit(offset) for each active voxel, in order.
  template <class Visit>
  SW_HD void for_each_offset(const Visit& visit) const {
    for (u32 word = 0; word < size; ++word) {
      for (u64 rest = words[word]; rest != 0; rest &= rest - 1) visit((word * 64) + lowest_bit(rest));
    }
  }
};

struct CountVoxels {
  const LeafMask* masks;

  SW_HD u32 operator()(i64 leaf) const { return masks[leaf].count(); }
};

}  // namespace shardwork::voxels
