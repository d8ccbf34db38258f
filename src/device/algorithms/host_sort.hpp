// Serial loops on the host that Ctrl-C can stop.
#pragma once

#include <algorithm>
#include <span>

#include "device/cpu/heartbeat.hpp"
#include "device/portable.hpp"

namespace shardwork {

/// For a loop whose steps are too short to read the clock at each.
inline void beat_at_step(i64 step) {
  constexpr i64 steps_between_beats = 1 << 16;
  if ((step + 1) % steps_between_beats == 0) Heartbeat::beat_if_due();
}

/// As std::sort. If it is stopped, the items are lost.
template <class T>
void host_sort(std::span<T> items) {
  i64 comparisons = 0;
  std::sort(items.begin(), items.end(), [&comparisons](const T& left, const T& right) {
    beat_at_step(comparisons++);
    return left < right;
  });
}

}  // namespace shardwork
