#include "knn/spatial/curve_order.hpp"

#include "device/algorithms/combine.hpp"
#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

SW_HD double from_ordered_bits(u64 bits) {
  return bits_as<double>((bits >> 63) != 0 ? bits << 1 >> 1 : ~bits);
}

/// A box that atomic_max widens from all zeros.
template <int Axes>
struct Extent {
  u64 negated_low[Axes];
  u64 high[Axes];

  SW_HD double low(int axis) const { return -from_ordered_bits(negated_low[axis]); }
  SW_HD double longest_side() const {
    double longest = 0;
    for (int axis = 0; axis < Axes; ++axis)
      longest = greater(longest, from_ordered_bits(high[axis]) - low(axis));
    return longest;
  }
};

/// The rows whose order is still open, in runs that each get a curve.
struct Members {
  Shape shape;
  const float* values;
  const u32* rows;
  const u32* runs;  ///< null while there is one

  SW_HD u32 run_of(i64 member) const { return runs != nullptr ? runs[member] : 0; }
  SW_HD double at(i64 member, int axis) const {
    const float* stored = values + (i64{rows[member]} * shape.pitch());
    return stored[axis] + shape.residual(stored, axis);
  }
};

template <int Axes>
struct WidenExtent {
  Members members;
  Extent<Axes>* extents;

  SW_HD void operator()(i64 member) const {
    Extent<Axes>& extent = extents[members.run_of(member)];
    for (int axis = 0; axis < Axes; ++axis) {
      atomic_max(extent.negated_low + axis, ordered_bits(-members.at(member, axis)));
      atomic_max(extent.high + axis, ordered_bits(members.at(member, axis)));
    }
  }
};

/// By Skilling's method: from the top bit down, each level mirrors and swaps the axes of those below it. The
/// interleaved bits are then the Gray code of the position.
template <int Axes>
SW_HD u64 hilbert_position(u32 (&cell)[Axes], int bits) {
  u64 gray = 0;
  for (int level = bits - 1; level >= 0; --level) {
    const u32 below = (1U << level) - 1;
    for (int axis = 0; axis < Axes; ++axis) {
      const u32 bit = (cell[axis] >> level) & 1;
      const u32 swapped = (cell[0] ^ cell[axis]) & below & (bit - 1);
      cell[0] ^= swapped | (below & (0 - bit));
      cell[axis] ^= swapped;
      gray = (gray << 1) | bit;
    }
  }
  for (int shift = 1; shift < 64; shift *= 2) gray ^= gray >> shift;
  return gray;
}

template <int Axes>
struct PlaceOnCurve {
  Members members;
  const Extent<Axes>* extents;
  int bits;  ///< for each axis
  u64* keys;

  SW_HD void operator()(i64 member) const {
    const Extent<Axes>& extent = extents[members.run_of(member)];
    const double side = extent.longest_side();
    const double last_cell = (1U << bits) - 1;
    u32 cell[Axes] = {};
    for (int axis = 0; axis < Axes && side > 0; ++axis)
      cell[axis] = static_cast<u32>((members.at(member, axis) - extent.low(axis)) / side * last_cell);
    keys[member] = (u64{members.run_of(member)} << (Axes * bits)) | hilbert_position(cell, bits);
  }
};

template <int Axes>
struct StartsCrowd {
  const u64* keys;
  i64 count;
  const Extent<Axes>* extents;
  int bits;

  SW_HD bool operator()(i64 member) const {
    const u64 key = keys[member];
    return member + leaf_points < count && keys[member + leaf_points] == key &&
           (member == 0 || keys[member - 1] != key) && extents[key >> (Axes * bits)].longest_side() > 0;
  }
};

/// The cells that hold more than a leaf's worth of rows, not all equal.
struct Crowds {
  const u64* keys;
  const i64* starts;
  i64 count;

  SW_HD i64 last_from(i64 member) const { return lower_bound(starts, {0, count}, member + 1) - 1; }
  SW_HD bool operator()(i64 member) const {
    const i64 crowd = last_from(member);
    return crowd >= 0 && keys[starts[crowd]] == keys[member];
  }
};

struct NumberCrowd {
  Crowds crowds;
  const i64* crowded;
  u32* runs;

  SW_HD void operator()(i64 index) const { runs[index] = static_cast<u32>(crowds.last_from(crowded[index])); }
};

template <int Axes>
Buffer<u32> order_along_curves(Device& device, Shape shape, const float* values, i64 count) {
  Buffer<u32> order;
  Buffer<u32> rows = sequence<u32>(device, count);
  Buffer<u32> places;
  Buffer<u32> runs;
  for (i64 run_count = 1;;) {
    const Members members{shape, values, rows.data(), runs.data()};
    const auto extents = Buffer<Extent<Axes>>::zeroed(device, run_count);
    for_each(device, rows.size(), WidenExtent<Axes>{members, extents.data()});
    // Points on a surface then have a cell each.
    const int bits = lesser((bits_below(rows.size()) / 2) + 2, (63 - bits_below(run_count)) / Axes);
    Buffer<u64> keys(device, rows.size());
    for_each(device, rows.size(), PlaceOnCurve<Axes>{members, extents.data(), bits, keys.data()});
    sort_buffers(keys, rows, (Axes * bits) + bits_below(run_count));
    const bool is_first_round = order.size() == 0;
    if (is_first_round) {
      std::swap(order, rows);
    } else {
      scatter(rows, places.data(), order.data());
    }

    const Buffer<i64> starts = select_indices(
        device, keys.size(), StartsCrowd<Axes>{keys.data(), keys.size(), extents.data(), bits});
    run_count = starts.size() - 1;
    if (run_count == 0) return order;
    const Crowds crowds{keys.data(), starts.data(), run_count};
    const Buffer<i64> crowded = select_indices(device, keys.size(), crowds);
    runs = Buffer<u32>(device, crowded.size() - 1);
    for_each(device, runs.size(), NumberCrowd{crowds, crowded.data(), runs.data()});
    places = is_first_round ? converted<u32>(crowded)
                            : gather_rows(device, places.data(), crowded.data(), runs.size());
    rows = gather_rows(device, order.data(), places.data(), runs.size());
  }
}

}  // namespace

Buffer<u32> curve_order(Device& device, Shape shape, const float* rows, i64 count) {
  if (count <= leaf_points) return sequence<u32>(device, count);
  return shape.length <= 3 ? order_along_curves<3>(device, shape, rows, count)
                           : order_along_curves<most_spatial_columns>(device, shape, rows, count);
}

}  // namespace shardwork::knn
