// What a node knows of the voxels under it. All integers, so that summaries merge exactly in any order.
#pragma once

#include <cmath>

#include "voxels/nanovdb/format.hpp"

namespace shardwork::voxels {

struct Bounds {
  nanovdb::Box box;

  SW_HD static Bounds identity() {
    return {{{INT32_MAX, INT32_MAX, INT32_MAX}, {INT32_MIN, INT32_MIN, INT32_MIN}}};
  }
  static Bounds of(const GridInfo& info) {
    return {{bits_as<Coord>(info.lowest), bits_as<Coord>(info.highest)}};
  }
  SW_HD static Bounds of(const nanovdb::LeafBox& leaf) {
    const Coord low = leaf.low;
    return {{low, {low.x + leaf.extent.x, low.y + leaf.extent.y, low.z + leaf.extent.z}}};
  }
  SW_HD void merge(const Bounds& other) {
    const Coord low = other.box.low;
    const Coord high = other.box.high;
    box.low = {lesser(box.low.x, low.x), lesser(box.low.y, low.y), lesser(box.low.z, low.z)};
    box.high = {greater(box.high.x, high.x), greater(box.high.y, high.y), greater(box.high.z, high.z)};
  }
};

/// Of the point counts of active voxels. Exact below 2^42 points.
struct Tally {
  u64 voxels;
  u64 least;
  u64 most;
  u64 sum;
  u128 squares;

  SW_HD static Tally identity() { return {0, UINT64_MAX, 0, 0, 0}; }

  SW_HD static Tally of(const i64* counts, Range voxels) {
    Tally tally = identity();
    for (i64 voxel = voxels.begin; voxel < voxels.end; ++voxel) {
      const u64 count = counts[voxel];
      tally.merge({1, count, count, count, u128{count} * count});
    }
    return tally;
  }

  SW_HD void merge(const Tally& other) {
    voxels += other.voxels;
    least = lesser(least, other.least);
    most = greater(most, other.most);
    sum += other.sum;
    squares += other.squares;
  }

  /// The deviation is the population's, as in NanoVDB.
  SW_HD nanovdb::Statistics statistics() const {
    if (voxels == 0) return {};
    const u128 spread = (squares * voxels) - (u128{sum} * sum);
    const double wide = (static_cast<double>(static_cast<u64>(spread >> 64)) * 0x1p64) +
                        static_cast<double>(static_cast<u64>(spread));
    const auto count = static_cast<double>(voxels);
    return {static_cast<float>(least), static_cast<float>(most),
            static_cast<float>(static_cast<double>(sum) / count), static_cast<float>(sqrt(wide) / count)};
  }
};

}  // namespace shardwork::voxels
