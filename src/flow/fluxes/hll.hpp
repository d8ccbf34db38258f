// The flux of Harten, Lax and van Leer, with Einfeldt's wave speeds.
#pragma once

#include "flow/fluxes/central_upwind.hpp"

namespace shardwork::flow {

struct Hll {
  template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
  SW_INLINE static Fan<R> fan(const Eq& equation, const State& left, const State& right) {
    const R left_sound = equation.sound_speed(left);
    const R right_sound = equation.sound_speed(right);
    const R left_root = root(left[0]);
    const R right_root = root(right[0]);
    const R inverse = reciprocal(left_root + right_root);
    const R left_weight = left_root * inverse;
    const R right_weight = right_root * inverse;
    const R parting = right[1] - left[1];
    const R speed = (left_weight * left[1]) + (right_weight * right[1]);
    const R sound =
        root(fused(left_weight * right_weight * 0.5F, parting * parting,
                   (left_weight * left_sound * left_sound) + (right_weight * right_sound * right_sound)));
    return {larger(left_sound - left[1], sound - speed), larger(right[1] + right_sound, speed + sound)};
  }

  template <class Eq, class State = typename Eq::State>
  SW_INLINE static State between(const Eq& equation, const State& left, const State& right,
                                 typename Eq::Real /*ratio*/) {
    return flux_through_fan(equation, left, right, fan(equation, left, right));
  }
};

}  // namespace shardwork::flow
