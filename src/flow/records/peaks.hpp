// What a flood records for each cell: its greatest depth and speed, and when the water arrived.
#pragma once

#include "flow/equations/flood.hpp"

namespace shardwork::flow {

template <class T>
struct Peaks {
  T* max_depth = nullptr;
  T* max_speed = nullptr;
  T* arrival_time = nullptr;
  T arrival_depth = 0;

  /// The speed of a film is noise, and does no harm.
  template <class R>
  SW_INLINE R speed_of(const Vec<R, 3>& water) const {
    const R squared = (water[along] * water[along]) + (water[across] * water[across]);
    return select((R(arrival_depth) < water[depth]) & (R(0) < squared), root(squared), R(0));
  }

  /// `water` is primitive.
  SW_INLINE void start(i64 at, const Vec<Lanes<T>, 3>& water) const {
    max_depth[at] = water[depth][0];
    max_speed[at] = speed_of(water)[0];
    arrival_time[at] = water[depth][0] > arrival_depth ? 0 : T{NAN};
  }

  SW_INLINE void prefetch_at(i64 at) const {
    prefetch(max_depth + at);
    prefetch(max_speed + at);
  }

  /// Most cells set no record in most steps, and are then only read.
  template <class R>
  SW_INLINE void update(i64 at, typename R::Mask is_own, const Vec<R, 3>& water, const double& time) const {
    const R h = water[depth];
    const R speed = speed_of(water);
    const R deepest = R::load(max_depth + at);
    const auto is_faster = is_own & (R::load(max_speed + at) < speed);
    const auto is_deeper = is_own & (deepest < h);
    const auto has_arrived = is_deeper & (deepest <= arrival_depth) & (R(arrival_depth) < h);
    if (any(is_faster)) speed.store(max_speed + at, is_faster);
    if (any(is_deeper)) h.store(max_depth + at, is_deeper);
    if (any(has_arrived)) R(static_cast<T>(time)).store(arrival_time + at, has_arrived);
  }
};

}  // namespace shardwork::flow
