// The Lax-Friedrichs flux, for a step that updates this many directions at once.
#pragma once

#include "flow/equations/physics.hpp"

namespace shardwork::flow {

template <int Directions>
struct LaxFriedrichs {
  template <class Eq, class State = typename Eq::State, class R = typename Eq::Real>
  SW_INLINE static State between(const Eq& equation, const State& left, const State& right, R ratio) {
    // A cell keeps a thousandth of its own value, or rounding could leave it below 0 between dry neighbours.
    const R diffusion = reciprocal(ratio) * ((1 - 0x1p-10F) / (2 * Directions));
    return equation.carried(left, fused(left[1], 0.5F, diffusion), 0.5F) +
           equation.carried(right, fused(right[1], 0.5F, -diffusion), 0.5F);
  }
};

}  // namespace shardwork::flow
