// For a grid that does not fit the budget: finds its leaves, and goes over the points again and again for
// those that lie in a few of them. Nothing here grows with the leaves but the topology, which is part of the
// result.
#pragma once

#include <functional>

#include "voxels/build/leaf_table.hpp"
#include "voxels/grid_part.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// A hash set of lower nodes: a LeafTable without its words.
class LowerSet {
 public:
  LowerSet() = default;
  LowerSet(Device& device, i64 room);
  LeafTableView view() const {
    return {{}, static_cast<u32>(keys_.size()), keys_.data(), nullptr, status_.data()};
  }
  TableStatus status() const { return status_.read(0); }

 private:
  Buffer<WordPair> keys_;
  Buffer<TableStatus> status_;
};

/// Points that reached the owner of their leaf, in no order between batches.
struct Arrivals {
  Buffer<u64> keys;  ///< the place, as LocatePoints has it, times the shard count, plus the sender
  Buffer<u8> points;
};

/// All calls are collective.
class Replay {
 public:
  /// Throws BudgetError, with the least that would do.
  Replay(Communicator& team, PointInput& input, bool skip_invalid, Topology& topology);

  i64 skipped() const { return skipped_; }
  /// What the caller may hold during a pass.
  i64 spare_bytes() const { return spare_ / 2; }
  /// Throws unless the caller may hold this much.
  void require(i64 bytes) const;

  /// One pass. Each shard asks for some of the leaves that it owns.
  void deliver(Range leaves, bool with_points, const std::function<void(const Arrivals&)>& take);

 private:
  Buffer<WordPair> find_lower_nodes(bool skip_invalid);
  template <class Action>
  void pass_over(const char* stage, const Action& action);
  std::vector<Range> batches() const;

  Communicator& team_;
  PointInput& input_;
  const Topology& topology_;
  i64 budget_;
  i64 spare_;
  i64 for_lowers_ = 0;
  i64 skipped_ = 0;
  LowerSet lowers_;
  Buffer<u32> numbers_;  // of the lower node in each slot
};

/// Collective.
GridPart build_in_passes(Communicator& team, PointInput& input, const VoxelOptions& options);

}  // namespace shardwork::voxels
