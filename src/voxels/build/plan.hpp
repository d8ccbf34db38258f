// How a build spends its budget. It is planned after the first pass, since scattered points need a thousand
// times the memory of as many dense ones.
#pragma once

#include <functional>
#include <limits>

#include "shardwork/voxels.hpp"
#include "voxels/occupancy/find_leaves.hpp"
#include "voxels/occupancy/point_router.hpp"

namespace shardwork::voxels {

// The least budget is this much, and so much for each lower node: its key, its slot and its summaries.
inline constexpr i64 least_spare_bytes = 128 << 10;
inline constexpr i64 least_bytes_per_lower = 256;

/// The same on every shard.
struct Plan {
  static constexpr i64 unlimited = std::numeric_limits<i64>::max() / 16;

  /// Whether all of a shard's leaves are one window, and all of the grid stays on its device.
  bool resident = true;
  i64 window_bytes = unlimited;
  i64 batch_bytes = unlimited;
  i64 table_bytes = unlimited;
  i64 node_bytes = 0;
  i64 budget = unlimited;
};

/// What the stages of a build share.
struct Job {
  using Fill = std::function<void(Range window)>;

  /// Collective. Throws BudgetError, with a budget that would do.
  Job(Communicator& shard, PointInput& points, const TouchedLeaves& touched, GridKind kind,
      bool writes_buffer);

  Device& device() const { return team.device(); }
  /// Collective. For passes over the points in batches that fit.
  PointRouter make_router(const Topology& topology) const;

  /// Collective. Calls fill(window) on all owned leaves, and on none while other shards still have some.
  void for_each_window(Range owned, i64 leaf_bytes, const Fill& fill) const;
  /// The leaves also hold items, of which `item_starts` has the first for each owned leaf, and their count.
  void for_each_window(Range owned, const Buffer<i64>& item_starts, i64 item_bytes, const Fill& fill) const;
  /// Collective. Throws BudgetError unless a window can hold a leaf with so many items.
  void require_window(i64 items, i64 item_bytes) const;

  Communicator& team;
  PointInput& input;
  GridKind grid;
  bool with_buffer;
  i64 skipped = 0;  ///< by all shards
  Plan plan;
};

/// A mask, a place, and the first voxel and point, with room to spare.
inline constexpr i64 window_bytes_per_leaf = 96;

/// A window holds its points and their keys as they arrive, as they are sorted, and in between.
constexpr i64 window_bytes_per_point(i64 key_bytes, i64 point_bytes) {
  return (3 * (key_bytes + point_bytes)) + 4;
}

}  // namespace shardwork::voxels
