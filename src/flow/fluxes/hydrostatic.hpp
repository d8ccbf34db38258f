// The flux over a step in the bed: the hydrostatic reconstruction of Audusse and others (2004) under an HLL
// flux, with the momentum across the face carried upwind by the volume.
#pragma once

#include "flow/stepping/terrain_reconstruction.hpp"

namespace shardwork::flow {

/// All but `speed_limit` are multiplied by dt / dx. The push on either side leaves out the water's own
/// pressure there, which the slope of its surface stands for.
template <class R>
struct TerrainFlux {
  R volume;
  R push_on_left;
  R push_on_right;
  R shear;
  R speed_limit;  ///< nothing that happens at this face makes water faster
};

/// `bed_jump` is from the centre of the left cell to that of the right one.
template <class R>
SW_INLINE TerrainFlux<R> hydrostatic_flux(const Flood<R>& equation, const TerrainFace<R>& left,
                                          const TerrainFace<R>& right, R bed_jump, R ratio) {
  const R rise = bed_jump + (right[bed_offset] - left[bed_offset]);
  const R left_above_step = larger(left[depth] - larger(rise, 0), 0);
  const R right_above_step = larger(right[depth] - larger(-rise, 0), 0);
  // A drowned step is a slope that the cells are too coarse to show, so the face lies up to halfway down it.
  const R lowering = smaller(smaller(left_above_step, right_above_step), magnitude(rise) * 0.5F);
  const R left_depth = left_above_step + lowering;
  const R right_depth = right_above_step + lowering;

  const R left_wave = equation.wave_speed(left_depth);
  const R right_wave = equation.wave_speed(right_depth);
  const R leftward = larger(larger(left_wave - left[along], right_wave - right[along]), 0);
  const R rightward = larger(larger(left_wave + left[along], right_wave + right[along]), 0);
  const R scale = ratio * reciprocal(leftward + rightward);
  const R left_weight = rightward * scale;
  const R right_weight = leftward * scale;
  const R from_left = left_depth * (left[along] + leftward) * left_weight;
  const R from_right = right_depth * (right[along] - rightward) * right_weight;

  const R wanted = from_left + from_right;
  const auto goes_right = R(0) < wanted;
  const R volume =
      with_sign(smaller(magnitude(wanted), select(goes_right, left[allowance], right[allowance])), wanted);
  const R carried = fused(volume - wanted, select(goes_right, left[along], right[along]),
                          (from_left * left[along]) + (from_right * right[along]));
  const R pressure_jump = (right_depth - left_depth) * (right_depth + left_depth) * (equation.gravity * 0.5F);
  return {.volume = volume,
          .push_on_left = fused(right_weight, pressure_jump, carried),
          .push_on_right = fused(-left_weight, pressure_jump, carried),
          .shear = volume * select(goes_right, left[across], right[across]),
          .speed_limit = fused(larger(leftward, rightward), 2,
                               larger(magnitude(left[across]), magnitude(right[across])))};
}

}  // namespace shardwork::flow
