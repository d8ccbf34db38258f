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

/// One NaN on every processor.
SW_HD inline double no_value() { return bits_as<double>(u64{0x7ff8} << 48); }

// The reductions. `values` is float64, with a row for each of `points`.
Slice average(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values, i64 columns);
Slice find_directions(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values,
                      i64 columns);
Slice find_modes(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values,
                 i64 columns);

}  // namespace shardwork::voxels
