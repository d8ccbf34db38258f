// Per-voxel sums and means in fixed point, so that the order of the sum does not matter. A first pass finds
// the largest exponent in each voxel and column; a second adds the values, scaled to 62 bits by it, in 128
// bits. So an outlier costs precision in its own voxel alone, and the mean of equal values is that value.
#include <cmath>

#include "device/algorithms/atomics.hpp"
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

SW_HD u128 magnitude_of(i128 sum) { return static_cast<u128>(sum < 0 ? -sum : sum); }

// The bits that are shifted out leave a trace, so that the sum is rounded once.
SW_HD double sum_from_fixed(i128 sum, u32 scale) {
  const u128 magnitude = magnitude_of(sum);
  const auto high = static_cast<u64>(magnitude >> 63);
  const int shift = high == 0 ? 0 : highest_bit(high) + 1;
  const auto digits =
      static_cast<i64>(magnitude >> shift) | (magnitude >> shift << shift != magnitude ? 1 : 0);
  return from_fixed(sum < 0 ? -digits : digits, scale) * static_cast<double>(u64{1} << shift);
}

constexpr u32 longest_list = 256;

// A GPU takes long over a 128-bit division, so a small count divides digits of 24 bits.
SW_HD i64 divide(i128 sum, i64 count) {
  if (count > longest_list) return static_cast<i64>(sum / count);
  if (count <= 2) return count == 1 ? static_cast<i64>(sum) : static_cast<i64>(sum) / 2;
  const u128 magnitude = magnitude_of(sum);
  i64 quotient = 0;
  u32 remainder = 0;
  for (int shift = 48; shift >= 0; shift -= 24) {
    const u32 digits = remainder << 24 | (static_cast<u32>(magnitude >> shift) & 0xffffff);
    quotient = (quotient << 24) + (digits / static_cast<u32>(count));
    remainder = digits % static_cast<u32>(count);
  }
  return sum < 0 ? -quotient : quotient;
}

struct Output {
  bool is_mean;
  double* values;

  SW_HD void write(i64 entry, i128 sum, u32 scale, i64 count) const {
    if (scale == not_finite || (is_mean && count == 0)) {
      values[entry] = no_value();
    } else {
      values[entry] = is_mean ? from_fixed(divide(sum, count), scale) : sum_from_fixed(sum, scale);
    }
  }
};

struct Accumulators {
  i64* counts;
  u32* scales;
  WordPair* sums;  // low word first
};

template <bool IsSecondPass>
struct AddValue {
  Arrivals from;
  Accumulators into;

  SW_HD void operator()(i64 index) const {
    const i64 entry = from.entry_of(index);
    if (entry < 0) return;
    if constexpr (IsSecondPass) {
      const i64 fixed = to_fixed(from.values[index], into.scales[entry]);
      const auto low = static_cast<u64>(fixed);
      const bool carries = atomic_add(&into.sums[entry].first, low) + low < low;
      const i64 high = (carries ? 1 : 0) - (fixed < 0 ? 1 : 0);
      if (high != 0) atomic_add(&into.sums[entry].second, high);
    } else {
      atomic_max(into.scales + entry, scale_of(from.values[index]));
      if (index % from.columns == 0) atomic_add(into.counts + from.voxel_of(index / from.columns), 1);
    }
  }
};

struct WriteAccumulated {
  Accumulators from;
  i64 columns;
  Output output;

  SW_HD void operator()(i64 entry) const {
    const auto sum = static_cast<i128>(u128{from.sums[entry].second} << 64 | from.sums[entry].first);
    output.write(entry, sum, from.scales[entry], from.counts[entry / columns]);
  }
};

void add_by_atomics(ValuePasses& passes, Range window, Output output) {
  Device& device = passes.device();
  const i64 entries = window.size() * passes.columns();
  const auto counts = Buffer<i64>::zeroed(device, window.size());
  const auto scales = Buffer<u32>::zeroed(device, entries);
  const auto sums = Buffer<WordPair>::zeroed(device, entries);
  const Accumulators into{counts.data(), scales.data(), sums.data()};
  passes.run(window, [&](const Arrivals& from) {
    for_each(device, from.count * from.columns, AddValue<false>{from, into});
  });
  passes.run(window, [&](const Arrivals& from) {
    for_each(device, from.count * from.columns, AddValue<true>{from, into});
  });
  for_each(device, entries, WriteAccumulated{into, passes.columns(), output});
}

/// The points of each voxel, counted from 1.
struct Lists {
  u32* heads;
  u32* links;
  u32* has_long_list;
};

struct LinkPoint {
  Arrivals from;
  Lists lists;

  SW_HD void operator()(i64 point) const {
    const i64 voxel = from.voxel_of(point);
    if (voxel >= 0) lists.links[point] = atomic_exchange(lists.heads + voxel, static_cast<u32>(point + 1));
  }
};

/// The scale must be known before the sum. So the first values, which as a rule are all, wait in registers,
/// and only the rest of a list is walked twice.
struct AddList {
  static constexpr u32 most_held = 4;
  Arrivals from;
  Lists lists;
  Output output;

  SW_HD void operator()(i64 entry) const {
    const i64 voxel = from.columns == 3 ? entry / 3 : entry / from.columns;  // a constant divides sooner
    const double* column = from.values + (entry - (voxel * from.columns));
    const auto value_of = [&](u32 point) { return column[(point - 1) * from.columns]; };
    u32 rest = lists.heads[voxel];
    double held[most_held] = {};
    u32 count = 0;
    for (double& value : held) {
      if (rest == 0) break;
      value = value_of(rest);
      rest = lists.links[rest - 1];
      ++count;
    }
    u32 scale = 0;
    for (const double value : held) scale = greater(scale, scale_of(value));
    for (u32 point = rest; point != 0; point = lists.links[point - 1]) {
      if (++count > longest_list) return atomic_max(lists.has_long_list, 1);
      scale = greater(scale, scale_of(value_of(point)));
    }
    i128 sum = 0;
    for (u32 place = 0; place < most_held; ++place) {
      if (place < count) sum += to_fixed(held[place], scale);
    }
    for (u32 point = rest; point != 0; point = lists.links[point - 1])
      sum += to_fixed(value_of(point), scale);
    output.write(entry, sum, scale, count);
  }
};

// Where voxels have few points, linking them moves a fifth of the bytes that accumulators do.
bool add_by_lists(Device& device, const Arrivals& from, Output output) {
  const i64 voxels = from.window.size();
  if (from.count >= UINT32_MAX || from.count > voxels * longest_list / 16) return false;
  const auto heads = Buffer<u32>::zeroed(device, voxels + 1);
  const Buffer<u32> links(device, from.count);
  const Lists lists{heads.data(), links.data(), heads.data() + voxels};
  for_each(device, from.count, LinkPoint{from, lists});
  for_each(device, voxels * from.columns, AddList{from, lists, output});
  return heads.read(voxels) == 0;
}

void add_values(ValuePasses& passes, Range window, Output output) {
  bool is_done = false;
  if (passes.has_one_round())
    passes.run(window, [&](const Arrivals& from) { is_done = add_by_lists(passes.device(), from, output); });
  if (!is_done) add_by_atomics(passes, window, output);
}

Slice add_all(ValuePasses& passes, bool is_mean) {
  return passes.fill_by_windows<double>(
      passes.columns(), bytes_to_add(passes.columns()),
      [&](Range window, double* out) { add_values(passes, window, {is_mean, out}); });
}

}  // namespace

void write_means(ValuePasses& passes, Range window, double* means) {
  add_values(passes, window, {true, means});
}
Slice find_means(ValuePasses& passes) { return add_all(passes, true); }
Slice find_sums(ValuePasses& passes) { return add_all(passes, false); }

}  // namespace shardwork::voxels
