// A file that includes this ends in .cu.
#pragma once

#include "device/launch.hpp"
#include "knn/pacing.hpp"

namespace shardwork::knn {

/// As for_each, for a rule that may take the CPU this long for each index.
template <class Rule>
void for_each_costly(Device& device, i64 count, i64 nanoseconds_each, const Rule& rule) {
  if (device.is_cuda()) return for_each(device, count, rule);
  const i64 grain = items_per_piece(nanoseconds_each, greater<i64>(1024, count / (16 * device.threads())));
  parallel_ranges(device.threads(), count, grain, [&rule](Range range) {
    const Rule local = rule;  // so that stores through its pointers cannot alias its fields
    for (i64 index = range.begin; index < range.end; ++index) local(index);
  });
}

}  // namespace shardwork::knn
