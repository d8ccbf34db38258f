// The stages that give a grid's voxels their values. Both are collective.
#pragma once

#include "voxels/build/plan.hpp"
#include "voxels/nanovdb/nodes.hpp"

namespace shardwork::voxels {

void fill_densities(const Job& job, const Topology& topology, const GridPart& part,
                    const Buffer<Tally>& tallies);

/// Allocates a Point grid, moves the points into it, and writes its leaves.
void fill_points(const Job& job, const Topology& topology, GridPart& part);

}  // namespace shardwork::voxels
