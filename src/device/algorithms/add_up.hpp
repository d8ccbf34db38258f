// Integer sums over many items, on any device.
#pragma once

#include <cmath>

#include "device/algorithms/atomics.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {

/// Numbers from 0 to 1, or a little more, in units of 2^-62, so that their sums are exact in any order.
SW_HD inline u64 to_fixed(double share) { return static_cast<i64>(rint(share * 0x1p62)); }
SW_HD inline double from_fixed(u64 fixed) { return static_cast<double>(fixed) * 0x1p-62; }

template <class Rule>
struct AddUp {
  static constexpr i64 segment_items = 2048;
  using Value = Sum;
  Rule rule;
  i64 count;
  u64* total;

  SW_HD Range items(i64 segment) const {
    return {segment * segment_items, lesser(count, (segment + 1) * segment_items)};
  }
  SW_HD Sum load(i64 index) const { return Sum{rule(index)}; }
  SW_HD void store(i64 /*segment*/, Sum sum) const { atomic_add(total, sum.total); }
};

/// The sum of rule(index) over [0, count), modulo 2^64. Waits for the device.
template <class Rule>
u64 add_up(Device& device, i64 count, const Rule& rule) {
  const auto total = Buffer<u64>::zeroed(device, 1);
  reduce_segments(device, divide_up(count, AddUp<Rule>::segment_items),
                  AddUp<Rule>{rule, count, total.data()});
  return total.read(0);
}

}  // namespace shardwork
