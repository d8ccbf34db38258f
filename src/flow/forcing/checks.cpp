#include "flow/forcing/checks.hpp"

#include <cmath>
#include <set>

#include "device/message.hpp"

namespace shardwork::flow {
namespace {

constexpr double farthest = 1e12;
constexpr double highest = 1e9;
constexpr i64 most_rain_values = i64{1} << 28;

void check_points(const std::vector<MapPoint>& points, const std::string& name, std::size_t fewest) {
  if (points.size() < fewest)
    throw InputError(message(name, " needs at least ", fewest, fewest == 1 ? " point" : " points"));
  for (const MapPoint& point : points) {
    for (const double value : point)
      require(std::fabs(value) < farthest, "a position of " + name, "within 1e12 of 0", value);
  }
}

void check_level(double level, const std::string& name) {
  require(std::fabs(level) < highest, name, "within 1e9 of 0", level);
}

void check_outlet(const Outlet& outlet) {
  const std::string name = "outlet " + outlet.name;
  check_shape(outlet.shape, name);
  if (outlet.levels.empty() && outlet.discharges.empty())
    return require(outlet.slope > 0 && outlet.slope <= 1, "the slope of " + name, "above 0 and at most 1",
                   outlet.slope);
  if (outlet.slope != 0) throw InputError(name + " takes a slope or a rating curve, not both");
  if (outlet.levels.size() < 2 || outlet.levels.size() != outlet.discharges.size())
    throw InputError("the rating curve of " + name + " needs a discharge for each level, and at least two");
  for (std::size_t row = 0; row < outlet.levels.size(); ++row) {
    require(row == 0 || outlet.levels[row] > outlet.levels[row - 1], "the levels of " + name, "ascending",
            outlet.levels[row]);
    require(outlet.discharges[row] >= (row == 0 ? 0 : outlet.discharges[row - 1]),
            "the discharges of " + name, "0 or more, and never fall", outlet.discharges[row]);
  }
}

void check_weir(const Weir& weir) {
  const std::string name = "weir " + weir.name;
  check_points(weir.line, name, 2);
  if (weir.crest.size() != 1 && weir.crest.size() != weir.line.size())
    throw InputError(name + " needs one crest, or one for each of its points");
  for (const double crest : weir.crest) check_level(crest, "the crest of " + name);
  require(weir.coefficient > 0 && weir.coefficient <= 1.5, "the coefficient of " + name,
          "above 0 and at most 1.5, since it multiplies 1.705", weir.coefficient);
}

void check_culvert(const Culvert& culvert) {
  const std::string name = " of culvert " + culvert.name;
  check_points({culvert.ends[0], culvert.ends[1]}, "culvert " + culvert.name, 2);
  for (const double size : {culvert.width, culvert.height.value_or(1)})
    require(size >= 1e-3 && size <= 100, "the size" + name, "from 0.001 to 100 m", size);
  require(culvert.length.value_or(0) >= 0, "the length" + name, "0 or more", culvert.length.value_or(0));
  require(culvert.barrels >= 1 && culvert.barrels <= 1000, "the barrels" + name, "from 1 to 1000",
          static_cast<double>(culvert.barrels));
  if (!culvert.inverts.empty() && culvert.inverts.size() != 2)
    throw InputError("the inverts" + name + " must be two levels");
  for (const double invert : culvert.inverts) check_level(invert, "an invert" + name);
  require(culvert.manning >= 0 && culvert.manning <= 1, "Manning's n" + name, "from 0 to 1", culvert.manning);
  require(culvert.entry_loss >= 0, "the entry loss" + name, "0 or more", culvert.entry_loss);
  require(culvert.exit_loss > 0, "the exit loss" + name, "positive", culvert.exit_loss);
}

void check_pump(const Pump& pump) {
  const std::string name = "pump " + pump.name;
  check_shape(pump.from, name);
  if (!pump.to.parts.empty()) check_shape(pump.to, name);
  check_series(pump.discharge, "the discharge of " + name, false);
  if (pump.stop_level && !pump.start_level)
    throw InputError(name + " has a level to stop at, and none to start at");
  const double start = pump.start_level.value_or(0);
  check_level(start, "the starting level of " + name);
  require(pump.stop_level.value_or(start) <= start, "the stopping level of " + name,
          "at most its starting level", pump.stop_level.value_or(start));
}

void check_soils(const Settings& settings) {
  if (settings.soils.size() > 1 && !settings.has(fields::soil))
    throw InputError("several soils need an array that says which lies where");
  for (const Soil& soil : settings.soils) {
    for (const double value : {soil.initial_loss, soil.rate, soil.suction})
      require(value >= 0 && value <= 100, "a soil's losses and suction", "0 or more, and no more than 100 m",
              value);
  }
}

void check_rain_grid(const Settings& settings) {
  const RainGrid& grid = settings.rain_grid;
  if (grid.times.empty() && grid.rates.empty()) return;
  check_series({grid.times, std::vector<double>(grid.times.size())}, "the gridded rain", false);
  check_cells(grid.cells);
  if (std::ssize(grid.rates) > most_rain_values)
    throw InputError("gridded rain has at most 2^28 values: cut it to the terrain");
  if (i128{grid.cells[0]} * grid.cells[1] * std::ssize(grid.times) != std::ssize(grid.rates))
    throw InputError("the gridded rain needs a rate for each time and each of its cells");
  for (std::size_t axis = 0; axis < 2; ++axis) {
    require(grid.cell_size[axis] > 0, "the size of a cell of rain", "positive", grid.cell_size[axis]);
    const double first = settings.origin[axis] + (settings.pixel_size[axis] / 2);
    const double last = first + (static_cast<double>(settings.pixels[axis] - 1) * settings.pixel_size[axis]);
    const double end = grid.origin[axis] + (static_cast<double>(grid.cells[axis]) * grid.cell_size[axis]);
    if (!(grid.origin[axis] <= first && last <= end)) {
      throw InputError(message("the gridded rain spans ", axis == 0 ? 'x' : 'y', " from ", grid.origin[axis],
                               " to ", end, ", and the terrain from ", first, " to ", last,
                               ": it must cover the terrain"));
    }
  }
  const auto odd = std::ranges::find_if(grid.rates, [](float rate) { return !(rate >= 0 && rate < 1); });
  if (odd != grid.rates.end()) {
    throw InputError(message("the gridded rain at time ",
                             grid.times[(odd - grid.rates.begin()) / (grid.cells[0] * grid.cells[1])],
                             " has a rate that is missing, negative or absurd"));
  }
}

}  // namespace

void require(bool holds, const std::string& name, const char* rule, double value) {
  if (!holds || !std::isfinite(value)) throw InputError(message(name, " must be ", rule, ", not ", value));
}

void check_shape(const Shape& shape, const std::string& name) {
  if (shape.parts.empty()) throw InputError(name + " needs a point, a line or a polygon");
  for (const auto& part : shape.parts) check_points(part, name, shape.is_area ? 3 : 1);
}

void check_series(const TimeSeries& series, const std::string& name, bool may_be_negative) {
  if (series.times.empty() || series.times.size() != series.values.size())
    throw InputError(name + " needs a value for each time, and at least one");
  for (std::size_t row = 0; row < series.times.size(); ++row) {
    require(row == 0 || series.times[row] > series.times[row - 1], "the times of " + name, "ascending",
            series.times[row]);
    if (!std::isfinite(series.values[row]) || (!may_be_negative && series.values[row] < 0))
      throw InputError(message(name, " at time ", series.times[row], " must be finite",
                               may_be_negative ? "" : ", and 0 or more"));
  }
}

void check_flood(const Settings& settings) {
  require(settings.manning >= 0 && settings.manning <= 100, "Manning's n", "between 0 and 100",
          settings.manning);
  require(settings.arrival_depth >= 0, "the arrival depth", "0 or more", settings.arrival_depth);
  if (!settings.rain.times.empty() || !settings.rain.values.empty())
    check_series(settings.rain, "the rain", false);
  for (const Inflow& inflow : settings.inflows) {
    check_series(inflow.discharge, "an inflow's discharge", false);
    if (!inflow.shape.parts.empty()) check_shape(inflow.shape, "an inflow");
  }
  for (const HeldLevel& held : settings.levels) {
    check_shape(held.shape, "level " + held.name);
    check_series(held.level, "level " + held.name, true);
  }
  for (const CrossSection& section : settings.sections)
    check_points(section.line, "section " + section.name, 2);
  for (const Outlet& outlet : settings.outlets) {
    check_outlet(outlet);
    if (outlet.slope > 0 && settings.manning == 0 && !settings.has(fields::manning))
      throw InputError("outlet " + outlet.name + " is at normal depth, which needs Manning's n");
  }
  std::ranges::for_each(settings.weirs, check_weir);
  std::ranges::for_each(settings.culverts, check_culvert);
  std::ranges::for_each(settings.pumps, check_pump);
  check_soils(settings);
  check_rain_grid(settings);
  std::set<std::string> names;
  for (const std::string& name : flow_names(settings)) {
    if (!names.insert(name).second)
      throw InputError("two levels, outlets, structures or sections have the name " + name);
  }
}

}  // namespace shardwork::flow
