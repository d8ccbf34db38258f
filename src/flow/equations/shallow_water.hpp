// The shallow-water equations over a flat bed.
#pragma once

#include "flow/equations/physics.hpp"

namespace shardwork::flow {

template <class R>
struct ShallowWater : Physics<typename R::Scalar> {
  static constexpr Model model = Model::water;
  static constexpr int variables = 3;
  static constexpr bool falls = false;
  using Real = R;
  using T = typename R::Scalar;
  using State = Vec<R, variables>;

  SW_INLINE State primitive(const State& q) const {
    const R inverse = reciprocal(q[depth]);
    return {{q[depth], q[along] * inverse, q[across] * inverse}};
  }

  SW_INLINE R wave_speed(R h) const { return root(h * this->gravity); }
  SW_INLINE R sound_speed(const State& w) const { return wave_speed(w[depth]); }
  /// What limits the step.
  SW_INLINE R crossing_rate(const State& q) const { return faster_wave_rate(*this, q); }

  SW_INLINE State carried(const State& w, R speed, R weight) const {
    const R mass = w[depth] * speed;
    const R push = w[depth] * this->gravity * w[depth] * 0.5F;
    return {{mass, fused(mass, w[along], push * weight), mass * w[across]}};
  }

  SW_INLINE State drift(const State& w, const State& slope) const {
    return {{fused(w[along], slope[depth], w[depth] * slope[along]),
             fused(w[along], slope[along], slope[depth] * this->gravity), w[along] * slope[across]}};
  }

  SW_INLINE static constexpr bool stays_positive(int variable) { return variable == depth; }
  SW_INLINE auto is_subsonic(const State& w, R squared_speed) const {
    return squared_speed < w[depth] * this->gravity;
  }
  SW_INLINE auto is_physical(const State& w) const {
    return (R(0) <= w[depth]) & (magnitude(w[along] * w[across]) < huge<T>);
  }
};

}  // namespace shardwork::flow
