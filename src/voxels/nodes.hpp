// Writes a shard's share of the NanoVDB buffer, from the leaves up. Every byte is written.
#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// Each leaf's box and mask, and the rest of an OnIndex leaf.
void write_leaves(const GridPart& part, const Buffer<LeafMask>& masks);

/// The rest of each float leaf, from a count for each owned voxel.
void write_densities(const GridPart& part, const Buffer<i64>& counts);

/// Collective. Allocates a Point grid, moves the points into it, and writes each leaf's table. Returns the
/// masks.
Buffer<LeafMask> place_points(Communicator& team, GridPart& part, PointInput& input);

/// Collective. Lower and upper nodes and the root's tiles; returns the root. `counts` is read for a density
/// grid.
nanovdb::Root write_branches(Communicator& team, const GridPart& part, const Buffer<i64>& upper_starts,
                             const Buffer<i64>& counts);

/// The grid's and the tree's header, the root, and the points' header.
void write_headers(GridPart& part, const nanovdb::Root& root);

}  // namespace shardwork::voxels
