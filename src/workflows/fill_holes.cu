// A cell between two heights along a row, a column or a diagonal takes the straight line through them, and
// the nearer ends weigh more. Sweeps of Jacobi's method then smooth the streaks that the four directions
// leave.
#include "workflows/fill_holes.hpp"

#include "device/algorithms/add_up.hpp"

namespace shardwork::workflows {
namespace {

// Later rounds reach the cells whose lines met no point.
constexpr int most_rounds = 4;
constexpr int smoothing_sweeps = 32;

SW_HD bool is_known(double height) { return height == height; }

struct Estimates {
  double* sums;
  double* weights;
};

struct BridgeGaps {
  Raster raster;
  int step_x;  // -1, 0 or 1
  int step_y;  // 0 or 1
  Estimates estimates;

  /// Lines start on the first row, and then on a side.
  i64 lines() const { return (step_y * raster.columns) + (step_x == 0 ? 0 : raster.rows - step_y); }

  SW_HD void operator()(i64 line) const {
    const i64 on_first_row = step_y * raster.columns;
    i64 x = line < on_first_row ? line : step_x < 0 ? raster.columns - 1 : 0;
    i64 y = line < on_first_row ? 0 : line - on_first_row + step_y;
    const i64 stride = (step_y * raster.columns) + step_x;
    i64 since_known = -1;
    for (; Range{0, raster.columns}.contains(x) && y < raster.rows; x += step_x, y += step_y) {
      const i64 cell = (y * raster.columns) + x;
      if (since_known >= 0) ++since_known;
      if (!is_known(raster.heights[cell])) continue;
      if (since_known > 1) bridge(cell - (since_known * stride), stride, since_known);
      since_known = 0;
    }
  }

  SW_HD void bridge(i64 first, i64 stride, i64 length) const {
    const double start = raster.heights[first];
    const double rise = (raster.heights[first + (length * stride)] - start) / static_cast<double>(length);
    for (i64 step = 1; step < length; ++step) {
      const double weight = 1 / static_cast<double>(step * (length - step) * ((step_x * step_x) + step_y));
      estimates.sums[first + (step * stride)] += weight * (start + (rise * static_cast<double>(step)));
      estimates.weights[first + (step * stride)] += weight;
    }
  }
};

struct AdoptEstimate {
  double* heights;
  Estimates estimates;
  u8* is_filled;

  SW_HD u64 operator()(i64 cell) const {
    if (estimates.weights[cell] == 0) return 0;
    heights[cell] = estimates.sums[cell] / estimates.weights[cell];
    is_filled[cell] = 1;
    return 1;
  }
};

/// A neighbour counts only with the one opposite, so that a slope stays straight at the edge of the scan.
struct SmoothCell {
  Raster from;
  const u8* is_filled;
  double* to;

  SW_HD void operator()(i64 cell) const {
    double sum = from.heights[cell];
    double count = 1;
    const auto add_pair = [&](i64 stride) {
      const double pair = from.heights[cell - stride] + from.heights[cell + stride];
      if (!is_known(pair)) return;
      sum += pair;
      count += 2;
    };
    if (is_filled[cell] != 0) {
      if (Range{1, from.columns - 1}.contains(cell % from.columns)) add_pair(1);
      if (Range{1, from.rows - 1}.contains(cell / from.columns)) add_pair(from.columns);
    }
    to[cell] = count > 1 ? sum / count : sum;
  }
};

}  // namespace

i64 fill_holes(Communicator& team, const Raster& raster) {
  Device& device = team.device();
  const auto is_filled = Buffer<u8>::zeroed(device, raster.cells());
  Buffer<double> sums(device, raster.cells());
  Buffer<double> weights(device, raster.cells());
  const Estimates estimates{sums.data(), weights.data()};
  i64 filled = 0;
  for (int round = 0; round < most_rounds; ++round) {
    team.report("filling holes", static_cast<double>(round) / most_rounds);
    sums.zero();
    weights.zero();
    for (const auto& [step_x, step_y] : {std::pair{1, 0}, {0, 1}, {1, 1}, {-1, 1}}) {
      const BridgeGaps bridge{raster, step_x, step_y, estimates};
      for_each(device, bridge.lines(), bridge);
    }
    const u64 adopted =
        add_up(device, raster.cells(), AdoptEstimate{raster.heights, estimates, is_filled.data()});
    if (adopted == 0) break;
    filled += static_cast<i64>(adopted);
  }

  const Raster spare{sums.data(), raster.columns, raster.rows};
  for (int sweep = 0; filled > 0 && sweep < smoothing_sweeps; sweep += 2) {
    team.report("smoothing", static_cast<double>(sweep) / smoothing_sweeps);
    for_each(device, raster.cells(), SmoothCell{raster, is_filled.data(), spare.heights});
    for_each(device, raster.cells(), SmoothCell{spare, is_filled.data(), raster.heights});
  }
  return filled;
}

}  // namespace shardwork::workflows
