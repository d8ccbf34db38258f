// The discharge over a broad crest: critical while the tailwater is low, and else what the fall in level
// drives.
#pragma once

#include "flow/equations/flood.hpp"

namespace shardwork::flow {

/// (2/3)^1.5: critical flow is this times sqrt(g) H^1.5.
inline constexpr double critical_share = 0.5443310539518174;

/// The water on either side of a crest.
template <class R>
struct WeirSides {
  R left_head;  ///< the level above the crest, which may be negative
  R right_head;
  R discharge;  ///< the mean of the two cells', towards the right
};

/// Towards the right, for each unit of the face's length. `ratio` is dt / dx. A drowned weir's discharge
/// changes without bound as the levels meet, so it is taken implicitly, against the discharge that approaches
/// it.
template <class R>
SW_INLINE R weir_discharge(const WeirSides<R>& sides, R coefficient, R gravity, R ratio) {
  using T = typename R::Scalar;
  const R left = larger(sides.left_head, 0);
  const R right = larger(sides.right_head, 0);
  const R fall = left - right;
  const R head = larger(left, right);
  const R tail = smaller(left, right);
  const R free = coefficient * static_cast<T>(critical_share) * head * root(gravity * head);

  const R response = ratio * 4;
  const R drive = fused(response, sides.discharge, fall);
  const R squared_capacity = coefficient * coefficient * tail * tail * gravity * 2;
  const R damping = squared_capacity * response * 0.5F;
  const R pull = squared_capacity * magnitude(drive);
  const R drowned = pull * reciprocal(damping + root(fused(damping, damping, pull)));
  const auto is_drowned = head * static_cast<T>(2.0 / 3) < tail;
  return select(is_drowned, with_sign(smaller(drowned, free), drive), with_sign(free, fall));
}

}  // namespace shardwork::flow
