#include "flow/grid/partition.hpp"

#include "device/message.hpp"

namespace shardwork {
namespace flow {
namespace {

bool is_wide_enough(GridSize cells, Grid grid) {
  return (grid[0] == 1 || cells[0] / grid[0] >= reach) && (grid[1] == 1 || cells[1] / grid[1] >= reach);
}

}  // namespace

void check_cells(GridSize cells) {
  if (lesser(cells[0], cells[1]) < 1 || greater(cells[0], cells[1]) > most_cells_a_side)
    throw InputError(
        message("a grid has 1 to ", most_cells_a_side, " cells a side, not ", cells[0], " x ", cells[1]));
}

GridSize coarse_cells(GridSize pixels, int coarsen) {
  if (coarsen < 1 || coarsen > max_coarsen)
    throw InputError(message("coarsen must be from 1 to ", max_coarsen, ", not ", coarsen));
  return {divide_up(pixels[0], coarsen), divide_up(pixels[1], coarsen)};
}

Box pixels_of(Box cells, int coarsen, GridSize pixels) {
  const auto along = [&](Range range, i64 count) {
    return overlap(Range{range.begin * coarsen, range.end * coarsen}, {0, count});
  };
  return {along(cells.columns, pixels[0]), along(cells.rows, pixels[1])};
}

std::optional<Grid> least_halo_grid(GridSize cells, int shards) {
  const auto cut_length = [&](Grid grid) { return ((grid[0] - 1) * cells[1]) + ((grid[1] - 1) * cells[0]); };
  std::optional<Grid> best;
  for (int across = 1; across <= shards; ++across) {
    const Grid grid{across, shards / across};
    if (shards % across == 0 && is_wide_enough(cells, grid) &&
        (!best || cut_length(grid) < cut_length(*best)))
      best = grid;
  }
  return best;
}

Grid grid_for(GridSize cells, int shards) {
  check_cells(cells);
  if (shards < 1) throw InputError("there must be at least one shard");
  for (int fewer = shards;; --fewer) {
    const std::optional<Grid> grid = least_halo_grid(cells, fewer);
    if (!grid) continue;
    if (fewer == shards) return *grid;
    throw InputError(message(cells[0], " x ", cells[1], " cells cannot be cut into ", shards,
                             " subdomains that are ", reach,
                             " cells wide: the most shards that fit, below that, is ", fewer));
  }
}

Box edge_of(GridSize cells, int side) {
  std::array<Range, 2> ranges{{{0, cells[0]}, {0, cells[1]}}};
  Range& across = ranges[side / 2];
  across = side % 2 == 0 ? Range{0, 1} : Range{across.end - 1, across.end};
  return {ranges[0], ranges[1]};
}

Box box_of_shard(GridSize cells, Grid grid, int shard) {
  return {even_share(cells[0], shard % grid[0], grid[0]), even_share(cells[1], shard / grid[0], grid[1])};
}

}  // namespace flow

std::array<int, 2> process_grid(std::array<i64, 2> cells, int shards) {
  return flow::grid_for(cells, shards);
}

CellBox subdomain(std::array<i64, 2> cells, int shard, int shards, int coarsen) {
  if (shard < 0 || shard >= shards) throw InputError(message("there is no shard ", shard, " among ", shards));
  const flow::GridSize coarse = flow::coarse_cells(cells, coarsen);
  const flow::Box box =
      flow::pixels_of(flow::box_of_shard(coarse, process_grid(coarse, shards), shard), coarsen, cells);
  return {box.columns.begin, box.columns.end, box.rows.begin, box.rows.end};
}

}  // namespace shardwork
