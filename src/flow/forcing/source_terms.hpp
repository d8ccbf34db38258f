// What changes a flood's cell besides the fluxes through its faces. A term is built once for a tile, says
// whether it may bring water there, and is then applied to each cell. A new one joins FloodSourceTerms.
#pragma once

#include "flow/equations/flood.hpp"
#include "flow/stepping/march.hpp"

namespace shardwork::flow {

/// A cell that has been through its fluxes.
template <class R>
struct FloodCell {
  R h;
  R u;
  R v;
  R bed;
  R poured;    ///< depth that arrives at rest, and that the clock has booked
  R exchange;  ///< depth that came from outside the domain, less what went there
};

/// Manning's law, taken implicitly, so that steady flow has Manning's speed at any step length.
template <class R>
struct Friction {
  using T = typename R::Scalar;
  const FloodPlanes<T>& flood;
  T gravity_by_dt;

  SW_INLINE Friction(const Step<T>& step, Box /*tile*/)
      : flood(step.flood), gravity_by_dt(step.physics.gravity * static_cast<T>(step.clock->dt)) {}
  SW_INLINE bool brings_water() const { return false; }

  /// The share s of its velocity that water keeps, where s (1 + t g n^2 s |u| / h^(4/3)) = 1. The time t is
  /// `share_of_step` of a step.
  SW_INLINE R kept_share(i64 at, R h, R u, R v, T share_of_step) const {
    const R manning =
        flood.manning != nullptr ? R::load_unaligned(flood.manning + at) : R(flood.uniform_manning);
    const R inverse_root = inverse_cube_root(larger(h, dry_depth));
    const R roughness = manning * inverse_root * inverse_root;
    const R drag = roughness * roughness * (gravity_by_dt * share_of_step) * root((u * u) + (v * v));
    return select(is_wet(h), reciprocal(root(drag + 0.25F) + 0.5F), R(0));
  }

  SW_INLINE void apply(FloodCell<R>& cell, const Spot<R>& spot) const {
    const R kept = kept_share(spot.at, cell.h, cell.u, cell.v, 1);
    cell.u = cell.u * kept;
    cell.v = cell.v * kept;
  }
};

template <class R>
struct Rain {
  using T = typename R::Scalar;
  T rain_depth;

  SW_INLINE Rain(const Step<T>& step, Box /*tile*/)
      : rain_depth(static_cast<T>(step.flood.rain->step_depth)) {}
  SW_INLINE bool brings_water() const { return rain_depth > 0; }
  SW_INLINE void apply(FloodCell<R>& cell, const Spot<R>& /*spot*/) const {
    cell.poured = cell.poured + rain_depth;
  }
};

template <class R>
struct Inflows {
  using T = typename R::Scalar;
  const WaterSource* inflows;
  int count = 0;  ///< those after it miss the tile

  SW_INLINE Inflows(const Step<T>& step, Box tile) : inflows(step.flood.inflows) {
    for (int inflow = 0; inflow < step.flood.inflow_count; ++inflow) {
      if (overlap(inflows[inflow].cells, tile).size() > 0) count = inflow + 1;
    }
  }
  SW_INLINE bool brings_water() const { return count > 0; }

  SW_INLINE void apply(FloodCell<R>& cell, const Spot<R>& spot) const {
    for (const WaterSource* inflow = inflows; inflow < inflows + count; ++inflow) {
      if (!inflow->cells.rows.contains(spot.row)) continue;
      const R added = static_cast<T>(inflow->step_depth);
      cell.poured = cell.poured + select(spot.lies_in(inflow->cells.columns), added, R(0));
    }
  }
};

/// NODATA cells swallow what flows in, and nothing is poured on them.
template <class R>
struct Outlets {
  SW_INLINE Outlets(const Step<typename R::Scalar>& /*step*/, Box /*tile*/) {}
  SW_INLINE bool brings_water() const { return false; }

  SW_INLINE void apply(FloodCell<R>& cell, const Spot<R>& /*spot*/) const {
    const auto swallows = is_nodata(cell.bed);
    cell.exchange = cell.exchange - select(swallows, cell.h, R(0));
    cell.h = select(swallows, R(0), cell.h);
    cell.poured = select(swallows, R(0), cell.poured);
  }
};

/// Applies its terms in order.
template <class R, template <class> class... Terms>
struct SourceTerms : Terms<R>... {
  SW_INLINE SourceTerms(const Step<typename R::Scalar>& step, Box tile) : Terms<R>(step, tile)... {}
  SW_INLINE bool brings_water() const { return (Terms<R>::brings_water() || ...); }
  SW_INLINE void apply(FloodCell<R>& cell, const Spot<R>& spot) const { (Terms<R>::apply(cell, spot), ...); }
};

template <class R>
using FloodSourceTerms = SourceTerms<R, Friction, Rain, Inflows, Outlets>;

}  // namespace shardwork::flow
