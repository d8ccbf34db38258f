// A flood's step: two sweeps, then rain and inflow, the ledger, and the records of each cell.
#pragma once

#include "flow/numerics/flood_sweep.hpp"
#include "flow/numerics/steppers.hpp"

namespace shardwork::flow {

/// As crossing_rate, but 0 where there is no water at all. Under Manning's law a change of depth travels at
/// 5/3 of the flow's speed, which on a steep slope outruns the waves.
template <class R>
SW_INLINE R flood_crossing_rate(const ShallowWater<R>& equation, const Vec<R, 3>& conserved) {
  const auto water = equation.primitive(conserved);
  const R drift =
      larger(magnitude(water[1]) * equation.inverse_dx, magnitude(water[2]) * equation.inverse_dy) * 1.6875F;
  const R rate = crossing_rate(equation, conserved);
  return select(magnitude(conserved[0]) <= 0, R(0), select(rate < drift, drift, rate));
}

template <class R, bool YFirst>
struct FloodStepper : CellTraffic<ShallowWater<R>> {
  using T = typename R::Scalar;
  using Sweep = FloodSweep<R>;
  using Cell = typename Sweep::Cell;
  static constexpr int radius = 3;

  template <class Delay>
  using Memory = typename Sweep::template Memory<Delay>;

  const FloodPlanes<T>& flood;
  T dt;
  T rain;

  SW_INLINE explicit FloodStepper(const Step<T>& given)
      : CellTraffic<ShallowWater<R>>(given),
        flood(given.flood),
        dt(static_cast<T>(given.clock->dt)),
        rain(static_cast<T>(given.clock->rain)) {}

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
    const Box reach{{tile.columns.begin - radius, tile.columns.end + radius},
                    {tile.rows.begin - radius, tile.rows.end + radius}};
    if (rain > 0 || overlap(reach, flood.own).size() < reach.size()) return false;
    bool is_dry = true;
    for (int inflow = 0; inflow < flood.inflow_count; ++inflow)
      is_dry = is_dry && overlap(flood.inflows[inflow], tile).size() == 0;
    for_blocks(reach, [&](const u32* was_wet) { is_dry = is_dry && peek(was_wet) == 0; });
    return is_dry;
  }

  SW_INLINE void finish(Box tile, T rate) const {
    if (rate > 0) for_blocks(tile, [](u32* was_wet) { atomic_store(was_wet, 1); });
  }

  SW_INLINE Vec<R, 5> load(i64 at) const {
    const auto plane = [&](const T* values) { return R::load_unaligned(values + at); };
    const T* from = this->step.from;
    return {{plane(from), plane(from + this->step.plane), plane(from + (2 * this->step.plane)),
             plane(flood.bed), flood.manning != nullptr ? plane(flood.manning) : R(flood.uniform_manning)}};
  }

  template <class Along, class Up>
  SW_INLINE void advance(Along& along, Up& up, const Vec<R, 5>& stored, const Spot<R>& spot) {
    if (spot.is_due) {
      prefetch(flood.max_depth + spot.at);
      prefetch(flood.max_speed + spot.at);
    }
    const auto water = this->equation.primitive({{stored[0], stored[1], stored[2]}});
    Cell cell{{water[0], water[1], water[2], stored[3], stored[4] * stored[4] * this->equation.gravity, 0}};
    const Box domain = flood.domain;
    const auto sweep_x = [&] {
      cell = Sweep{this->equation, this->x_ratio, dt}(
          along, cell, spot.lies_in({domain.columns.begin, domain.columns.begin + 1}),
          spot.lies_in({domain.columns.end - 1, domain.columns.end}));
    };
    const auto is_row = [&](i64 row) { return R(0) < R(spot.row == row ? 1 : 0); };
    if constexpr (!YFirst) sweep_x();
    cell = Sweep{this->equation, this->y_ratio, dt}(up, cell.turned(), is_row(domain.rows.begin),
                                                    is_row(domain.rows.end - 1))
               .turned();
    if (!spot.is_due) return;
    if constexpr (YFirst) sweep_x();

    const R h = cell[Sweep::depth];
    const R added = select(Sweep::is_nodata(cell[Sweep::bed]), R(0), depth_added(spot));
    // Adding 0 turns -0 into the 0 of a tile that is skipped.
    const Vec<R, 3> conserved{{h + added, fused(h, cell[Sweep::along], 0), fused(h, cell[Sweep::across], 0)}};
    this->write(spot, conserved);
    this->fastest = select(spot.is_own, larger(flood_crossing_rate(this->equation, conserved), this->fastest),
                           this->fastest);
    count_exchange(select(spot.is_own, cell[Sweep::exchange], R(0)));
    record(spot, conserved);
  }

  SW_INLINE R depth_added(const Spot<R>& spot) const {
    R added = rain;
    for (int inflow = 0; inflow < flood.inflow_count; ++inflow) {
      if (!flood.inflows[inflow].rows.contains(spot.row)) continue;
      added = added + select(spot.lies_in(flood.inflows[inflow].columns),
                             R(static_cast<T>(this->step.clock->inflows[inflow])), R(0));
    }
    return added;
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

  SW_INLINE void record(const Spot<R>& spot, const Vec<R, 3>& conserved) const {
    const R h = conserved[0];
    const R deepest = R::load(flood.max_depth + spot.at);
    const R speed = recorded_speed(this->equation, conserved, flood.arrival_depth);
    const auto is_faster = spot.is_own & (R::load(flood.max_speed + spot.at) < speed);
    const auto is_deeper = spot.is_own & (deepest < h);
    const auto has_arrived = is_deeper & (deepest <= flood.arrival_depth) & (R(flood.arrival_depth) < h);
    if (any(is_faster)) speed.store(flood.max_speed + spot.at, is_faster);
    if (any(is_deeper)) h.store(flood.max_depth + spot.at, is_deeper);
    if (any(has_arrived))
      R(static_cast<T>(this->step.clock->time)).store(flood.arrival_time + spot.at, has_arrived);
  }

  /// The speed of a film is noise, and does no harm.
  SW_INLINE static R recorded_speed(const ShallowWater<R>& equation, const Vec<R, 3>& conserved,
                                    T least_depth) {
    const auto water = equation.primitive(conserved);
    const R squared = fused(water[1], water[1], water[2] * water[2]);
    return select((R(least_depth) < water[0]) & (R(0) < squared), root(squared), R(0));
  }
};

}  // namespace shardwork::flow
