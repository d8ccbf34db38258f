// What a flood's cell shows to its faces. Only differences of the bed are used, so a film of rain keeps its
// precision at any altitude.
#pragma once

#include "flow/equations/flood.hpp"
#include "flow/stepping/reconstructions.hpp"

namespace shardwork::flow {

/// A primitive state and then the bed; or the jump in them from one cell to the next.
template <class R>
using Column = Vec<R, 4>;
inline constexpr int bed_level = 3;

/// The changes from a cell's centre to its high face, along one axis.
template <class R>
struct TerrainSlopes {
  Vec<R, 3> water;
  R surface;
};

/// Gentle limiters brake a river that slants across the grid, and steep ones feed waves. So what is only
/// carried, the depth and the velocity across the axis, takes the steepest. The velocity along it takes one
/// that balances the two, but the gentlest beside a bank, where any other makes energy. The surface takes
/// `theta`.
template <class R>
SW_INLINE TerrainSlopes<R> terrain_slopes(R h, const Column<R>& behind, const Column<R>& ahead,
                                          R half_theta) {
  const R steepest = 1;
  const R balanced = static_cast<typename R::Scalar>(0.8);
  const R gentlest = 0.5F;
  const auto is_beside_bank = h < larger(-behind[bed_level], ahead[bed_level]);
  Vec<R, 3> water{{half_slope(behind[depth], ahead[depth], steepest),
                   half_slope(behind[along], ahead[along], select(is_beside_bank, gentlest, balanced)),
                   half_slope(behind[across], ahead[across], steepest)}};
  R surface = half_slope(behind[depth] + behind[bed_level], ahead[depth] + ahead[bed_level], half_theta);

  // Under a thin sheet the bed that this slope implies could stand up at a face, and dam the sheet. Beside a
  // dry bank it would push the water along the bank.
  const R following = half_slope(behind[bed_level], ahead[bed_level], gentlest) + water[depth];
  const R smaller_slope = along_both(smaller(magnitude(surface), magnitude(following)), surface, following);
  surface = select(h < magnitude(behind[bed_level]) + magnitude(ahead[bed_level]), smaller_slope, surface);

  // On an embankment the depth falls by the height of the bank. A slope from that would raise the crest.
  const R step = larger(smaller(behind[bed_level], -behind[depth]), smaller(-ahead[bed_level], ahead[depth]));
  const auto is_on_crest = h < select(is_beside_bank, R(0), step);
  water[depth] = select(is_on_crest, R(0), water[depth]);
  const auto lies_between_wall_and_outlet = R(no_bed / 4) < magnitude(surface);
  return {water, select(lies_between_wall_and_outlet, R(0), select(is_on_crest, R(0), surface))};
}

/// Whether the beds on both sides stand above the water, so that it cannot move along this axis.
template <class R>
SW_INLINE auto is_hemmed_in(R h, const Column<R>& behind, const Column<R>& ahead) {
  return h < smaller(-behind[bed_level], ahead[bed_level]);
}

/// A primitive state, and then the two below.
template <class R>
using TerrainFace = Vec<R, 5>;
inline constexpr int bed_offset = 3;  ///< the face's bed above the cell's
inline constexpr int allowance = 4;   ///< the most depth that may leave by the face in this step

/// `middle` is the cell after half a step, and `ratio` dt / dx. Each allowance is still only a weight: about
/// what would leave by that face.
template <class R>
SW_INLINE Faces<TerrainFace<R>> terrain_faces(const Vec<R, 3>& middle, const TerrainSlopes<R>& slopes,
                                              R wave_speed, R ratio) {
  const auto face = [&](R side) {
    const Vec<R, 3> water = fused(side, slopes.water, middle);
    const R h = larger(water[depth], 0);
    const R outward_speed = fused(wave_speed, 0.5F, larger(side * water[along], 0));
    return TerrainFace<R>{{h, water[along], water[across], side * (slopes.surface - slopes.water[depth]),
                           h * ratio * outward_speed}};
  };
  return {face(-1), face(1)};
}

/// Shares a cell's water among its four faces, so that it can never give more than it holds.
template <class R>
SW_INLINE void share_out(R h, Faces<TerrainFace<R>>& x, Faces<TerrainFace<R>>& y) {
  const R weights = (x.low[allowance] + x.high[allowance]) + (y.low[allowance] + y.high[allowance]);
  const R scale = select(is_wet(h), h * reciprocal(larger(weights, least_square<typename R::Scalar>)), R(0));
  x.low[allowance] = x.low[allowance] * scale;
  x.high[allowance] = x.high[allowance] * scale;
  y.low[allowance] = y.low[allowance] * scale;
  y.high[allowance] = y.high[allowance] * scale;
}

}  // namespace shardwork::flow
