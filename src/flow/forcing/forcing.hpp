// What drives a flow from outside: its sides, and the water that is poured on it.
#pragma once

#include "device/buffer.hpp"
#include "flow/forcing/series.hpp"
#include "flow/grid/box.hpp"

namespace shardwork::flow {

/// Water that is spread evenly over the land in a box: the rain, or an inflow.
struct WaterSource {
  Box cells;  ///< local
  Series series;
  double depth_per_unit = 1;  ///< turns the series into a depth a second
  double land_cells = 0;
  double step_depth = 0;  ///< what the step that is under way adds to each

  SW_HD double depth_during(double time, double dt) const {
    return series.mean_during(time, dt) * dt * depth_per_unit;
  }
};

struct LevelSide {
  Series level;
  double lowest_bed = 0;
};

struct Forcing {
  double least_rate = 0;                    ///< the largest crossing_rate beyond the sides
  std::array<CellState, 4> fixed_states{};  ///< in the units that the state is kept in
  std::array<LevelSide, 4> levels{};
  Buffer<double> far_field;     ///< the state of each of its cells, side after side
  Buffer<WaterSource> sources;  ///< a flood's rain, and then its inflows
  std::vector<Buffer<double>> series_rows;
};

}  // namespace shardwork::flow
