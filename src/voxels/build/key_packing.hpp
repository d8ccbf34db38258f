// Sort keys with only the bits that differ within a box, so that a radix sort takes few passes.
#pragma once

#include "device/algorithms/algorithms.hpp"
#include "voxels/nanovdb/summary.hpp"
#include "voxels/sites.hpp"

namespace shardwork::voxels {

/// Keys ascend as Site::key does, and end in the nine bits of the offset in the leaf.
class KeyPacking {
 public:
  KeyPacking(const Bounds& bounds, i64 clouds) : bits_(bits_below(clouds)) {
    const auto low = bits_as<std::array<i32, 3>>(bounds.box.low);
    const auto high = bits_as<std::array<i32, 3>>(bounds.box.high);
    for (int axis = 0; axis < 3; ++axis) {
      const i32 last = greater(low[axis], high[axis]);
      const u32 differing = static_cast<u32>(low[axis] ^ last) | 7U;
      const int inner = lesser(highest_bit(differing) + 1, upper_shift);
      base_[axis] = low[axis] >> inner << inner;
      widths_[0][axis] = bits_below((last >> upper_shift) - (low[axis] >> upper_shift) + 1);
      for (int level = 1; level < levels; ++level)
        widths_[level][axis] = greater(0, lesser(inner, shift_of(level - 1)) - shift_of(level));
      bits_ += widths_[0][axis] + inner;
    }
  }

  int bits() const { return bits_; }
  /// The low bits that tell apart the voxels of one node of side 2^shift.
  int bits_within(int shift) const {
    int bits = 0;
    for (int level = levels - 1; shift_of(level) < shift; --level)
      bits += widths_[level][0] + widths_[level][1] + widths_[level][2];
    return bits;
  }
  /// One bit is left for keys that must come last.
  bool fits() const { return bits_ < 64; }

  SW_HD u64 pack(const Site& site) const {
    const i32 indices[3] = {site.voxel.x, site.voxel.y, site.voxel.z};
    u64 key = site.cloud;
    for (int level = 0; level < levels; ++level) {
      for (int axis = 0; axis < 3; ++axis) {
        const u32 offset = static_cast<u32>(indices[axis]) - base_[axis];
        key = key << widths_[level][axis] | (offset >> shift_of(level) & mask_of(level, axis));
      }
    }
    return key;
  }

  SW_HD Site unpack(u64 key) const {
    u32 indices[3] = {base_[0], base_[1], base_[2]};
    for (int level = levels - 1; level >= 0; --level) {
      for (int axis = 2; axis >= 0; --axis) {
        indices[axis] += (key & mask_of(level, axis)) << shift_of(level);
        key >>= widths_[level][axis];
      }
    }
    return {bits_as<Coord>(Triple<u32>{indices[0], indices[1], indices[2]}), static_cast<i32>(key)};
  }

 private:
  static constexpr int levels = 4;

  SW_HD static int shift_of(int level) {
    const int shifts[levels] = {upper_shift, lower_shift, leaf_shift, 0};
    return shifts[level];
  }
  SW_HD u32 mask_of(int level, int axis) const { return (1U << widths_[level][axis]) - 1; }

  u32 base_[3] = {};
  int widths_[levels][3] = {};
  int bits_;
};

/// A grid's voxels, ascending.
struct VoxelKeys {
  Buffer<u64> keys;
  KeyPacking packing;
};

}  // namespace shardwork::voxels
