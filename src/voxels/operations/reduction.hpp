// What the operations share that turn the values of a voxel's points into one.
#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// One NaN on every processor.
SW_HD inline double no_value() { return bits_as<double>(u64{0x7ff8} << 48); }

/// One shard's part of a reduction, which is collective. `values` is float64, with a row for each point.
using Reduce = Slice(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values,
                     i64 columns);

/// Checks the input, and that all ranks ask for this rule, and runs `reduce` on every shard.
ShardedArray run_reduction(const VoxelGrid& grid, const Source& points, const Source& values, Reduction rule,
                           Reduce& reduce);

Slice average(Communicator& team, const GridPart& part, PointInput& points, ShardInput& values, i64 columns);

}  // namespace shardwork::voxels
