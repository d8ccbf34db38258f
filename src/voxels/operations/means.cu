// Per-voxel means in fixed point, so that the order of the sum does not matter. A first pass finds the
// largest exponent in each voxel and column; a second adds the values, scaled to 62 bits by it, in 128 bits.
// So an outlier costs precision in its own voxel alone, and the mean of equal values is that value.
#include <cmath>

#include "device/algorithms/atomics.hpp"
#include "voxels/operations/lookup.hpp"
#include "voxels/operations/reduction.hpp"

namespace shardwork::voxels {
namespace {

constexpr int fraction_bits = 52;
constexpr int extra_bits = 9;
constexpr u32 not_finite = 0x7ff;

SW_HD u32 exponent_field(double value) { return bits_as<u64>(value) >> fraction_bits & not_finite; }
// Subnormals share the scale of the smallest normal numbers.
SW_HD u32 scale_of(double value) { return greater(exponent_field(value), 1U); }

SW_HD i64 to_fixed(double value, u32 scale) {
  const u64 bits = bits_as<u64>(value);
  const u64 one = u64{1} << fraction_bits;
  const u64 digits = (bits & (one - 1)) | (exponent_field(value) == 0 ? 0 : one);
  const auto magnitude = static_cast<i64>(digits << extra_bits >> lesser(scale - scale_of(value), 63U));
  return bits >> 63 == 0 ? magnitude : -magnitude;
}

SW_HD double from_fixed(i64 fixed, u32 scale) {
  static_assert(fraction_bits + extra_bits == 61);
  return static_cast<double>(fixed) * 0x1p-61 * bits_as<double>(u64{scale} << fraction_bits);
}

struct Accumulators {
  i64 first_voxel;
  i64 columns;
  i64* counts;
  u32* scales;
  WordPair* sums;  // low word first
};

template <bool IsSecondPass>
struct AddValue {
  Accumulators into;
  const i64* voxels;
  const double* values;

  SW_HD void operator()(i64 index) const {
    const i64 voxel = voxels[index / into.columns] - into.first_voxel;
    const i64 column = index % into.columns;
    if (voxel < 0) return;
    const i64 entry = (voxel * into.columns) + column;
    if constexpr (IsSecondPass) {
      const i64 fixed = to_fixed(values[index], into.scales[entry]);
      const auto low = static_cast<u64>(fixed);
      const bool carries = atomic_add(&into.sums[entry].first, low) + low < low;
      const i64 high = (carries ? 1 : 0) - (fixed < 0 ? 1 : 0);
      if (high != 0) atomic_add(&into.sums[entry].second, high);
    } else {
      atomic_max(into.scales + entry, scale_of(values[index]));
      if (column == 0) atomic_add(into.counts + voxel, 1);
    }
  }
};

struct Divide {
  Accumulators from;
  double* means;

  SW_HD void operator()(i64 entry) const {
    const i64 count = from.counts[entry / from.columns];
    if (count == 0 || from.scales[entry] == not_finite) {
      means[entry] = no_value();
      return;
    }
    const auto sum = static_cast<i128>(u128{from.sums[entry].second} << 64 | from.sums[entry].first);
    means[entry] = from_fixed(static_cast<i64>(sum / count), from.scales[entry]);
  }
};

template <bool IsSecondPass>
void add_values(Device& device, Lookup& lookup, ShardInput& values, const Accumulators& into) {
  for (i64 round = 0; round < lookup.rounds(); ++round) {
    const ValueDelivery delivery = lookup.deliver(round, values, into.columns);
    for_each(device, delivery.voxels.size() * into.columns,
             AddValue<IsSecondPass>{into, delivery.voxels.data(), delivery.values});
  }
}

}  // namespace

Slice average(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values, i64 columns) {
  Device& device = team.device();
  const i64 entries = part.voxels.size() * columns;
  const auto counts = Buffer<i64>::zeroed(device, part.voxels.size());
  const auto scales = Buffer<u32>::zeroed(device, entries);
  const auto sums = Buffer<WordPair>::zeroed(device, entries);
  const Accumulators accumulators{part.voxels.begin, columns, counts.data(), scales.data(), sums.data()};

  Lookup lookup(team, part, points, 3 * columns * i64{sizeof(double)});
  add_values<false>(device, lookup, values, accumulators);
  add_values<true>(device, lookup, values, accumulators);
  auto means = Buffer<double>::result(device, entries);
  for_each(device, entries, Divide{accumulators, means.data()});
  return to_slice(std::move(means), 0, columns);
}

}  // namespace shardwork::voxels

namespace shardwork {

ShardedArray voxel_means(const VoxelGrid& grid, const Source& points, const Source& values) {
  return voxels::run_reduction(grid, points, values, Reduction::mean, voxels::average);
}

}  // namespace shardwork
