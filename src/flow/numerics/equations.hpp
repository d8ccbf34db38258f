// The equations, as seen along x. A state is conserved or primitive; in both, variable 0 is the density or
// depth and variables 1 and 2 go with the velocity along and across. Nothing here prefers left to right.
#pragma once

#include "flow/numerics/lanes.hpp"

namespace shardwork::flow {

template <class T>
struct Physics {
  T gamma;
  T gamma_less_one;
  T energy_per_pressure;
  T gravity;
  T half_theta;
  T inverse_dx;
  T inverse_dy;
};

/// From a cell's centre to its face, density, pressure and depth change by at most this share, and the
/// velocity by at most this share of the speed of sound, or else not at all. So faces, and the step, stay
/// positive.
inline constexpr double steepest_share = 0.4;

template <class R>
struct Euler : Physics<typename R::Scalar> {
  static constexpr int variables = 4;
  static constexpr bool falls = true;
  using Real = R;
  using T = typename R::Scalar;
  using State = Vec<R, variables>;

  SW_INLINE State primitive(const State& q) const {
    const R inverse = reciprocal(q[0]);
    const R u = q[1] * inverse;
    const R v = q[2] * inverse;
    return {{q[0], u, v, fused((q[1] * u) + (q[2] * v), -0.5F, q[3]) * this->gamma_less_one}};
  }

  SW_INLINE R sound_speed(const State& w) const { return root(w[3] * this->gamma * reciprocal(w[0])); }

  /// `speed` times the conserved state, plus `weight` times the pressure's part of the flux.
  SW_INLINE State carried(const State& w, R speed, R weight) const {
    const R mass = w[0] * speed;
    const R push = w[3] * weight;
    const R work = fused(w[3] * this->energy_per_pressure, speed, push * w[1]);
    return {{mass, fused(mass, w[1], push), mass * w[2],
             fused(mass * 0.5F, fused(w[1], w[1], w[2] * w[2]), work)}};
  }

  /// The Jacobian of the primitive form times a slope.
  SW_INLINE State drift(const State& w, const State& slope) const {
    return {{fused(w[1], slope[0], w[0] * slope[1]), fused(w[1], slope[1], slope[3] * reciprocal(w[0])),
             w[1] * slope[2], fused(w[1], slope[3], w[3] * this->gamma * slope[1])}};
  }

  SW_INLINE static constexpr bool stays_positive(int variable) { return variable == 0 || variable == 3; }
  SW_INLINE auto is_subsonic(const State& w, R squared_speed) const {
    return w[0] * squared_speed < w[3] * this->gamma;
  }
  SW_INLINE auto is_physical(const State& w) const { return (R(0) < w[0]) & (R(0) < w[3]); }

  /// After falling freely until its upward speed has changed by `gain`.
  SW_INLINE State fallen(State q, R gain) const {
    const R before = q[2];
    q[2] = fused(q[0], gain, before);
    q[3] = fused(before + q[2], gain * 0.5F, q[3]);
    return q;
  }
};

template <class R>
struct ShallowWater : Physics<typename R::Scalar> {
  static constexpr int variables = 3;
  static constexpr bool falls = false;
  using Real = R;
  using T = typename R::Scalar;
  using State = Vec<R, variables>;

  SW_INLINE State primitive(const State& q) const {
    const R inverse = reciprocal(q[0]);
    return {{q[0], q[1] * inverse, q[2] * inverse}};
  }

  SW_INLINE R sound_speed(const State& w) const { return root(w[0] * this->gravity); }
  SW_INLINE R pressure(R depth) const { return depth * this->gravity * depth * 0.5F; }

  SW_INLINE State carried(const State& w, R speed, R weight) const {
    const R mass = w[0] * speed;
    return {{mass, fused(mass, w[1], pressure(w[0]) * weight), mass * w[2]}};
  }

  SW_INLINE State drift(const State& w, const State& slope) const {
    return {{fused(w[1], slope[0], w[0] * slope[1]), fused(w[1], slope[1], slope[0] * this->gravity),
             w[1] * slope[2]}};
  }

  SW_INLINE static constexpr bool stays_positive(int variable) { return variable == 0; }
  SW_INLINE auto is_subsonic(const State& w, R squared_speed) const {
    return squared_speed < w[0] * this->gravity;
  }
  SW_INLINE auto is_physical(const State& w) const {
    return (R(0) <= w[0]) & (magnitude(w[1] * w[2]) < huge<T>);
  }
};

/// Cells a second that the fastest wave crosses, in x or in y. Infinite for a state that is not valid.
template <class Eq>
SW_INLINE typename Eq::Real crossing_rate(const Eq& equation, const typename Eq::State& conserved) {
  using R = typename Eq::Real;
  using T = typename Eq::T;
  const auto w = equation.primitive(conserved);
  const R sound = equation.sound_speed(w);
  const R rate = larger((magnitude(w[1]) + sound) * equation.inverse_dx,
                        (magnitude(w[2]) + sound) * equation.inverse_dy);
  return select(equation.is_physical(w) & (w[0] + rate < huge<T>), rate, R(INFINITY));
}

}  // namespace shardwork::flow
