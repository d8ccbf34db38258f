// Toro's weighted average flux for shallow water: HLL, plus each wave's share of the half step, limited by
// the strength of the same wave one face upwind. It takes the faces of WithFarJump.
#pragma once

#include "flow/equations/shallow_water.hpp"
#include "flow/fluxes/hll.hpp"
#include "flow/stepping/reconstructions.hpp"

namespace shardwork::flow {

struct Waf {
  template <class R, class State = typename ShallowWater<R>::State>
  SW_INLINE static State between(const ShallowWater<R>& equation, const Vec<R, 6>& from_left,
                                 const Vec<R, 6>& from_right, R ratio) {
    const auto part = [](const Vec<R, 6>& face, int first) {
      return State::of([&](int i) { return face[first + i]; });
    };
    const State left = part(from_left, 0);
    const State right = part(from_right, 0);
    const State jump = right - left;
    const auto upwind_jump = [&](R speed) {
      return select(R(0) < speed, part(from_left, 3), part(from_right, 3));
    };
    const auto unswept = [&](R speed) { return larger(fused(-ratio, magnitude(speed), 1), 0); };

    const Fan<R> fan = Hll::fan(equation, left, right);
    const R inverse = reciprocal(fan.leftward + fan.rightward);
    const State middle = equation.carried(left, (left[1] + fan.leftward) * inverse, inverse) +
                         equation.carried(right, (fan.rightward - right[1]) * inverse, -inverse);
    const R depth_per_speed = root((left[0] + right[0]) * (0.5F / equation.gravity));
    const R shallower =
        smaller(magnitude(left[0]), magnitude(right[0])) * static_cast<typename R::Scalar>(steepest_share);
    const auto share = [&](R speed, R sign) {
      const auto strength = [&](const State& of) { return fused(sign * depth_per_speed, of[1], of[0]); };
      const R here = strength(jump);
      const R size = smaller(
          magnitude(half_slope(strength(upwind_jump(speed)), here, R(equation.half_theta))), shallower);
      return size * reciprocal(magnitude(here)) * magnitude(speed) * unswept(speed);
    };

    State flux = flux_through_fan(equation, left, right, fan) +
                 ((share(-fan.leftward, -1) * (middle - equation.carried(left, 1, 0))) +
                  (share(fan.rightward, 1) * (equation.carried(right, 1, 0) - middle)));
    const R drift = middle[1] * reciprocal(middle[0]);
    const R shear = half_slope(upwind_jump(flux[0])[2], jump[2], R(equation.half_theta)) * unswept(drift);
    flux[2] = flux[0] * select(R(0) < flux[0], left[2] + shear, right[2] - shear);
    return flux;
  }
};

}  // namespace shardwork::flow
