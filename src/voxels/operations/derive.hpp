// What the operations share that make one grid from another.
#pragma once

#include "voxels/build/compact.hpp"

namespace shardwork::voxels {

/// Writes `to`, which has the transform and the number of clouds of `from`.
using Derive = std::function<void(Communicator& team, const GridPart& from, GridPart& to)>;

VoxelGrid derive_grid(const VoxelGrid& grid, const Derive& derive);
GridPart blank_like(const GridInfo& info);

/// Collective. Refuses a value that is out of range, or not the same on all ranks.
void check_argument(Communicator& team, const char* name, i64 value, i64 least, i64 greatest);

/// The box from v * factor - below to v * factor + above, for every voxel v. Throws if it passes int32.
Bounds grown_bounds(const GridInfo& info, i64 factor, i64 below, i64 above);

}  // namespace shardwork::voxels
