// Toro's first-order centred flux: the mean of the Lax-Friedrichs and Richtmyer fluxes.
#pragma once

#include "flow/fluxes/lax_friedrichs.hpp"

namespace shardwork::flow {

struct Force {
  template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
  SW_INLINE static State between(const Eq& equation, const State& left, const State& right, R ratio) {
    const R half = ratio * 0.5F;
    const State middle = equation.primitive(equation.carried(left, fused(half, left[1], 0.5F), half) +
                                            equation.carried(right, fused(-half, right[1], 0.5F), -half));
    return R(0.5F) *
           (equation.carried(middle, middle[1], 1) + LaxFriedrichs<1>::between(equation, left, right, ratio));
  }
};

}  // namespace shardwork::flow
