// How the grid is cut among the shards.
#pragma once

#include <array>
#include <optional>

#include "flow/grid/box.hpp"

namespace shardwork::flow {

using GridSize = std::array<i64, 2>;
using Grid = std::array<int, 2>;

inline constexpr i64 most_cells_a_side = i64{1} << 30;

void check_cells(GridSize cells);
/// The last in a row or a column may have fewer pixels.
GridSize coarse_cells(GridSize pixels, int coarsen);
Box pixels_of(Box cells, int coarsen, GridSize pixels);
/// Nothing if a subdomain with a neighbour would be narrower than its halo.
std::optional<Grid> least_halo_grid(GridSize cells, int shards);
/// Throws, with the most shards that fit, where that is nothing.
Grid grid_for(GridSize cells, int shards);
/// The cells along a side: west, east, south or north.
Box edge_of(GridSize cells, int side);
/// Shards go across first.
Box box_of_shard(GridSize cells, Grid grid, int shard);

}  // namespace shardwork::flow
