// What a flood study adds to terrain: rivers, structures, losses and gridded rain. All is in metres and
// seconds.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace shardwork {

inline constexpr int max_coarsen = 32;

/// Times ascend. The first value holds before them, and the last after them.
struct TimeSeries {
  std::vector<double> times;
  std::vector<double> values;
};

using MapPoint = std::array<double, 2>;

/// Points, lines, or the rings of an area. A ring within another is a hole.
struct Shape {
  std::vector<std::vector<MapPoint>> parts;
  bool is_area = false;
};

/// Water comes or goes so that it stands at this level in the shape's cells.
struct HeldLevel {
  std::string name;
  Shape shape;
  TimeSeries level;  ///< linear between its times
};

/// Water leaves the shape's cells: at normal depth for `slope`, or else by a rating curve.
struct Outlet {
  std::string name;
  Shape shape;
  double slope = 0;
  std::vector<double> levels = {};      ///< ascending; nothing flows below the first
  std::vector<double> discharges = {};  ///< linear between the levels, and beyond the last
};

/// It only observes. A flow is positive downstream if the line runs from the left bank to the right.
struct CrossSection {
  std::string name;
  std::vector<MapPoint> line;
};

/// A weir or a levee. Free flow over it is coefficient x 1.705 L H^1.5.
struct Weir {
  std::string name;
  std::vector<MapPoint> line;
  std::vector<double> crest;  ///< one level, or one for each point
  double coefficient = 1;
};

struct Culvert {
  std::string name;
  std::array<MapPoint, 2> ends{};
  double width = 0;
  std::optional<double> height = {};  ///< none for a pipe, whose diameter is `width`
  std::int64_t barrels = 1;
  std::optional<double> length = {};  ///< by default from end to end
  std::vector<double> inverts = {};   ///< one for each end; by default the ground there
  double manning = 0.013;
  double entry_loss = 0.5;
  double exit_loss = 1;
};

struct Pump {
  std::string name;
  Shape from;
  Shape to;              ///< with no parts, the water leaves the domain
  TimeSeries discharge;  ///< linear between its times
  /// It starts when the water at `from` rises to the one, and stops when that falls below the other.
  std::optional<double> start_level = {};
  std::optional<double> stop_level = {};
};

/// The ground takes `initial_loss` at once, and then `rate` (1 + `suction` / F), where F is what it has taken
/// since. That is Green and Ampt's law, or with no suction a continuing loss.
struct Soil {
  double initial_loss = 0;
  double rate = 0;
  double suction = 0;  ///< the head at the wetting front, times the moisture deficit
};

/// Each frame holds from its time to the next, and the last for ever. No rain falls before the first.
struct RainGrid {
  std::vector<double> times;
  std::array<std::int64_t, 2> cells{};
  MapPoint origin{};  ///< the south-west corner
  std::array<double, 2> cell_size{1, 1};
  std::vector<float> rates;  ///< depth a second: by frame, by row from the south, and by column
};

}  // namespace shardwork
