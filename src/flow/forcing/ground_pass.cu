// What a flood may do to every cell after its step: gridded rain, losses to the ground, and the peak of
// depth x speed. It is a pass of its own, so that a flood without these pays nothing for them.
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

struct RainReader {
  Series frames;
  const float* rates = nullptr;
  i64 counts[2] = {};
  double firsts[2] = {};  // the centre of local cell 0, in cells of rain
  double steps[2] = {};

  explicit RainReader(const Subdomain& subdomain)
      : frames(subdomain.forcing.rain_frames), rates(subdomain.forcing.rain_rates.data()) {
    const Settings& settings = subdomain.settings;
    const RainGrid& grid = settings.rain_grid;
    for (int axis = 0; axis < 2; ++axis) {
      counts[axis] = grid.cells[axis];
      steps[axis] = settings.cell_size[axis] / grid.cell_size[axis];
      firsts[axis] = ((settings.origin[axis] - grid.origin[axis]) / grid.cell_size[axis]) + (steps[axis] / 2);
    }
  }

  /// For a cell of the whole grid. A step lies within one frame.
  SW_HD double rate_at(i64 column, i64 row, const Clock& clock) const {
    const i64 frame = lower_bound(frames.times, {0, frames.size}, clock.time) - 1;
    if (frame < 0) return 0;
    const auto place = [&](int axis, i64 cell) {
      return greater<i64>(0,
                          lesser(static_cast<i64>(firsts[axis] + (steps[axis] * static_cast<double>(cell))),
                                 counts[axis] - 1));
    };
    return rates[(((frame * counts[1]) + place(1, row)) * counts[0]) + place(0, column)];
  }
};

/// What a soil that has `taken` so much could take in this step. The midpoint rule makes Green and Ampt's law
/// a quadratic, which is right from a dry start too.
SW_HD double capacity_of(const Soil& soil, double taken, double available, double dt) {
  const double initial = greater(soil.initial_loss - taken, 0.0);
  if (initial >= available) return initial;
  const double steady = soil.rate * dt * (1 - (initial / available));
  if (soil.suction == 0 || steady == 0) return initial + steady;
  const double soaked = greater(taken - soil.initial_loss, 0.0);
  const double lag = soaked - (steady / 2);
  const double pull = 2 * steady * (soaked + soil.suction);
  return initial + (pull / (lag + sqrt((lag * lag) + pull)));
}

template <class T>
struct PassOverGround {
  CellKeeper<T> keeper;
  Ground<T> ground;
  SubgridPlanes<T> subgrid;
  RainReader grid;
  i64 first_column;
  i64 first_row;
  const WaterSource* rain;
  const Soil* soils;
  const T* soil_numbers;
  T* infiltrated;
  T* max_depth_speed;

  /// Calls visit(place, capacity) for the pixels that water reaches: all while it rains.
  template <class Visit>
  SW_HD void for_soaking(i64 at, T h, bool is_raining, const Visit& visit) const {
    const bool is_all_wet = is_raining || !keeper.has_subgrid;
    const Surface<T> surface = is_all_wet ? Surface<T>{} : subgrid.surface_at(at);
    ground.for_land(at, is_all_wet ? 0 : subgrid[Work::base][at], surface, [&](i64 place, T height) {
      if (!is_all_wet && height > surface.level) return;
      const Soil& soil = soils[soil_numbers == nullptr ? 0 : static_cast<i64>(soil_numbers[place])];
      visit(place, capacity_of(soil, infiltrated[place], h, keeper.clock->dt));
    });
  }

  /// A loss of a few of the depth's last bits would be rounded the same way in every step. So it is rounded
  /// up or down by a sequence that spreads evenly, which makes it right on average.
  SW_HD double dither(T h) const {
    constexpr u64 golden_ratio = 0x9e3779b97f4a7c15;
    const u64 turn = static_cast<u64>(keeper.clock->step) * golden_ratio;
    const double last_bit = static_cast<double>(h) - std::nextafter(h, T{0});
    return last_bit * ((static_cast<double>(turn >> 40) * 0x1p-24) - 0.5);
  }

  /// Returns the depth that is left.
  SW_HD T soak(i64 at, T h, bool is_raining) const {
    double capacity = 0;
    for_soaking(at, h, is_raining, [&](i64 /*place*/, double own) { capacity += own; });
    capacity /= ground.pixels();
    const auto rest = static_cast<T>(greater(h - capacity + dither(h), 0.0));
    if (capacity == 0 || rest >= h) return h;
    const double share = (static_cast<double>(h) - rest) / capacity;
    for_soaking(at, h, is_raining,
                [&](i64 place, double own) { infiltrated[place] += static_cast<T>(own * share); });
    return rest;
  }

  SW_HD Tally operator()(i64 column, i64 row) const {
    const i64 at = (row * ground.pitch) + column;
    const Clock& clock = *keeper.clock;
    const T before = keeper.state(column, row, depth);
    const T land = keeper.has_subgrid ? subgrid[Work::land][at] : Ground<T>::is_land(ground.beds[at]) ? 1 : 0;
    const double fallen = land * grid.rate_at(first_column + column, first_row + row, clock) * clock.dt;
    const T wetted = before + static_cast<T>(fallen);
    const T h = soils != nullptr && wetted > 0 ? soak(at, wetted, fallen + rain->step_depth > 0) : wetted;
    Tally tally{.rate_bits = 0,
                .entered = tally_units(fallen),
                .left = 0,
                .rain = tally_units(fallen),
                .lost = tally_units(static_cast<double>(wetted) - h)};
    if (h != before) {
      keeper.set_depth(column, row, h);
      tally.rate_bits = keeper.record(column, row);
    }
    if (max_depth_speed != nullptr && !keeper.has_subgrid && h > keeper.peaks.arrival_depth) {
      const auto water = keeper.equation.primitive(keeper.state.template state<3>(column, row));
      if (const T product = h * keeper.peaks.speed_of(water)[0]; product > max_depth_speed[at])
        max_depth_speed[at] = product;
    }
    return tally;
  }
};

}  // namespace

void pass_over_ground(const Subdomain& subdomain, int copy) {
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    tally_cells(subdomain, subdomain.local(), subdomain.clock.data(),
                PassOverGround<T>{{subdomain, copy},
                                  Ground<T>(subdomain),
                                  SubgridPlanes<T>(subdomain),
                                  RainReader(subdomain),
                                  subdomain.box.columns.begin,
                                  subdomain.box.rows.begin,
                                  subdomain.forcing.sources.data(),
                                  subdomain.forcing.soils.data(),
                                  subdomain.field<T>(fields::soil),
                                  subdomain.field<T>(fields::infiltrated),
                                  subdomain.field<T>(fields::max_depth_speed)});
  });
}

}  // namespace shardwork::flow
