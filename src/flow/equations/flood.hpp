// Shallow water over terrain, in metres and seconds.
#pragma once

#include "flow/equations/shallow_water.hpp"

namespace shardwork::flow {

/// Thinner water stays where it is.
inline constexpr float dry_depth = 1e-6F;

/// The bed of a NODATA cell is this for a wall, and minus this for an outlet. No terrain comes near, so to
/// the scheme one is a bank that stays dry, and the other a cliff.
inline constexpr float no_bed = 0x1p100F;

/// A little over 5/3.
inline constexpr float kinematic_share = 1.6875F;

template <class R>
SW_INLINE auto is_wet(R h) {
  return R(dry_depth) < h;
}

template <class R>
SW_INLINE auto is_nodata(R bed) {
  return R(no_bed) <= magnitude(bed);
}

template <class R>
struct Flood : ShallowWater<R> {
  static constexpr Model model = Model::flood;
  using State = typename ShallowWater<R>::State;

  /// A step goes both ways at once, so the rates in x and in y add up. Under Manning's law a change of depth
  /// travels at 5/3 of the flow's speed, which on a steep slope outruns the waves. 0 where there is no water.
  SW_INLINE R crossing_rate(const State& q) const {
    const State w = this->primitive(q);
    const auto waves = wave_rates(*this, w);
    const R rate = infinite_unless_valid(*this, w, waves[0] + waves[1]);
    const R kinematic =
        ((magnitude(w[along]) * this->inverse_dx) + (magnitude(w[across]) * this->inverse_dy)) *
        kinematic_share;
    return select(magnitude(q[depth]) <= 0, R(0), select(rate < kinematic, kinematic, rate));
  }
};

}  // namespace shardwork::flow
