// What one shard holds of a grid: a consecutive share of each section of the NanoVDB buffer. The shares lie
// end to end in one allocation, which with one shard is the whole buffer.
#pragma once

#include <array>
#include <vector>

#include "team/team.hpp"
#include "voxels/build/topology.hpp"
#include "voxels/nanovdb/format.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

enum class Section : u8 { front, uppers, lowers, leaves, blind_header, points };

/// Consecutive leaves, for kernels. They are numbered from 0, and their voxels from the shard's
/// `first_voxel`.
struct LeavesView {
  u8* bytes;
  i64 leaf_bytes;
  const i64* voxel_starts;
  i64 first_voxel;

  SW_HD nanovdb::Leaf& operator[](i64 leaf) const {
    return *reinterpret_cast<nanovdb::Leaf*>(bytes + (leaf * leaf_bytes));
  }

  template <class T>
  SW_HD T* values(i64 leaf) const {
    return reinterpret_cast<T*>(&(*this)[leaf] + 1);
  }

  SW_HD Range voxels_of(i64 leaf) const {
    return {voxel_starts[leaf] - first_voxel, voxel_starts[leaf + 1] - first_voxel};
  }

  /// The number of active voxels before this offset in this leaf, and in the leaves before.
  SW_HD i64 voxels_before(i64 leaf, u32 offset) const {
    const LeafMask& mask = (*this)[leaf].mask;
    i64 voxels = voxel_starts[leaf] - first_voxel +
                 count_bits(mask.words[offset / 64] & ((u64{1} << (offset % 64)) - 1));
    for (u32 word = 0; word < offset / 64; ++word) voxels += count_bits(mask.words[word]);
    return voxels;
  }
};

/// Consecutive leaves of one shard, with their global numbers.
struct LeafRun {
  Range leaves;
  LeavesView view;

  /// The view's number for a voxel of any leaf of the grid, or -1 if it is not active, or not in this run.
  SW_HD i64 voxel_at(i64 leaf, u32 offset) const {
    if (!leaves.contains(leaf)) return -1;
    const bool is_active = (view[leaf - leaves.begin].mask.words[offset / 64] >> (offset % 64) & 1) != 0;
    return is_active ? view.voxels_before(leaf - leaves.begin, offset) : -1;
  }
};

struct GridPart {
  GridInfo info;
  nanovdb::Layout layout;
  nanovdb::Front front{};
  Topology topology;

  // This shard's shares, in global numbers.
  Range uppers;
  Range lowers;
  Range leaves;
  Range voxels;
  Range points;

  Buffer<i64> voxel_starts;  ///< for each owned leaf and one more, from 0
  Slice storage;
  std::array<Range, 6> sections;  ///< by Section: the bytes of the whole buffer that are held here

  /// Call once `topology` is known. Counts the nodes and deals them out.
  void describe(const Communicator& team, const VoxelOptions& options, i64 rows, i64 skipped);
  /// Deals out the nodes that `info` counts, and makes room for `voxel_starts`.
  void take_shares(const Communicator& team);
  /// Call once `points` is known.
  void allocate(const Communicator& team, i64 point_bytes);
  /// Collective. For a Point grid, of whose points this shard gets `count`.
  void allocate_with_points(Communicator& team, i64 count, i64 point_bytes);
  /// Collective. Call once `voxel_starts` is known.
  void number_voxels(Communicator& team);
  void set_front(const nanovdb::Front& headers);

  Device& device() const { return topology.device(); }
  u8* data(Section section) const;
  /// One for each section that is not empty here.
  std::vector<Slice> slices() const;
  Quantizer quantizer() const { return make_quantizer(info.voxel_size, info.origin); }

  /// The voxels of some owned leaves, numbered from the shard's first.
  Range voxels_in(Range window) const;
  LeafRun run_of(Range window, i64 first_voxel = 0) const;
  LeafRun all_leaves() const { return run_of(leaves); }
};

[[noreturn]] inline void refuse_replay() {
  throw InputError("the source gave other points when it was replayed");
}

}  // namespace shardwork::voxels

namespace shardwork {

struct VoxelGrid::State : JobState<voxels::GridPart> {
  using JobState::JobState;

  /// Runs work(team, part), whose shards make consecutive slices.
  template <class Work>
  ShardedArray collect_slices(const Work& work) {
    return team.collect_slices([&](Communicator& shard) { return work(shard, part_of(shard)); });
  }
};

}  // namespace shardwork
