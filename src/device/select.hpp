// Stream compaction on any device.
#pragma once

#include "device/algorithms.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {

template <class Test>
struct FlagChosen {
  Test is_chosen;
  i64 count;
  i64* flags;

  SW_HD void operator()(i64 index) const { flags[index] = index < count && is_chosen(index) ? 1 : 0; }
};

struct ListChosen {
  const i64* ranks;
  i64 count;
  i64* chosen;

  SW_HD void operator()(i64 index) const {
    if (index == count || ranks[index + 1] != ranks[index]) chosen[ranks[index]] = index;
  }
};

/// The indices in [0, count) that pass the test, ascending, and then `count` itself.
template <class Test>
Buffer<i64> select_indices(Device& device, i64 count, const Test& is_chosen) {
  const Buffer<i64> ranks(device, count + 1);
  for_each(device, count + 1, FlagChosen<Test>{is_chosen, count, ranks.data()});
  exclusive_scan(device, ranks.data(), count + 1);
  Buffer<i64> chosen(device, ranks.read(count) + 1);
  for_each(device, count + 1, ListChosen{ranks.data(), count, chosen.data()});
  return chosen;
}

/// Rule: row r of `to` is row indices[r] of `from`. Called for each value of `to`.
template <class T>
struct GatherRows {
  const T* from;
  const i64* indices;
  i64 columns;
  T* to;

  SW_HD void operator()(i64 index) const {
    to[index] =
        columns == 1 ? from[indices[index]] : from[(indices[index / columns] * columns) + (index % columns)];
  }
};

}  // namespace shardwork
