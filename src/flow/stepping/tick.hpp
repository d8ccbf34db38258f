// The length of each step, and the forcing during it.
#pragma once

#include "flow/grid/cells.hpp"

namespace shardwork::flow {

// Cell speeds understate a fresh jump, so the first steps are short.
inline constexpr i64 careful_steps = 5;
inline constexpr double longest_dry_step = 0x1p20;

struct Tick {
  Clock* clock;
  Tally* own;
  const Tally* tallies;
  int shards;
  double until;
  i64 last_step;
  double courant;
  double dx;
  double dy;
  double gravity;
  double speed_unit;
  double least_rate;
  WaterSource* sources;
  i64 source_count;
  i64 poured_count;  // of the sources, which may overlap
  LevelSide sides[4];
  const LevelSide* held_levels;
  i64 held_count;

  template <class Visit>
  SW_HD void for_levels(const Visit& visit) const {
    for (const LevelSide& side : sides) visit(side);
    for (i64 held = 0; held < held_count; ++held) visit(held_levels[held]);
  }

  SW_HD void take_in_tallies() const {
    Tally all{};
    for (int shard = 0; shard < shards; ++shard) all.merge(tallies[shard]);
    clock->rate = bits_as<double>(all.rate_bits);
    clock->entered += static_cast<double>(all.entered) / tally_units_per_depth;
    clock->left += static_cast<double>(all.left) / tally_units_per_depth;
    clock->rain += static_cast<double>(all.rain) / tally_units_per_depth;
    clock->lost += static_cast<double>(all.lost) / tally_units_per_depth;
  }

  /// Whether waves in the water that such a step brings would break the Courant number. Dry land has no other
  /// limit.
  SW_HD bool brings_too_much(double time, double dt) const {
    double deepest = 0;
    for (i64 source = 0; source < source_count; ++source) {
      const double depth = sources[source].depth_during(time, dt);
      deepest = source < poured_count ? deepest + depth : greater(deepest, depth);
    }
    for_levels([&](const LevelSide& side) {
      if (side.level.size > 0)
        deepest = greater(deepest, greater(side.level.at(time), side.level.at(time + dt)) - side.lowest_bed);
    });
    constexpr double leeway =
        1.0625;  // or a sea that stands at its side's level could never take a whole step
    return deepest > 0 && sqrt(gravity * deepest) * dt * ((1 / dx) + (1 / dy)) > courant * leeway;
  }

  /// A step ends where a series bends, so that the series is a line within it and its integral exact.
  SW_HD double latest_end(double time) const {
    double end = until;
    for (i64 source = 0; source < source_count; ++source)
      end = lesser(end, sources[source].series.next_bend(time));
    for_levels([&](const LevelSide& side) { end = lesser(end, side.level.next_bend(time)); });
    return end;
  }

  SW_HD void set_forcing(double time, double dt) const {
    for (WaterSource* source = sources; source < sources + source_count; ++source) {
      source->step_depth = source->depth_during(time, dt);
      clock->entered += source->step_depth * source->land_cells;
    }
    if (source_count > 0) clock->rain += sources->step_depth * sources->land_cells;
    for (int side = 0; side < 4; ++side) clock->levels[side] = sides[side].level.mean_during(time, dt);
  }

  SW_HD void operator()(i64 /*only*/) const {
    if (clock->is_stepping) take_in_tallies();
    *own = {};
    const double time = clock->time;
    clock->is_stepping =
        clock->rate < INFINITY && !clock->has_stalled && time < until && clock->step < last_step;
    if (!clock->is_stepping) return;

    const double rate = greater(clock->rate, least_rate);
    const double end = latest_end(time);
    double dt = rate > 0 ? courant / rate : longest_dry_step;
    while (dt > 0 && brings_too_much(time, lesser(dt, end - time))) dt = lesser(dt, end - time) * 0.75;
    if (clock->step - clock->given_at < careful_steps) dt /= 5;
    if (time + dt == time) {
      clock->has_stalled = true;
      clock->is_stepping = false;
      return;
    }
    const bool is_cut = time + dt >= end;
    if (is_cut) dt = end - time;
    clock->time = is_cut ? end : time + dt;
    clock->dt = dt;
    clock->x_ratio = dt / dx * speed_unit;
    clock->y_ratio = dt / dy * speed_unit;
    ++clock->step;
    set_forcing(time, dt);
  }
};

/// Ends the step that is under way, and begins another unless that would pass one of these.
Tick next_tick(const Subdomain& subdomain, double until, i64 last_step);

}  // namespace shardwork::flow
