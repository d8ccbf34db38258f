// A flood's step: MUSCL-Hancock in both directions from one state, and then the source terms, the ledger and
// the peaks. A sweep in x and then one in y would make energy beside a bank that slants across the grid.
#pragma once

#include "flow/fluxes/hydrostatic.hpp"
#include "flow/fluxes/weir.hpp"
#include "flow/forcing/source_terms.hpp"
#include "flow/stepping/steppers.hpp"

namespace shardwork::flow {

/// With `HasFaces` it also takes weirs, and writes what crosses each face. That changes no other bit.
template <class R, bool HasFaces>
struct FloodStepper : CellTraffic<Flood<R>> {
  using T = typename R::Scalar;
  using Water = Vec<R, 3>;
  using Mask = typename R::Mask;

  /// What a cell gains along one axis: its conserved variables, and then these.
  static constexpr int gains = HasFaces ? 7 : 5;
  using Gain = Vec<R, gains>;
  static constexpr int speed_limit = 3;
  static constexpr int from_outside = 4;  ///< the depth that crossed the sides of the domain
  static constexpr int through_low_face = 5;
  static constexpr int through_high_face = 6;

  template <class Delay>
  struct Memory {
    typename Delay::template Of<R, 4> cell, jump, crosswise_jump, low_gain;
    typename Delay::template Of<R, 5> face;
    typename Delay::template Of<R, gains> crosswise_gain;
  };

  const FloodPlanes<T>& flood;
  FloodSourceTerms<R> source_terms;
  T half_of_rain = source_terms.rain_depth / 2;
  bool is_watched;

  SW_INLINE FloodStepper(const Step<T>& given, Box tile)
      : CellTraffic<Flood<R>>(given, tile),
        flood(given.flood),
        source_terms(given, tile),
        is_watched(HasFaces && overlap(tile, given.flood.faces.watched).size() > 0) {}

  template <class Visit>
  SW_INLINE void for_blocks(Box box, const Visit& visit) const {
    for (i64 row = box.rows.begin / wet_block; row * wet_block < box.rows.end; ++row) {
      for (i64 column = box.columns.begin / wet_block; column * wet_block < box.columns.end; ++column)
        visit(flood.was_ever_wet + (row * flood.wet_pitch) + column);
    }
  }

  /// Where no water has ever been, or can come from, both copies of the state hold the zeros that a step
  /// would write.
  SW_INLINE bool may_skip(Box tile) const {
    const Box seen{{tile.columns.begin - reach, tile.columns.end + reach},
                   {tile.rows.begin - reach, tile.rows.end + reach}};
    if (source_terms.brings_water() || overlap(seen, flood.own).size() < seen.size()) return false;
    bool is_dry = true;
    for_blocks(seen, [&](const u32* was_wet) { is_dry = is_dry && peek(was_wet) == 0; });
    return is_dry;
  }

  SW_INLINE void finish(Box tile, T rate) const {
    if (rate > 0) for_blocks(tile, [](u32* was_wet) { atomic_store(was_wet, 1); });
  }

  SW_INLINE Vec<R, 4> load(i64 at) const {
    const Water water = this->read(this->step.from, at);
    return {{water[depth], water[along], water[across], R::load(flood.bed + at)}};
  }

  /// The cell between `behind` and `ahead`, as one axis sees it.
  struct Axis {
    Column<R> cell;
    Column<R> behind;
    TerrainSlopes<R> slopes;
    Mask is_hemmed;
    R ratio;

    SW_INLINE Water water() const { return {{cell[depth], cell[along], cell[across]}}; }
  };

  template <class Line>
  SW_INLINE Axis look_along(Line& previous, const Column<R>& cell, const Column<R>& ahead, R ratio) const {
    const Column<R> behind = previous.jump(ahead);
    return {cell, behind, terrain_slopes(cell[depth], behind, ahead, R(this->equation.half_theta)),
            is_hemmed_in(cell[depth], behind, ahead), ratio};
  }

  /// What half a step along one axis takes from the primitive state.
  SW_INLINE Water half_step_loss(const Axis& axis) const {
    const Water& slopes = axis.slopes.water;
    const R u = axis.cell[along];
    return axis.ratio *
           Water{{fused(u, slopes[depth], axis.cell[depth] * slopes[along]),
                  fused(u, slopes[along], axis.slopes.surface * this->equation.gravity), u * slopes[across]}};
  }

  /// A sheet on a slope follows its friction and its rain so closely that they must act here too.
  SW_INLINE Water after_half_step(const Axis& x, const Axis& y, i64 at) const {
    const Water free = x.water() - (half_step_loss(x) + half_step_loss(y).turned());
    const R h = larger(free[depth], 0) + select(is_nodata(x.cell[bed_level]), R(0), R(half_of_rain));
    const R kept = source_terms.kept_share(at, h, free[along], free[across], 0.5F);
    return {{h, free[along] * kept, free[across] * kept}};
  }

  /// To the momentum on either side a weir is a bank, and the water takes its own across.
  SW_INLINE void cross_weirs(const TerrainFace<R>& left, const TerrainFace<R>& right, const Axis& axis,
                             const T* weirs, TerrainFlux<R>& flux) const {
    const R coefficient = R::load_unaligned(weirs + this->step.plane);
    const auto is_weir = R(0) < coefficient;
    if (!any(is_weir)) return;
    const R left_bed = left[bed_offset] - axis.behind[bed_level];
    const R crest = larger(R::load_unaligned(weirs), larger(left_bed, right[bed_offset]));
    const WeirSides<R> sides{left[depth] + (left_bed - crest), right[depth] + (right[bed_offset] - crest),
                             fused(left[depth], left[along], right[depth] * right[along]) * 0.5F};
    const R wanted = axis.ratio * weir_discharge(sides, coefficient, R(this->equation.gravity), axis.ratio);
    const auto goes_right = R(0) < wanted;
    const TerrainFace<R> source = select(goes_right, left, right);
    const R volume = with_sign(smaller(magnitude(wanted), source[allowance]), wanted);
    flux.volume = select(is_weir, volume, flux.volume);
    flux.push_on_left = select(is_weir, volume * source[along], flux.push_on_left);
    flux.push_on_right = select(is_weir, volume * source[along], flux.push_on_right);
    flux.shear = select(is_weir, volume * source[across], flux.shear);
  }

  /// For the cell before the axis's own. The masks say whether its faces are sides of the domain, and
  /// `weirs_at` where the planes of weirs have the face between the two.
  template <class Line>
  SW_INLINE Gain gain(Line& previous, const Axis& axis, const Faces<TerrainFace<R>>& faces, R middle_depth,
                      Mask starts_domain, Mask ends_domain, i64 weirs_at) const {
    const TerrainFace<R> left = previous.face(faces.high);
    TerrainFlux<R> flux =
        hydrostatic_flux(this->equation, left, faces.low, axis.behind[bed_level], axis.ratio);
    if constexpr (HasFaces) {
      if (flood.faces.weirs != nullptr)
        cross_weirs(left, faces.low, axis, flood.faces.weirs + weirs_at, flux);
    }
    // Banks on both sides stop the water, which no flux between cells would do.
    const R impulse = select(axis.is_hemmed, axis.cell[depth] * axis.cell[along],
                             axis.ratio * (2 * this->equation.gravity) * middle_depth * axis.slopes.surface);
    const auto low =
        previous.low_gain({{flux.volume, flux.push_on_right - impulse, flux.shear, flux.speed_limit}});
    Gain gained{{low[depth] - flux.volume, low[along] - flux.push_on_left, low[across] - flux.shear,
                 larger(low[speed_limit], flux.speed_limit),
                 select(starts_domain, low[depth], R(0)) - select(ends_domain, flux.volume, R(0))}};
    if constexpr (HasFaces) {
      gained[through_low_face] = low[depth];
      gained[through_high_face] = flux.volume;
    }
    return gained;
  }

  template <class Along, class Up>
  SW_INLINE void advance(Along& west, Up& south, const Vec<R, 4>& stored, const Spot<R>& spot) {
    if (spot.is_due) flood.peaks.prefetch_at(spot.at);
    const Water water = this->equation.primitive({{stored[depth], stored[along], stored[across]}});
    const Column<R> newest{{water[depth], water[along], water[across], stored[bed_level]}};
    const Column<R> east = south.cell(newest);
    const Column<R> cell = west.cell(east);
    const Axis x = look_along(west, cell, east - cell, this->x_ratio);
    const Axis y =
        look_along(south, cell.turned(), west.crosswise_jump(newest - east).turned(), this->y_ratio);

    const i64 at = spot.at + this->step.pitch + 1;
    const Water middle = after_half_step(x, y, at);
    const R wave_speed = this->equation.wave_speed(middle[depth]);
    auto x_faces = terrain_faces(middle, x.slopes, wave_speed, x.ratio);
    auto y_faces = terrain_faces(middle.turned(), y.slopes, wave_speed, y.ratio);
    share_out(cell[depth], x_faces, y_faces);

    const Box& domain = flood.domain;
    const auto is_column = [&](i64 column) { return spot.lies_in({column, column + 1}); };
    const auto is_row = [&](i64 row) { return R(0) < R(spot.row == row ? 1 : 0); };
    const Gain x_gain =
        south.crosswise_gain(gain(west, x, x_faces, middle[depth], is_column(domain.columns.begin),
                                  is_column(domain.columns.end - 1), at));
    const Gain y_gain = west.crosswise_gain(gain(south, y, y_faces, middle[depth], is_row(domain.rows.begin),
                                                 is_row(domain.rows.end - 1), at + (2 * this->step.plane)));
    if (spot.is_due) update(spot, x_gain, y_gain.turned());
  }

  SW_INLINE void update(const Spot<R>& spot, const Gain& x_gain, const Gain& y_gain) {
    const Vec<R, 4> before = load(spot.at);
    const Gain gained = x_gain + y_gain;
    const R h = larger(before[depth] + gained[depth], 0);
    const R inverse = reciprocal(larger(h, dry_depth));
    FloodCell<R> cell{.h = h,
                      .u = (before[along] + gained[along]) * inverse,
                      .v = (before[across] + gained[across]) * inverse,
                      .bed = before[bed_level],
                      .poured = 0,
                      .exchange = gained[from_outside]};
    source_terms.apply(cell, spot);

    // What is left of a drained cell is rounding, and its speed must not be believed.
    const R limit = larger(x_gain[speed_limit], y_gain[speed_limit]);
    const auto discharge = [&](R speed) {
      // Adding 0 turns -0 into the 0 of a tile that is skipped.
      return fused(cell.h, with_sign(smaller(magnitude(speed), limit), speed), 0);
    };
    const Water conserved{{cell.h + cell.poured, discharge(cell.u), discharge(cell.v)}};
    this->end_step(spot, conserved);
    flood.peaks.update(spot.at, spot.is_own, this->equation.primitive(conserved), this->step.clock->time);
    count_exchange(select(spot.is_own, cell.exchange, R(0)));
    if constexpr (HasFaces) {
      if (is_watched) write_faces(spot, x_gain, y_gain);
    }
  }

  SW_INLINE void write_faces(const Spot<R>& spot, const Gain& x_gain, const Gain& y_gain) const {
    const auto write = [&](Face face, R crossed) {
      crossed.store(flood.faces.crossed + (face * this->step.plane) + spot.at, spot.is_own);
    };
    write(west_face, x_gain[through_low_face]);
    write(east_face, x_gain[through_high_face]);
    write(south_face, y_gain[through_low_face]);
    write(north_face, y_gain[through_high_face]);
  }

  SW_INLINE void count_exchange(R depths) const {
    if (!any(R(0) < magnitude(depths))) return;
    for (int lane = 0; lane < R::width; ++lane) {
      const double units = std::fabs(static_cast<double>(depths[lane])) * tally_units_per_depth;
      if (units > 0 && units < 0x1p62)
        atomic_add(depths[lane] > 0 ? &this->step.tally->entered : &this->step.tally->left,
                   static_cast<i64>(std::rint(units)));
    }
  }
};

}  // namespace shardwork::flow
