// One sweep of shallow water over terrain: MUSCL-Hancock with the hydrostatic reconstruction of Audusse and
// others (2004), a limit on what a cell can give away, and implicit Manning friction. Only differences of the
// bed are used, so a film of rain keeps its precision at any altitude.
#pragma once

#include "flow/fluxes/central_upwind.hpp"
#include "flow/numerics/reconstructions.hpp"
#include "flow/step.hpp"

namespace shardwork::flow {

/// Thinner water stays where it is.
inline constexpr float dry_depth = 1e-6F;

template <class R>
struct FloodSweep {
  using T = typename R::Scalar;
  using Mask = typename R::Mask;
  using Water = Vec<R, 3>;

  /// `exchange` is the depth that came from outside the domain, less what went there.
  enum Field : u8 { depth, along, across, bed, roughness, exchange, cell_size };
  using Cell = Vec<R, cell_size>;
  /// After depth and velocities: the face's bed above the cell's.
  static constexpr int bed_offset = 3;
  using Face = Vec<R, 4>;
  /// The push on either side leaves out the water's pressure there, which the slope of the surface stands
  /// for.
  enum Part : u8 { volume, push_on_left, shear, push_on_right, fastest, flux_size };
  using Flux = Vec<R, flux_size>;

  template <class Delay>
  struct Memory {
    typename Delay::template Of<R, cell_size> once, twice, thrice;
    typename Delay::template Of<R, 4> face;
    typename Delay::template Of<R, flux_size> flux, limited_flux;
    typename Delay::template Of<R, 2> forces_once, forces_twice;
    typename Delay::template Of<R, 1> share;
  };

  ShallowWater<R> equation;
  R ratio;
  R dt;

  SW_INLINE static Mask is_nodata(R elevation) { return R(no_bed) <= magnitude(elevation); }
  SW_INLINE static Mask is_wet(R h) { return R(dry_depth) < h; }

  /// Solves u (1 + time g n^2 (|u| + excess) / h^(4/3)) = free. `excess` is what the flow across adds to the
  /// speed.
  SW_INLINE static R slowed(R free, R h, R excess, R roughness_by_time) {
    const R inverse_root = inverse_cube_root(larger(h, dry_depth));
    const R squared = inverse_root * inverse_root;
    const R drag = roughness_by_time * squared * squared;
    const R linear = fused(drag, excess, 1);
    return select(is_wet(h),
                  free * 2 * reciprocal(linear + root(fused(drag * 4, magnitude(free), linear * linear))),
                  R(0));
  }

  struct Shape {
    Faces<Face> faces;
    Vec<R, 2> forces;  ///< the weight that the surface's slope acts on, times that slope; and `excess`
  };

  SW_INLINE Shape reconstruct(const Cell& before, const Cell& cell, const Cell& after) const {
    const R theta = equation.half_theta;
    // Towards an outlet the water is as it is here, and the bed goes on as it came.
    const Mask ends_before = is_nodata(before[bed]);
    const Mask ends_after = is_nodata(after[bed]);
    const Mask is_flat =
        (ends_before & ends_after) | is_nodata(cell[bed]) | (R(no_bed) <= larger(before[bed], after[bed]));
    const R rise_behind = cell[bed] - before[bed];
    const R rise_ahead = after[bed] - cell[bed];
    Cell behind = select(ends_before, Cell{}, cell - before);
    Cell ahead = select(ends_after, Cell{}, after - cell);
    behind[bed] = select(ends_before, rise_ahead, rise_behind);
    ahead[bed] = select(ends_after, rise_behind, rise_ahead);
    const auto slope_of = [&](R one, R other, R half_theta) {
      return select(is_flat, R(0), half_slope(one, other, half_theta));
    };
    const Water slopes = Water::of([&](int i) { return slope_of(behind[i], ahead[i], theta); });
    R surface = slope_of(behind[depth] + behind[bed], ahead[depth] + ahead[bed], theta);
    // Under a thin sheet the bed that this slope implies could stand up at a face, and dam the sheet.
    const R following = slope_of(behind[bed], ahead[bed], 0.5F) + slopes[depth];
    surface =
        select(cell[depth] < magnitude(behind[bed]) + magnitude(ahead[bed]),
               along_both(smaller(magnitude(surface), magnitude(following)), surface, following), surface);

    const R u = cell[along];
    const R excess = root(fused(u, u, cell[across] * cell[across])) - magnitude(u);
    const R h = larger(fused(-ratio, fused(u, slopes[depth], cell[depth] * slopes[along]), cell[depth]), 0);
    const R free = fused(-ratio, fused(u, slopes[along], surface * equation.gravity), u);
    const R middle_u = slowed(free, cell[depth], excess, cell[roughness] * dt * 0.5F);
    const R middle_v = fused(-ratio * u, slopes[across], cell[across]);
    const auto face = [&](R side) {
      return Face{{larger(fused(side, slopes[depth], h), 0), fused(side, slopes[along], middle_u),
                   fused(side, slopes[across], middle_v), side * (surface - slopes[depth])}};
    };
    return {{face(-1), face(1)}, {{h * equation.gravity * 2 * surface, excess}}};
  }

  SW_INLINE Flux flux_between(const Face& from_left, R left_bed, const Face& from_right, R right_bed) const {
    const R rise = select(is_nodata(left_bed) | is_nodata(right_bed), R(0),
                          (right_bed - left_bed) + (from_right[bed_offset] - from_left[bed_offset]));
    const auto above = [](const Face& face, R step) {
      return Water{{larger(face[depth] - larger(step, 0), 0), face[along], face[across]}};
    };
    const auto mirrored = [](const Water& water) {
      return Water{{water[depth], -water[along], water[across]}};
    };
    const Water own_left = above(from_left, rise);
    const Water right = select(R(no_bed) <= right_bed, mirrored(own_left), above(from_right, -rise));
    const Water left = select(R(no_bed) <= left_bed, mirrored(right), own_left);
    const Fan<R> fan = CentralUpwind::fan(equation, left, right);
    const Water flux = flux_through_fan(equation, left, right, fan);
    return {{flux[0], flux[1] - equation.pressure(left[depth]), flux[2],
             flux[1] - equation.pressure(right[depth]),
             fused(larger(fan.leftward, fan.rightward), 2,
                   larger(magnitude(left[across]), magnitude(right[across])))}};
  }

  /// Gives the cell three behind `newest`. The masks say whether that cell's faces are edges of the domain.
  template <class Line>
  SW_INLINE Cell operator()(Line& previous, const Cell& newest, Mask starts_domain, Mask ends_domain) const {
    const Cell one_behind = previous.once(newest);
    const Cell two_behind = previous.twice(one_behind);
    const Shape shape = reconstruct(two_behind, one_behind, newest);
    const Flux ahead =
        flux_between(previous.face(shape.faces.high), two_behind[bed], shape.faces.low, one_behind[bed]);

    // A cell gives no more than it holds.
    Flux high = previous.flux(ahead);
    const R outflow = ratio * (larger(ahead[volume], 0) + larger(-high[volume], 0));
    const R share = select(two_behind[depth] < outflow, two_behind[depth] * reciprocal(outflow), R(1));
    const R upwind_share =
        select(R(0) < high[volume], previous.share({{share}})[0], select(high[volume] < 0, share, R(1)));
    for (int part = 0; part < fastest; ++part) high[part] = high[part] * upwind_share;
    const Flux low = previous.limited_flux(high);

    Cell cell = previous.thrice(two_behind);
    const Vec<R, 2> forces = previous.forces_twice(previous.forces_once(shape.forces));
    const R h = larger(fused(ratio, low[volume] - high[volume], cell[depth]), 0);
    const R push = (low[push_on_right] - high[push_on_left]) - forces[0];
    // What is left of a drained cell is rounding, and its speed must not be believed.
    const R limit = fused(ratio * magnitude(forces[0]), reciprocal(larger(cell[depth], dry_depth)),
                          larger(low[fastest], high[fastest]));
    const R inverse = reciprocal(larger(h, dry_depth));
    const auto velocity = [&](R before, R gain) {
      const R speed = fused(ratio, gain, cell[depth] * before) * inverse;
      return with_sign(smaller(magnitude(speed), limit), speed);
    };
    const R u = slowed(velocity(cell[along], push), h, forces[1], cell[roughness] * dt);
    const R v = select(is_wet(h), velocity(cell[across], low[shear] - high[shear]), R(0));

    const Mask is_land = !is_nodata(cell[bed]);
    const R crossed = select(starts_domain, low[volume], R(0)) - select(ends_domain, high[volume], R(0));
    cell[exchange] = cell[exchange] + fused(ratio, crossed, select(is_land, R(0), -h));
    cell[depth] = select(is_land, h, R(0));
    cell[along] = select(is_land, u, R(0));
    cell[across] = select(is_land, v, R(0));
    return cell;
  }
};

}  // namespace shardwork::flow
