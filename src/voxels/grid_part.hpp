// What one shard holds of a grid: a consecutive share of its leaves, in NanoVDB's form. A compact grid has
// nothing more, and any other has them within its share of the NanoVDB buffer.
#pragma once

#include <mutex>
#include <vector>

#include "team/team.hpp"
#include "voxels/build/key_packing.hpp"
#include "voxels/nanovdb/buffer_share.hpp"
#include "voxels/nanovdb/summary.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// Consecutive leaves, for kernels. They are numbered from 0, and their voxels from the shard's
/// `first_voxel`.
struct LeavesView {
  u8* bytes;
  i64 leaf_bytes;
  const i64* voxel_starts;
  i64 first_voxel;
  const i32* clouds;  ///< null unless the grid is a batch

  SW_HD nanovdb::Leaf& operator[](i64 leaf) const {
    return *reinterpret_cast<nanovdb::Leaf*>(bytes + (leaf * leaf_bytes));
  }

  template <class T>
  SW_HD T* values(i64 leaf) const {
    return reinterpret_cast<T*>(&(*this)[leaf] + 1);
  }

  SW_HD Site site_of(i64 leaf) const {
    return Site{(*this)[leaf].box.low, clouds == nullptr ? 0 : clouds[leaf]}.leaf();
  }
  SW_HD LeafRecord record_of(i64 leaf) const { return {site_of(leaf), (*this)[leaf].mask}; }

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
    const i64 own = leaf - leaves.begin;
    return view[own].mask.has(offset) ? view.voxels_before(own, offset) : -1;
  }
};

struct GridPart {
  GridInfo info;
  nanovdb::Layout layout;
  nanovdb::Front front{};

  // This shard's shares, in global numbers.
  Range leaves;
  Range voxels;
  Range points;

  Buffer<i64> voxel_starts;  ///< for each owned leaf and one more, from 0
  Buffer<i32> clouds;        ///< for each owned leaf of a batch
  Buffer<nanovdb::Leaf> compact_leaves;
  BufferShare buffer;
  bool is_compact = false;
  /// Stands for the leaves of scattered voxels, until VoxelGrid::state is called.
  std::optional<VoxelKeys> unwritten_leaves;
  /// For each shard the key of the first leaf after its own; see Site::key.
  std::vector<WordPair> splitters;

  /// Deals out so many leaves, and makes room for `voxel_starts`.
  void take_leaves(const Communicator& team, i64 count);
  void allocate_compact();
  /// Call once the nodes are counted, and `points` is known.
  void allocate_buffer(const Communicator& team, i64 point_bytes);
  /// Collective. For a Point grid, of whose points this shard gets `count`.
  void allocate_with_points(Communicator& team, i64 count, i64 point_bytes);
  /// Collective. Call once the leaves have their boxes.
  void find_splitters(Communicator& team);
  /// Collective. This shard has so many.
  void number_voxels(Communicator& team, i64 count);
  void set_bounds(const Bounds& bounds);

  Device& device() const { return voxel_starts.device(); }
  Quantizer quantizer() const { return make_quantizer(info.voxel_size, info.origin); }
  /// Collective. Refuses points that come as a batch for a grid that is none, and the reverse.
  PointInput input_of(Communicator& team, const Source& positions, const Source& batch) const;

  /// The voxels of some owned leaves, numbered from the shard's first.
  Range voxels_in(Range window) const;
  LeafRun run_of(Range window, i64 first_voxel = 0) const;
  LeavesView all_leaves() const { return run_of(leaves).view; }
  /// Waits for the device.
  Site read_site(i64 own_leaf) const;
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

  std::atomic<bool> has_unwritten_leaves = false;
  /// Empty until the buffer is asked for.
  std::vector<voxels::BufferShare> written_shares;
  std::recursive_mutex writing;
};

}  // namespace shardwork
