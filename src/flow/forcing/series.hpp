// A time series on the device.
#pragma once

#include <cmath>

#include "device/portable.hpp"

namespace shardwork::flow {

/// The first value holds before its times, and the last after them. With no rows it is 0.
struct Series {
  const double* times = nullptr;
  const double* values = nullptr;
  i64 size = 0;
  bool is_stepped = false;  ///< each value holds until the next time; else it is linear between them

  SW_HD double at(double time) const {
    if (size == 0) return 0;
    const i64 row = row_after(time);
    if (is_stepped || row == 0 || row == size) return values[greater<i64>(row - 1, 0)];
    const double share = (time - times[row - 1]) / (times[row] - times[row - 1]);
    return values[row - 1] + (share * (values[row] - values[row - 1]));
  }

  /// Exact for a step that ends by the next bend.
  SW_HD double mean_during(double time, double dt) const { return at(is_stepped ? time : time + (dt / 2)); }

  SW_HD double next_bend(double time) const {
    const i64 row = row_after(time);
    return row < size ? times[row] : INFINITY;
  }

  SW_HD i64 row_after(double time) const {
    const i64 row = lower_bound(times, {0, size}, time);
    return row < size && times[row] == time ? row + 1 : row;
  }
};

/// Water that is held at a level.
struct LevelSide {
  Series level;
  double lowest_bed = 0;
};

}  // namespace shardwork::flow
