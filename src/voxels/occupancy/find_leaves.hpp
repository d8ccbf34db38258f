// The first pass over a shard's points: which leaves they touch, whoever will own them.
#pragma once

#include <optional>

#include "voxels/occupancy/leaf_table.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

struct TouchedLeaves {
  /// None if the budget has no room for a table with words. Then the topology has only its keys.
  std::optional<LeafTable> table;
  Topology topology;
  i64 skipped = 0;
  /// The voxels of each leaf, if the pass found those too.
  Buffer<LeafMask> masks{};
  /// Above 0 if not even the keys fit: a little more than their number.
  i64 estimated_lowers = 0;
  /// Whether the search gave up, since a sort would be quicker. Then nothing else is set.
  bool are_scattered = false;
};

struct LeafSearch {
  bool skip_invalid = false;
  bool with_buffer = false;
  bool may_give_up = false;
  bool wants_masks = false;
};

/// Throws for the first point that has no voxel, and as soon as the machine cannot hold the grid.
TouchedLeaves find_leaves(Communicator& team, PointInput& input, LeafSearch search);

}  // namespace shardwork::voxels
