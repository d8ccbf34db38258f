// One pass of a scheme over some cells of a subdomain: what the host tells the kernels.
#pragma once

#include "device/device.hpp"
#include "flow/forcing/forcing.hpp"
#include "flow/records/peaks.hpp"
#include "flow/settings.hpp"

namespace shardwork::flow {

/// It lives on the device, so that the host need not wait for a step's length. Every shard's is the same.
struct Clock {
  double time = 0;  ///< at the end of the step that is under way
  i64 step = 0;
  i64 given_at = 0;  ///< the step at which the caller last gave the state
  double dt = 0;
  double x_ratio = 0;  ///< dt / dx, by the unit of speed
  double y_ratio = 0;
  double rate = 0;  ///< the largest crossing_rate
  bool is_stepping = false;
  bool has_stalled = false;
  // A flood's: depths, summed over cells, since the start; and its sides' levels in this step.
  double entered = 0;
  double left = 0;
  double rain = 0;
  double lost = 0;
  double levels[4] = {};
};

/// What a shard's pass found. Maxima and integer sums do not depend on the split.
struct Tally {
  u64 rate_bits;
  i64 entered;
  i64 left;
  i64 rain;  ///< a part of `entered`
  i64 lost;

  SW_HD static Tally identity() { return {}; }
  SW_HD void merge(const Tally& other) {
    rate_bits = greater(rate_bits, other.rate_bits);
    entered += other.entered;
    left += other.left;
    rain += other.rain;
    lost += other.lost;
  }
};

inline constexpr double tally_units_per_depth = 0x1p36;

/// 0 for a depth that is not finite, which the rate reports.
SW_HD inline i64 tally_units(double depth) {
  const double units = depth * tally_units_per_depth;
  return fabs(units) < 0x1p62 ? static_cast<i64>(rint(units)) : 0;
}

inline constexpr i64 wet_block = 32;

/// A cell's faces, in the order of the sides.
enum Face : u8 { west_face, east_face, south_face, north_face };

/// Planes that only some floods have; null for the others.
template <class T>
struct FacePlanes {
  /// One for each Face: the depth that crossed it in the last step, eastward or northward.
  T* crossed = nullptr;
  Box watched;  ///< they need be written for these cells alone
  /// For the west face and then the south one: a weir's crest above the cell's lowest ground, and its
  /// coefficient times its share of the face, which is 0 where there is none.
  const T* weirs = nullptr;
};

template <class T>
struct FloodPlanes {
  const T* bed = nullptr;
  const T* manning = nullptr;  ///< null where it is the same everywhere
  T uniform_manning = 0;
  Peaks<T> peaks;
  Box own;
  Box domain;  ///< in local cells; beyond a side that no water crosses it has no end
  const WaterSource* rain = nullptr;
  const WaterSource* inflows = nullptr;
  int inflow_count = 0;
  u32* was_ever_wet = nullptr;  ///< for each block of wet_block by wet_block cells
  i64 wet_pitch = 0;
  bool is_mostly_dry = false;
  FacePlanes<T> faces;
};

/// Pointers are to local cell (0, 0) of the first plane.
template <class T>
struct Step {
  Model model;
  Scheme scheme;
  bool is_odd;           ///< alternating schemes then sweep y first
  bool is_second_stage;  ///< of Runge-Kutta: `to` holds the state at the start of the step
  const T* from;
  T* to;
  i64 pitch;
  i64 plane;
  Physics<T> physics;

  Range unmirrored_rows;  ///< beyond these lie walls
  const Clock* clock;
  Tally* tally;
  FloodPlanes<T> flood;
  Box boxes[4];  ///< the cells to update; each starts at an even column
};

template <class T>
void run_on_gpu(Device& device, const Step<T>& step);
template <class T>
void run_on_cpu(Device& device, const Step<T>& step);

}  // namespace shardwork::flow
