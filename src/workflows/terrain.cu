// Points to a raster. A grid of voxels that are as tall as the world gives each cell's height; every shard
// then holds the whole raster, and fills its holes.
#include <chrono>
#include <cmath>

#include "device/algorithms/digest.hpp"
#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "shardwork/voxels.hpp"
#include "shardwork/workflows.hpp"
#include "team/exchange/collectives.hpp"
#include "team/shard_input.hpp"
#include "team/team.hpp"
#include "workflows/fill_holes.hpp"
#include "workflows/sources.hpp"

namespace shardwork {
namespace {

using workflows::Raster;

constexpr double any_height = 1e30;
constexpr i64 most_cells = i64{1} << 33;

struct MeasuredCell {
  i64 cell;
  double height;
};

struct ListCell {
  const Triple<i32>* coords;
  const Triple<double>* reduced;
  Triple<i32> lowest;
  i64 columns;
  double vertical_unit;
  MeasuredCell* cells;

  SW_HD void operator()(i64 voxel) const {
    cells[voxel] = {((i64{coords[voxel].y} - lowest.y) * columns) + coords[voxel].x - lowest.x,
                    reduced[voxel].z * vertical_unit};
  }
};

struct SetHeight {
  const MeasuredCell* cells;
  double* heights;

  SW_HD void operator()(i64 index) const { heights[cells[index].cell] = cells[index].height; }
};

VoxelGrid grid_of_cells(const Source& points, const TerrainOptions& options) {
  if (!(options.cell_size > 0 && std::isfinite(options.cell_size)))
    throw InputError(message("the cell size must be positive and finite, not ", options.cell_size));
  for (const double unit : {options.horizontal_unit, options.vertical_unit}) {
    if (!(unit > 0 && std::isfinite(unit)))
      throw InputError(message("a unit must be positive and finite, not ", unit));
  }
  for (const Source::Chunk& chunk : points.chunks()) {
    if (chunk.array.dtype == Dtype::int32) throw InputError("terrain takes float32 or float64 positions");
  }
  const double size = options.cell_size / options.horizontal_unit;
  VoxelGrid grid = voxelize(points, {{size, size, any_height},
                                     {size / 2, size / 2, 0},
                                     GridKind::index,
                                     options.skip_invalid,
                                     options.execution});
  if (grid.info().voxels == 0) throw InputError("there are no points to make terrain from");
  if (grid.info().lowest[2] != 0 || grid.info().highest[2] != 0)
    throw InputError("some heights pass 1e29: if they mark missing values, name the mark with --nodata");
  return grid;
}

Raster shape_of(const GridInfo& info) {
  const Raster shape{nullptr, i64{info.highest[0]} - info.lowest[0] + 1,
                     i64{info.highest[1]} - info.lowest[1] + 1};
  if (shape.columns > most_cells / shape.rows) {
    throw InputError(message("the points span ", shape.columns, " x ", shape.rows,
                             " cells, over 2^33: use larger cells, or leave out stray points"));
  }
  return shape;
}

/// The grid's voxels, and a reduced position for each.
struct Cells {
  const GridInfo& info;
  Source coords;
  Source reduced;
};

void set_measured_heights(Communicator& team, const Cells& cells, double vertical_unit,
                          const Raster& raster) {
  Device& device = team.device();
  ShardInput coords(team, cells.coords, share_of(team, cells.coords), Dtype::int32, 3);
  ShardInput reduced(team, cells.reduced, share_of(team, cells.coords), Dtype::float64, 3);
  std::vector<Range> batches = reduced.batches((team.size() + 2) * i64{sizeof(MeasuredCell)});
  batches.resize(team.max(batches.size()));
  for (const Range rows : batches) {
    const Buffer<MeasuredCell> own(device, rows.size());
    for_each(device, rows.size(),
             ListCell{static_cast<const Triple<i32>*>(coords.read(rows)),
                      static_cast<const Triple<double>*>(reduced.read(rows)),
                      bits_as<Triple<i32>>(cells.info.lowest), raster.columns, vertical_unit, own.data()});
    const Buffer<MeasuredCell> all = all_gather(team, own.data(), own.size());
    for_each(device, all.size(), SetHeight{all.data(), raster.heights});
  }
}

Terrain fill_raster(Communicator& team, const Cells& cells, const TerrainOptions& options) {
  if (!team.all_equal(options.vertical_unit) || !team.all_equal(options.fill_holes ? 1 : 0))
    throw InputError("the ranks were given different options for the terrain");
  Device& device = team.device();
  Raster raster = shape_of(cells.info);
  constexpr i64 least_bytes = 128 << 10;
  const i64 bytes = least_bytes + (raster.cells() * (i64{sizeof(double)} + workflows::bytes_to_fill_cell));
  if (!device.budget_allows(bytes)) require_budget(bytes, device.budget());
  auto heights = Buffer<double>::result(device, raster.cells());
  raster.heights = heights.data();
  for_each(device, raster.cells(), Fill<double>{bits_as<double>(u64{0x7ff8} << 48), raster.heights});
  set_measured_heights(team, cells, options.vertical_unit, raster);

  Terrain terrain;
  terrain.origin = {cells.info.lowest[0] * options.cell_size, cells.info.lowest[1] * options.cell_size};
  terrain.points = cells.info.points.value_or(0);
  terrain.measured_cells = cells.info.voxels;
  if (options.fill_holes) terrain.filled_cells = workflows::fill_holes(team, raster);
  const auto place = Buffer<double>::copy_of(
      device, {terrain.origin[0], terrain.origin[1], options.cell_size, static_cast<double>(raster.columns)});
  terrain.digest.value = digest_term(device, 0, 0, raster.heights, heights.bytes()) +
                         digest_term(device, 1, 0, place.data(), place.bytes());
  terrain.heights = to_slice(std::move(heights), 0, raster.columns);
  return terrain;
}

}  // namespace

Terrain make_terrain(const Source& points, const TerrainOptions& options) {
  const auto start = std::chrono::steady_clock::now();
  const VoxelGrid grid = grid_of_cells(points, options);
  shape_of(grid.info());
  const ProgressScope progress(options.execution.progress);
  const ShardedArray coords = grid.coords();
  const ShardedArray reduced =
      grid.reduce(points, points, options.surface == TerrainSurface::top ? Reduction::max : Reduction::mean);
  const Cells cells{grid.info(), workflows::source_of(coords), workflows::source_of(reduced)};

  Execution execution;
  execution.memory = options.execution.memory;
  execution.context = grid.context();
  Report report;
  Terrain terrain =
      Team(execution)
          .collect([&](Communicator& team) { return fill_raster(team, cells, options); }, &report)
          .front();
  terrain.report = report;
  terrain.report.peak_bytes = std::max(report.peak_bytes, grid.report().peak_bytes);
  terrain.report.bytes_exchanged += grid.report().bytes_exchanged;
  terrain.report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return terrain;
}

}  // namespace shardwork
