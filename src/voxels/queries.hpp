// What one shard contributes to each question about a finished grid. Those that take a team are collective.
#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

Slice list_coords(const GridPart& part);
Slice list_stored_counts(const GridPart& part);
Slice look_up(Communicator& team, const GridPart& part, PointInput& points);

/// Writes the number of points in each owned voxel.
void count_points(Communicator& team, const GridPart& part, PointInput& points, i64* counts);

/// `values` is float64, with a row for each of `points`.
Slice average(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values, i64 columns);

}  // namespace shardwork::voxels
