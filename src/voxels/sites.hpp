// A site is a voxel of one cloud. A grid that is no batch has only cloud 0.
#pragma once

#include "voxels/rules.hpp"

namespace shardwork::voxels {

struct alignas(16) Site {
  Coord voxel;
  i32 cloud;

  /// In no grid, and after all others.
  SW_HD static Site nowhere() { return {{INT32_MIN, INT32_MIN, INT32_MIN}, -1}; }
  SW_HD bool is_nowhere() const { return cloud < 0; }

  /// The first site of its leaf.
  SW_HD Site leaf() const { return {{voxel.x & ~7, voxel.y & ~7, voxel.z & ~7}, cloud}; }

  /// Whether both lie in one node of side 2^shift.
  SW_HD bool shares_node(const Site& other, int shift) const {
    const i32 differing = (voxel.x ^ other.voxel.x) | (voxel.y ^ other.voxel.y) | (voxel.z ^ other.voxel.z);
    return differing >> shift == 0 && cloud == other.cloud;
  }

  /// Ascends as the rows of a grid do.
  SW_HD WordPair key() const {
    const WordPair lower = lower_key(voxel);
    return {u64{static_cast<u32>(cloud)} << 32 | lower.first >> 28,
            lower.first << 36 | lower.second << 21 | offset_in_lower(voxel) << 9 | offset_in_leaf(voxel)};
  }

  SW_HD static Site of_key(WordPair key) {
    const WordPair lower{(key.first & 0xffffffff) << 28 | key.second >> 36,
                         (key.second >> 21) % upper_children};
    return {
        child_origin<3, 0>(leaf_origin(lower, (key.second >> 9) % lower_children), key.second % leaf_voxels),
        static_cast<i32>(key.first >> 32)};
  }
};

/// Some voxels of one leaf. Several records may name a leaf, and one with no voxel names none.
struct LeafRecord {
  Site leaf;
  LeafMask mask;
};

}  // namespace shardwork::voxels
