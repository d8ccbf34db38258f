// Which leaves and voxels of the whole grid hold a point, found with no sort. Nothing here knows of NanoVDB's
// buffer.
#pragma once

#include "voxels/build/plan.hpp"

namespace shardwork::voxels {

/// Collective. The leaves that any shard's points touch.
Topology unite_leaves(const Job& job, TouchedLeaves touched);

/// The voxels of the leaves that this shard owns. All calls are collective.
class Occupancy {
 public:
  using TakeMasks = std::function<void(Range window, const Buffer<LeafMask>& masks)>;

  /// Sets `topology` as unite_leaves does, and goes on using it.
  Occupancy(const Job& job, TouchedLeaves touched, Topology& topology);

  /// Calls `take` on ascending windows, and at least once.
  void for_each_window(const TakeMasks& take) &&;

 private:
  const Job& job_;
  const Topology& topology_;
  Buffer<LeafMask> resident_masks_;
};

}  // namespace shardwork::voxels
