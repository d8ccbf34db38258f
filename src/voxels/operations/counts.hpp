#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/point_router.hpp"

namespace shardwork::voxels {

/// Collective. Adds the router's points to `counts`, which has an entry for each voxel of the run.
void count_points(PointRouter& router, const LeafRun& run, const Buffer<i64>& counts);

}  // namespace shardwork::voxels
