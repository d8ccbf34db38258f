// The central-upwind flux of Kurganov and Petrova (2007). Like every flux, it takes the primitive states on
// either side of a face, and dt / dx.
#pragma once

#include "flow/equations/physics.hpp"

namespace shardwork::flow {

/// The speeds of the outermost waves, each counted away from the face.
template <class R>
struct Fan {
  R leftward;
  R rightward;
};

/// The flux when one constant state lies between the outermost waves.
template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
SW_INLINE State flux_through_fan(const Eq& equation, const State& left, const State& right, Fan<R> fan) {
  const R leftward = larger(fan.leftward, 0);
  const R rightward = larger(fan.rightward, 0);
  const R inverse = reciprocal(leftward + rightward);
  const R left_weight = rightward * inverse;
  const R right_weight = leftward * inverse;
  return equation.carried(left, (left[1] + leftward) * left_weight, left_weight) +
         equation.carried(right, (right[1] - rightward) * right_weight, right_weight);
}

struct CentralUpwind {
  template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
  SW_INLINE static Fan<R> fan(const Eq& equation, const State& left, const State& right) {
    const R left_sound = equation.sound_speed(left);
    const R right_sound = equation.sound_speed(right);
    return {larger(left_sound - left[1], right_sound - right[1]),
            larger(left[1] + left_sound, right[1] + right_sound)};
  }

  template <class Eq, class State = typename Eq::State>
  SW_INLINE static State between(const Eq& equation, const State& left, const State& right,
                                 typename Eq::Real /*ratio*/) {
    return flux_through_fan(equation, left, right, fan(equation, left, right));
  }
};

}  // namespace shardwork::flow
