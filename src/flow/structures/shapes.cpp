#include "flow/structures/shapes.hpp"

#include <cmath>

#include "flow/forcing/checks.hpp"
#include "flow/grid/partition.hpp"

namespace shardwork {
namespace flow {
namespace {

constexpr std::size_t most_cells = 1 << 24;

/// In cells from the south-west corner.
MapPoint on_grid(MapPoint point, const Settings& settings) {
  return {(point[0] - settings.origin[0]) / settings.cell_size[0],
          (point[1] - settings.origin[1]) / settings.cell_size[1]};
}

double extent_of(const Settings& settings, std::size_t axis) {
  return static_cast<double>(settings.pixels[axis]) / settings.coarsen;
}

struct Segment {
  MapPoint start;
  MapPoint end;

  double rise(std::size_t axis) const { return end[axis] - start[axis]; }
  double at(std::size_t axis, double share) const {
    return share == 1 ? end[axis] : start[axis] + (share * rise(axis));
  }

  /// The shares of it at which it comes within `margin` of the grid, and leaves again.
  std::pair<double, double> within(const Settings& settings, double margin) const {
    double first = 0;
    double last = 1;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const double to_low = -margin - start[axis];
      const double to_high = extent_of(settings, axis) + margin - start[axis];
      if (rise(axis) == 0) {
        if (to_low > 0 || to_high < 0) return {1, 0};
        continue;
      }
      first = greater(first, lesser(to_low / rise(axis), to_high / rise(axis)));
      last = lesser(last, greater(to_low / rise(axis), to_high / rise(axis)));
    }
    return {first, last};
  }

  /// Calls cross(axis, share, square) as it leaves each square of a lattice that is moved by `offset`.
  template <class Cross>
  void walk(double first, double last, double offset, const Cross& cross) const {
    const auto square_at = [&](double share) {
      return std::array{static_cast<i64>(std::floor(at(0, share) + offset)),
                        static_cast<i64>(std::floor(at(1, share) + offset))};
    };
    std::array square = square_at(first);
    const std::array goal = square_at(last);
    const auto leaves_at = [&](std::size_t axis) -> double {
      if (square[axis] == goal[axis]) return INFINITY;
      return (static_cast<double>(square[axis] + (rise(axis) > 0 ? 1 : 0)) - offset - start[axis]) /
             rise(axis);
    };
    while (square != goal) {
      const std::size_t axis = leaves_at(0) <= leaves_at(1) ? 0 : 1;
      cross(axis, std::clamp(leaves_at(axis), first, last), square);
      square[axis] += goal[axis] > square[axis] ? 1 : -1;
    }
  }
};

template <class Visit>
void for_segments(const Shape& shape, const Settings& settings, const Visit& visit) {
  for (const std::vector<MapPoint>& part : shape.parts) {
    const std::size_t count = shape.is_area || part.size() == 1 ? part.size() : part.size() - 1;
    for (std::size_t point = 0; point < count; ++point)
      visit(Segment{on_grid(part[point], settings), on_grid(part[(point + 1) % part.size()], settings)},
            part.size() == 1);
  }
}

void check_count(std::size_t cells) {
  if (cells > most_cells) throw InputError("a line or an area may cover at most 2^24 cells");
}

std::vector<ShapeCell> merged(std::vector<ShapeCell> cells) {
  const auto place = [](const ShapeCell& cell) { return std::pair(cell.row, cell.column); };
  std::ranges::sort(cells, {}, [&](const ShapeCell& cell) { return std::pair(place(cell), cell.length); });
  std::vector<ShapeCell> distinct;
  for (const ShapeCell& cell : cells) {
    if (!distinct.empty() && place(distinct.back()) == place(cell)) {
      distinct.back().length += cell.length;
    } else {
      distinct.push_back(cell);
    }
  }
  return distinct;
}

/// Calls visit(row, columns) for each run of cells whose centres the area holds.
template <class Visit>
void for_runs_within(const Shape& area, const Settings& settings, const Visit& visit) {
  const auto first_centre_from = [&](double place, std::size_t axis) {
    return static_cast<i64>(
        std::clamp(std::ceil(place - 0.5), 0.0, static_cast<double>(settings.cells[axis])));
  };
  std::vector<std::pair<i64, i64>> crossings;  // a row, and the first column after the outline
  for_segments(area, settings, [&](const Segment& edge, bool /*is_point*/) {
    const auto [south, north] = std::minmax(edge.start[1], edge.end[1]);
    for (i64 row = first_centre_from(south, 1); row < first_centre_from(north, 1); ++row)
      crossings.emplace_back(
          row,
          first_centre_from(edge.at(0, (static_cast<double>(row) + 0.5 - edge.start[1]) / edge.rise(1)), 0));
    check_count(crossings.size());
  });
  std::ranges::sort(crossings);
  for (std::size_t enters = 0; enters + 1 < crossings.size(); enters += 2)
    visit(crossings[enters].first, Range{crossings[enters].second, crossings[enters + 1].second});
}

std::vector<ShapeCell> cells_within(const Shape& area, const Settings& settings) {
  std::vector<ShapeCell> cells;
  for_runs_within(area, settings, [&](i64 row, Range columns) {
    check_count(cells.size() + columns.size());
    for (i64 column = columns.begin; column < columns.end; ++column) cells.push_back({column, row, 0});
  });
  return cells;
}

}  // namespace

std::vector<ShapeCell> cells_of_outline(const Shape& shape, const Settings& settings) {
  constexpr double rounding = 1e-6;  // a line on the edge of the grid is on it
  std::vector<ShapeCell> cells;
  for_segments(shape, settings, [&](const Segment& segment, bool is_point) {
    const auto [first, last] = segment.within(settings, rounding);
    const double east = segment.rise(0) * settings.cell_size[0];
    const double north = segment.rise(1) * settings.cell_size[1];
    const double length = is_point ? settings.cell_size[0] : std::sqrt((east * east) + (north * north));
    double done = first;
    const auto add_up_to = [&](double share) {
      if ((share - done) * length <= 10 * rounding * settings.cell_size[0]) return;
      const auto cell = [&](std::size_t axis) {
        return std::clamp<i64>(static_cast<i64>(std::floor(segment.at(axis, (done + share) / 2))), 0,
                               settings.cells[axis] - 1);
      };
      cells.push_back({cell(0), cell(1), (share - done) * length});
      done = share;
    };
    if (first > last) return;
    segment.walk(first, last, 0, [&](std::size_t /*axis*/, double share, std::array<i64, 2> /*square*/) {
      add_up_to(share);
    });
    add_up_to(last);
    check_count(cells.size());
  });
  return merged(std::move(cells));
}

std::vector<ShapeCell> cells_of(const Shape& shape, const Settings& settings) {
  std::vector<ShapeCell> cells = shape.is_area ? cells_within(shape, settings) : std::vector<ShapeCell>();
  return cells.empty() ? cells_of_outline(shape, settings) : cells;
}

std::vector<ShapeCell> cells_of(Box pixels, const Settings& settings) {
  pixels = overlap(pixels, Box{{0, settings.pixels[0]}, {0, settings.pixels[1]}});
  const auto along = [&](Range range) {
    return Range{range.begin / settings.coarsen, divide_up(range.end, settings.coarsen)};
  };
  const Box box = pixels.size() == 0 ? Box{} : Box{along(pixels.columns), along(pixels.rows)};
  check_count(box.size());
  std::vector<ShapeCell> cells;
  for (i64 row = box.rows.begin; row < box.rows.end; ++row) {
    for (i64 column = box.columns.begin; column < box.columns.end; ++column)
      cells.push_back({column, row, 0});
  }
  return cells;
}

// The line goes from corner to corner of the cells, and takes a step whenever it passes between two centres.
std::vector<LineFace> faces_of(const std::vector<MapPoint>& line, const Settings& settings) {
  std::vector<LineFace> faces;
  double passed = 0;
  for_segments({{line}}, settings, [&](const Segment& segment, bool /*is_point*/) {
    const auto [first, last] = segment.within(settings, 2);
    const std::array lengths{segment.rise(0) * settings.cell_size[0],
                             segment.rise(1) * settings.cell_size[1]};
    const double length = std::sqrt((lengths[0] * lengths[0]) + (lengths[1] * lengths[1]));
    const auto add_face = [&](std::size_t along, double share, std::array<i64, 2> corner) {
      const bool goes_forward = segment.rise(along) > 0;
      if (!goes_forward) --corner[along];
      const std::size_t across = 1 - along;
      if (!Range{0, settings.cells[along]}.contains(corner[along]) ||
          !Range{0, settings.cells[across] + 1}.contains(corner[across]))
        return;
      faces.push_back({corner[0], corner[1], static_cast<int>(across), goes_forward == (along == 0) ? 1 : -1,
                       std::fabs(lengths[along]) / length, passed + share});
    };
    if (first <= last) segment.walk(first, last, 0.5, add_face);
    check_count(faces.size());
    ++passed;
  });
  return faces;
}

}  // namespace flow

std::vector<std::int32_t> areas_over(const std::vector<Shape>& areas, const FlowOptions& grid,
                                     CellBox cells) {
  flow::check_cells(grid.cells);
  const Range columns{cells.x_begin, cells.x_end};
  const Range rows{cells.y_begin, cells.y_end};
  if (columns.begin < 0 || columns.begin > columns.end || columns.end > grid.cells[0] || rows.begin < 0 ||
      rows.begin > rows.end || rows.end > grid.cells[1])
    throw InputError("the cells must lie within the grid");
  for (std::size_t axis = 0; axis < 2; ++axis) {
    flow::require(grid.cell_size[axis] > 0, "the cell size", "positive", grid.cell_size[axis]);
    flow::require(true, "the origin", "finite", grid.origin[axis]);
  }
  flow::Settings settings;
  settings.cells = grid.cells;
  settings.cell_size = grid.cell_size;
  settings.origin = grid.origin;
  std::vector<std::int32_t> found(columns.size() * rows.size(), -1);
  for (std::size_t area = 0; area < areas.size(); ++area) {
    if (!areas[area].is_area) throw InputError("an area must be a polygon, not a point or a line");
    flow::check_shape(areas[area], "an area");
    flow::for_runs_within(areas[area], settings, [&](i64 row, Range run) {
      if (!rows.contains(row)) return;
      for (i64 column = greater(run.begin, columns.begin); column < lesser(run.end, columns.end); ++column)
        found[((row - rows.begin) * columns.size()) + column - columns.begin] =
            static_cast<std::int32_t>(area);
    });
  }
  return found;
}

}  // namespace shardwork
