// Finds the leaves of a shard's points, batch by batch, and brings the points' places to the shards that own
// those leaves. A place is a leaf's number times leaf_voxels, plus the offset of a voxel in it.
#pragma once

#include <functional>

#include "team/exchange/splitters.hpp"
#include "voxels/occupancy/leaf_table.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

SW_HD inline i64 leaf_of(u64 place) { return static_cast<i64>(place / leaf_voxels); }
SW_HD inline u32 offset_of(u64 place) { return place % leaf_voxels; }

class PointRouter {
 public:
  /// Collective. The table that finds leaves takes at most `table_bytes`, or some 80 bytes a lower node.
  PointRouter(Communicator& team, PointInput& input, const Topology& topology, std::vector<Range> batches,
              i64 table_bytes);

  /// The same on every shard.
  i64 rounds() const { return std::ssize(batches_); }
  Range rows_of(i64 round) const { return batches_[round]; }
  /// Collective. From now on this shard asks for only these of its leaves.
  void ask_for(Range window);

  /// The places of a round's points. Those that nobody asks for get the place after the last.
  template <class Place>
  Buffer<Place> locate(const char* stage, i64 round);
  /// Of any points, whoever asks for them.
  template <class Place>
  Buffer<Place> places_of(const PointBatch& points) const;
  /// For a Route: splits places as the leaves are split, and drops the place after the last.
  Splitters splitters() const;
  /// Collective. One pass, which calls take(places) with what arrives in each round. With one shard that
  /// includes the places that were not asked for.
  void deliver(const char* stage, const std::function<void(const Buffer<u64>&)>& take);

 private:
  Communicator& team_;
  PointInput& input_;
  i64 leaves_;
  LeafTable table_;
  std::vector<Range> batches_;
  Range owned_;
  Range window_;
  Buffer<Range> windows_;  // of all shards; empty if each asks for all that it owns
};

}  // namespace shardwork::voxels
