// HLL with the contact restored (Toro, Spruce and Speares), for the Euler equations.
#pragma once

#include "flow/equations/euler.hpp"
#include "flow/fluxes/hll.hpp"

namespace shardwork::flow {

struct Hllc {
  static constexpr bool keeps_contacts = true;

  /// From 0 to 1, as a compression across the cell goes from raising the pressure by half to doubling it.
  /// Along such a front nothing in this flux damps a zigzag between rows, which then grows (Quirk 1994).
  template <class R>
  SW_INLINE static R shock_weight(const Vec<R, 4>& cell, const Vec<R, 4>& behind, const Vec<R, 4>& ahead) {
    const R lower = cell[pressure] + smaller(-behind[pressure], ahead[pressure]);
    const R jump = magnitude(behind[pressure] + ahead[pressure]);
    const auto is_shock = (behind[along] + ahead[along] < 0) & (lower < jump + jump);
    if (!any(is_shock)) return 0;
    return select(is_shock, smaller(larger(fused(jump + jump, reciprocal(lower), -1), 0), 1), R(0));
  }

  /// `smearing` is the share of plain HLL.
  template <class R, class State = typename Euler<R>::State>
  SW_INLINE static State between(const Euler<R>& equation, const State& left, const State& right,
                                 R smearing) {
    const Fan<R> fan = Hll::fan(equation, left, right);
    const State sharp = with_contact(equation, left, right, fan);
    const auto is_smeared = R(0) < smearing;
    if (!any(is_smeared)) return sharp;
    return select(is_smeared, fused(smearing, flux_through_fan(equation, left, right, fan) - sharp, sharp),
                  sharp);
  }

  template <class R, class State = typename Euler<R>::State>
  SW_INLINE static State with_contact(const Euler<R>& equation, const State& left, const State& right,
                                      Fan<R> fan) {
    const R left_intake = left[density] * (left[along] + fan.leftward);
    const R right_intake = right[density] * (fan.rightward - right[along]);
    const R contact =
        ((left[pressure] - right[pressure]) + ((left_intake * left[along]) + (right_intake * right[along]))) *
        reciprocal(left_intake + right_intake);

    // The face lies between the contact and the outer wave on its upwind side.
    const auto from_left = R(0) <= contact;
    const State upwind = select(from_left, left, right);
    const R middle_pressure =
        fused(select(from_left, -left_intake, right_intake), contact - upwind[along], upwind[pressure]);
    const R outward = larger(select(from_left, fan.leftward, fan.rightward), 0);
    const R inverse = reciprocal(outward + magnitude(contact));
    const R weight = magnitude(contact) * inverse;
    const R push = middle_pressure * outward * inverse;
    State flux =
        equation.carried(upwind, (upwind[along] + select(from_left, outward, -outward)) * weight, weight);
    flux[along] = flux[along] + push;
    flux[energy] = fused(push, contact, flux[energy]);
    return flux;
  }
};

}  // namespace shardwork::flow
