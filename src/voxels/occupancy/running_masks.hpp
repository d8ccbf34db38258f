// Spares the second pass over points that must be copied to be read. After each batch has marked its leaves,
// they are numbered anew, the masks move to their new numbers, and the batch marks its voxels.
#pragma once

#include "voxels/occupancy/leaf_table.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

class RunningMasks {
 public:
  RunningMasks(Device& device, const LeafTable& table, const PointInput& input);

  /// The table must hold the leaves of these points.
  void add(const PointBatch& points);
  /// A mask for each leaf of the table. Empty if they did not fit, or a second pass costs less.
  Buffer<LeafMask> finish() &&;

 private:
  bool is_worth_moving(i64 bytes) const;
  void give_up();

  Device& device_;
  const LeafTable& table_;
  i64 batch_bytes_ = 0;  // the mean; 0 once it has given up
  Topology topology_;
  Buffer<LeafMask> masks_;
};

}  // namespace shardwork::voxels
