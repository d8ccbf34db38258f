// What all equations share. Each is written as seen along x. A state is conserved or primitive; in both, the
// density or depth comes first, and then what goes with the velocity along and across. Nothing here prefers
// left to right.
#pragma once

#include "flow/stepping/lanes.hpp"

namespace shardwork::flow {

/// What is solved. Each has a struct in this folder, whose `model` says so.
enum class Model : u8 { gas, water, flood };

/// The places in a state.
enum Variable : u8 { density = 0, depth = 0, along = 1, across = 2, pressure = 3, energy = 3 };

inline constexpr int most_variables = 4;

/// In the units that the state is kept in.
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

/// Cells a second that the fastest wave crosses in x, and in y.
template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
SW_INLINE Vec<R, 2> wave_rates(const Eq& equation, const State& primitive) {
  const R sound = equation.sound_speed(primitive);
  return {{(magnitude(primitive[along]) + sound) * equation.inverse_dx,
           (magnitude(primitive[across]) + sound) * equation.inverse_dy}};
}

template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
SW_INLINE R infinite_unless_valid(const Eq& equation, const State& primitive, R rate) {
  const auto is_valid = equation.is_physical(primitive) & (primitive[density] + rate < huge<typename Eq::T>);
  return select(is_valid, rate, R(INFINITY));
}

/// The faster of the wave rates. Infinite for a state that is not valid.
template <class Eq, class State = typename Eq::State>
SW_INLINE typename Eq::Real faster_wave_rate(const Eq& equation, const State& conserved) {
  const State primitive = equation.primitive(conserved);
  const auto rates = wave_rates(equation, primitive);
  return infinite_unless_valid(equation, primitive, larger(rates[0], rates[1]));
}

}  // namespace shardwork::flow
