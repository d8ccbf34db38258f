// Writes a shard's share of the NanoVDB buffer, from the leaves up. Every byte is written.
#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/nanovdb/summary.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// Each leaf's box and mask, and the rest of an OnIndex leaf.
void write_leaves(const GridPart& part, const LeafRun& run, i64 first_voxel, const Buffer<LeafMask>& masks);

/// For a density grid, one for each lower node, each upper node and the root; else none.
Buffer<Tally> blank_tallies(const GridPart& part);
/// The rest of each float leaf, from a count for each of the run's voxels. It adds them to the lower nodes'
/// tallies.
void write_densities(const GridPart& part, const LeafRun& run, const Buffer<i64>& counts,
                     const Buffer<Tally>& tallies);
void add_to_tallies(const GridPart& part, const LeafRun& run, const Buffer<i64>& counts,
                    const Buffer<Tally>& tallies);

/// From the first point of each leaf, and then their count. Refuses more than a Point grid allows; 0 if no
/// leaf has over `least`.
i64 most_points_in_a_leaf(const Buffer<i64>& starts, i64 least);
/// Each leaf's table, from the sorted places of its points. Returns the masks.
template <class Place>
Buffer<LeafMask> write_point_tables(const LeafRun& run, i64 first_point, const Buffer<Place>& sorted);

/// Collective. Allocates a Point grid, moves the points into it, and writes each leaf's table. Returns the
/// masks.
Buffer<LeafMask> place_points(Communicator& team, GridPart& part, PointInput& input);

/// Collective. Lower and upper nodes and the root's tiles; returns the root.
nanovdb::Root write_branches(Communicator& team, const GridPart& part, const Buffer<i64>& upper_starts,
                             const Buffer<Tally>& tallies);

/// The grid's and the tree's header, the root, and the points' header.
void write_headers(GridPart& part, const nanovdb::Root& root);

}  // namespace shardwork::voxels
