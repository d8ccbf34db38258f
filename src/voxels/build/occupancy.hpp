// Which leaves and voxels hold a point: two passes over the points, with no sort.
#pragma once

#include "voxels/build/leaf_table.hpp"
#include "voxels/build/topology.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// The leaves that one shard's points touch, whoever will own them.
struct TouchedLeaves {
  LeafTable table;
  Topology topology;
  i64 skipped;
};

/// The first pass. Throws for the first point that has no voxel.
TouchedLeaves find_leaves(Communicator& team, PointInput& input, bool skip_invalid);

struct Occupancy {
  Topology topology;       ///< of all shards
  Buffer<LeafMask> masks;  ///< of the leaves that this shard owns
};

/// Collective. The second pass; only (leaf, mask) pairs travel.
Occupancy find_voxels(Communicator& team, PointInput& input, TouchedLeaves touched);

/// The number of voxels before each leaf, and then of all.
Buffer<i64> count_voxels(const Buffer<LeafMask>& masks);

/// Shards own equal, consecutive shares of the leaves, wherever these lie in the tree.
inline Range owned_leaves(const Communicator& team, i64 leaves) {
  return even_share(leaves, team.rank(), team.size());
}

}  // namespace shardwork::voxels
