// What drives a flow from outside: its sides, and the water that is poured on it.
#pragma once

#include "device/buffer.hpp"
#include "flow/forcing/series.hpp"
#include "flow/grid/box.hpp"
#include "flow/structures/structures.hpp"

namespace shardwork::flow {

/// Water that is spread evenly over some land. The scheme pours those that have `cells`.
struct WaterSource {
  Box cells;  ///< local
  Series series;
  double depth_per_unit = 1;  ///< turns the series into a depth a second
  double land_cells = 0;      ///< 0 if the clock does not book it
  double step_depth = 0;      ///< what the step that is under way adds to each

  SW_HD double depth_during(double time, double dt) const {
    return series.mean_during(time, dt) * dt * depth_per_unit;
  }
};

struct Forcing {
  double least_rate = 0;                    ///< the largest crossing_rate beyond the sides
  std::array<CellState, 4> fixed_states{};  ///< in the units that the state is kept in
  std::array<LevelSide, 4> levels{};
  Buffer<double> far_field;  ///< the state of each of its cells, side after side
  /// A flood's rain, the inflows that the scheme pours, and then all else that brings water.
  Buffer<WaterSource> sources;
  int poured_inflows = 0;
  Structures structures;
  Buffer<Soil> soils;
  Series rain_frames;  ///< the greatest rate of each frame of gridded rain
  Buffer<float> rain_rates;
  std::vector<Buffer<double>> series_rows;

  /// It lasts as long as this does.
  Series upload(Device& device, const TimeSeries& series) {
    const double* times = series_rows.emplace_back(Buffer<double>::copy_of(device, series.times)).data();
    const double* values = series_rows.emplace_back(Buffer<double>::copy_of(device, series.values)).data();
    return {times, values, std::ssize(series.times)};
  }
};

}  // namespace shardwork::flow
