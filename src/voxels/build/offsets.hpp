// Running totals that grow a window at a time.
#pragma once

#include "device/algorithms/select.hpp"
#include "voxels/rules.hpp"

namespace shardwork::voxels {

template <class Count>
struct WriteCount {
  Count count_of;
  i64 size;
  i64* counts;

  SW_HD void operator()(i64 index) const { counts[index] = index < size ? count_of(index) : 0; }
};

/// Carries `offsets`, which is right up to `first`, on through `size` items that have count_of(0), ...
template <class Count>
void extend_offsets(const Buffer<i64>& offsets, i64 first, i64 size, const Count& count_of) {
  Device& device = offsets.device();
  const i64 before = first == 0 ? 0 : offsets.read(first);
  i64* extension = offsets.data() + first;
  for_each(device, size + 1, WriteCount<Count>{count_of, size, extension});
  exclusive_scan(device, extension, size + 1);
  if (before > 0) shift(device, extension, size + 1, before, extension);
}

}  // namespace shardwork::voxels
