// HLL with the contact restored (Toro, Spruce and Speares), for the Euler equations.
#pragma once

#include "flow/fluxes/hll.hpp"

namespace shardwork::flow {

struct Hllc {
  template <class R, class State = typename Euler<R>::State>
  SW_INLINE static State between(const Euler<R>& equation, const State& left, const State& right,
                                 R /*ratio*/) {
    const Fan<R> fan = Hll::fan(equation, left, right);
    const R left_intake = left[0] * (left[1] + fan.leftward);
    const R right_intake = right[0] * (fan.rightward - right[1]);
    const R contact = ((left[3] - right[3]) + ((left_intake * left[1]) + (right_intake * right[1]))) *
                      reciprocal(left_intake + right_intake);

    // The face lies between the contact and the outer wave on its upwind side.
    const auto from_left = R(0) <= contact;
    const State upwind = select(from_left, left, right);
    const R pressure = fused(select(from_left, -left_intake, right_intake), contact - upwind[1], upwind[3]);
    const R outward = larger(select(from_left, fan.leftward, fan.rightward), 0);
    const R inverse = reciprocal(outward + magnitude(contact));
    const R weight = magnitude(contact) * inverse;
    const R push = pressure * outward * inverse;
    State flux =
        equation.carried(upwind, (upwind[1] + select(from_left, outward, -outward)) * weight, weight);
    flux[1] = flux[1] + push;
    flux[3] = fused(push, contact, flux[3]);
    return flux;
  }
};

}  // namespace shardwork::flow
