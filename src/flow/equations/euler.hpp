// The Euler equations of an ideal gas, which falls towards the south.
#pragma once

#include "flow/equations/physics.hpp"

namespace shardwork::flow {

template <class R>
struct Euler : Physics<typename R::Scalar> {
  static constexpr Model model = Model::gas;
  static constexpr int variables = 4;
  static constexpr bool falls = true;
  using Real = R;
  using T = typename R::Scalar;
  using State = Vec<R, variables>;

  SW_INLINE State primitive(const State& q) const {
    const R inverse = reciprocal(q[density]);
    const R u = q[along] * inverse;
    const R v = q[across] * inverse;
    const R internal_energy = fused((q[along] * u) + (q[across] * v), -0.5F, q[energy]);
    return {{q[density], u, v, internal_energy * this->gamma_less_one}};
  }

  SW_INLINE R sound_speed(const State& w) const {
    return root(w[pressure] * this->gamma * reciprocal(w[density]));
  }
  /// What limits the step.
  SW_INLINE R crossing_rate(const State& q) const { return faster_wave_rate(*this, q); }

  /// `speed` times the conserved state, plus `weight` times the pressure's part of the flux.
  SW_INLINE State carried(const State& w, R speed, R weight) const {
    const R mass = w[density] * speed;
    const R push = w[pressure] * weight;
    const R work = fused(w[pressure] * this->energy_per_pressure, speed, push * w[along]);
    return {{mass, fused(mass, w[along], push), mass * w[across],
             fused(mass * 0.5F, fused(w[along], w[along], w[across] * w[across]), work)}};
  }

  /// The Jacobian of the primitive form times a slope.
  SW_INLINE State drift(const State& w, const State& slope) const {
    return {{fused(w[along], slope[density], w[density] * slope[along]),
             fused(w[along], slope[along], slope[pressure] * reciprocal(w[density])),
             w[along] * slope[across],
             fused(w[along], slope[pressure], w[pressure] * this->gamma * slope[along])}};
  }

  SW_INLINE static constexpr bool stays_positive(int variable) {
    return variable == density || variable == pressure;
  }
  SW_INLINE auto is_subsonic(const State& w, R squared_speed) const {
    return w[density] * squared_speed < w[pressure] * this->gamma;
  }
  SW_INLINE auto is_physical(const State& w) const { return (R(0) < w[density]) & (R(0) < w[pressure]); }

  /// After falling freely until its upward speed has changed by `gain`.
  SW_INLINE State fallen(State q, R gain) const {
    const R before = q[across];
    q[across] = fused(q[density], gain, before);
    q[energy] = fused(before + q[across], gain * 0.5F, q[energy]);
    return q;
  }
};

}  // namespace shardwork::flow
