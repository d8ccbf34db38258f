// Writes a shard's share of the NanoVDB buffer, from the leaves up. Every byte is written.
#pragma once

#include "voxels/grid_part.hpp"
#include "voxels/occupancy/topology.hpp"

namespace shardwork::voxels {

/// Nothing can stop a plain copy or fill, so long ones go in pieces.
inline constexpr i64 bytes_between_heartbeats = 128 << 20;

/// Each leaf's box and mask, the rest of an OnIndex leaf, and `voxel_starts`. Windows come in ascending
/// order.
void write_leaves(const GridPart& part, const Topology& topology, Range window,
                  const Buffer<LeafMask>& masks);
/// Until this is called, OnIndex leaves number the voxels as if the shard were the first.
void add_voxels_of_earlier_shards(const GridPart& part);

/// For a density grid, one for each lower node, each upper node and the root; else none.
Buffer<Tally> blank_tallies(const GridPart& part);
/// The rest of each float leaf, from a count for each of the run's voxels.
void write_densities(const LeafRun& run, const Buffer<i64>& counts);
/// Adds them to the lower nodes' tallies.
void add_to_tallies(const Topology& topology, const LeafRun& run, const Buffer<i64>& counts,
                    const Buffer<Tally>& tallies);

/// Any shard can write any branch, also one whose leaves have several owners.
class BranchWriter {
 public:
  /// Collective. Call once the leaves are written.
  BranchWriter(Communicator& team, const GridPart& part, const Topology& topology, Buffer<Tally> tallies);

  /// Waits for the device.
  nanovdb::Root root() const;
  void write_lowers(Range nodes, u8* to) const;
  void write_uppers(Range nodes, u8* to) const;
  /// The bytes before the upper nodes: the headers, the root and its tiles.
  void write_front(u8* to) const;
  /// All of this shard's, and the front if it has that.
  void write_share(const BufferShare& share) const;

 private:
  Communicator& team_;
  const GridPart& part_;
  const Topology& topology_;
  Buffer<Bounds> bounds_;
  Buffer<Tally> tallies_;
};

/// Sets the grid's and the tree's header, and the bounds. Call once `layout` is known.
void describe_front(GridPart& part, const nanovdb::Root& root);
void write_point_header(const GridPart& part);

}  // namespace shardwork::voxels
