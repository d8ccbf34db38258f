// Writes a shard's share of the NanoVDB buffer, from the leaves up. Every byte is written.
#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/nanovdb/summary.hpp"

namespace shardwork::voxels {

/// Nothing can stop a plain copy or fill, so long ones go in pieces.
inline constexpr i64 bytes_between_heartbeats = 128 << 20;

/// Each leaf's box and mask, the rest of an OnIndex leaf, and `voxel_starts`. Windows come in ascending
/// order.
void write_leaves(const GridPart& part, Range window, const Buffer<LeafMask>& masks);
/// Until this is called, OnIndex leaves number the voxels as if the shard were the first.
void add_voxels_of_earlier_shards(const GridPart& part);

/// For a density grid, one for each lower node, each upper node and the root; else none.
Buffer<Tally> blank_tallies(const GridPart& part);
/// The rest of each float leaf, from a count for each of the run's voxels. It adds them to the lower nodes'
/// tallies.
void write_densities(const GridPart& part, const LeafRun& run, const Buffer<i64>& counts,
                     const Buffer<Tally>& tallies);
void add_to_tallies(const GridPart& part, const LeafRun& run, const Buffer<i64>& counts,
                    const Buffer<Tally>& tallies);

/// Collective. Lower and upper nodes and the root's tiles; returns the root.
nanovdb::Root write_branches(Communicator& team, const GridPart& part, const Buffer<Tally>& tallies);

/// The grid's and the tree's header, the root, and the points' header.
void write_headers(GridPart& part, const nanovdb::Root& root);

}  // namespace shardwork::voxels
