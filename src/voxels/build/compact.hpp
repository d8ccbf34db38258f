// The ways to a compact grid that need no table of lower nodes. All are collective, and expect `part.info` to
// have the transform.
#pragma once

#include <functional>

#include "voxels/grid_part.hpp"

namespace shardwork::voxels {

struct NodeCount {
  Bounds bounds;
  i64 lowers;
  i64 uppers;

  SW_HD static NodeCount identity() { return {Bounds::identity(), 0, 0}; }
  SW_HD void merge(const NodeCount& other) {
    bounds.merge(other.bounds);
    lowers += other.lowers;
    uppers += other.uppers;
  }
};

/// The last step of every compact grid, once its voxels are numbered.
void describe_nodes(GridPart& part, const NodeCount& all);
/// As describe_nodes, from the leaves.
void count_nodes(Communicator& team, GridPart& part);

/// For a grid of one shard that has its `voxel_starts`.
void write_leaves_of_keys(GridPart& part, const VoxelKeys& voxels);

/// Leaves in any order, which can be made again.
struct LeafSource {
  const char* stage;
  Bounds bounds;  ///< around the voxels of all shards
  i64 items;      ///< of this shard
  /// The records of these items, as a rule one each. All shards call it equally often.
  std::function<Buffer<LeafRecord>(Range items)> make;
  /// For a refusal: the most items that any later step of the call can have, on all shards together.
  i64 later_items = 0;
  /// What `make` holds for each item, beyond a record's worth.
  i64 bytes_to_make = 0;
};

/// Gives the grid the voxels of all records.
void collect_leaves(Communicator& team, const LeafSource& source, GridPart& part);
/// With this much, it is never refused.
i64 bytes_to_collect(i64 items);

/// What a pass over the points finds.
struct Survey {
  Bounds bounds;
  i64 skipped;
  i64 first_bad_row;
  i64 least_cloud;
  i64 greatest_cloud;

  SW_HD static Survey identity() { return {Bounds::identity(), 0, INT64_MAX, 0, -1}; }
  SW_HD void merge(const Survey& other) {
    bounds.merge(other.bounds);
    skipped += other.skipped;
    first_bad_row = lesser(first_bad_row, other.first_bad_row);
    least_cloud = lesser(least_cloud, other.least_cloud);
    greatest_cloud = greater(greatest_cloud, other.greatest_cloud);
  }
};

/// Not collective. Throws for the shard's first point that has no voxel.
Survey survey_points(Communicator& team, PointInput& input, bool skip_invalid);
/// By a sort, from each shard's own survey.
void sort_points(Communicator& team, PointInput& input, const Survey& own, GridPart& part);

}  // namespace shardwork::voxels
