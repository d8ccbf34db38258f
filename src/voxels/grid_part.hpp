// What one shard holds of a grid: a consecutive share of each section of the NanoVDB buffer. The shares lie
// end to end in one allocation, which with one shard is the whole buffer.
#pragma once

#include <array>
#include <vector>

#include "team/team.hpp"
#include "voxels/build/topology.hpp"
#include "voxels/nanovdb/format.hpp"

namespace shardwork::voxels {

enum class Section : u8 { front, uppers, lowers, leaves, blind_header, points };

/// A shard's leaves, for kernels. Leaves and voxels are numbered from the shard's first.
struct LeavesView {
  u8* bytes;
  i64 leaf_bytes;
  const i64* voxel_starts;

  SW_HD nanovdb::Leaf& operator[](i64 leaf) const {
    return *reinterpret_cast<nanovdb::Leaf*>(bytes + (leaf * leaf_bytes));
  }

  template <class T>
  SW_HD T* values(i64 leaf) const {
    return reinterpret_cast<T*>(&(*this)[leaf] + 1);
  }

  /// The number of active voxels before this offset in this leaf, and in the leaves before.
  SW_HD i64 voxels_before(i64 leaf, u32 offset) const {
    const LeafMask& mask = (*this)[leaf].mask;
    i64 voxels = voxel_starts[leaf] + count_bits(mask.words[offset / 64] & ((u64{1} << (offset % 64)) - 1));
    for (u32 word = 0; word < offset / 64; ++word) voxels += count_bits(mask.words[word]);
    return voxels;
  }
};

/// Consecutive leaves of one shard. The view numbers them, and their voxels, from 0.
struct LeafRun {
  Range leaves;
  LeavesView view;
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

  /// Call once `topology` is known. Counts the nodes and deals them out. Returns find_upper_nodes().
  Buffer<i64> describe(const Communicator& team, const VoxelOptions& options, i64 rows, i64 skipped);
  /// Collective. Numbers the points of a Point grid.
  void take_points(Communicator& team, i64 count);
  /// Deals out the nodes that `info` counts.
  void take_shares(const Communicator& team);
  /// Call once `points` is known.
  void allocate(const Communicator& team, i64 point_bytes);
  /// Collective. Call once `voxel_starts` is known.
  void number_voxels(Communicator& team);
  void set_front(const nanovdb::Front& headers);

  Device& device() const { return topology.device(); }
  u8* data(Section section) const;
  /// One for each section that is not empty here.
  std::vector<Slice> slices() const;
  LeavesView leaves_view() const { return {data(Section::leaves), layout.leaf_bytes, voxel_starts.data()}; }
  LeafRun run_of(Range some, const i64* starts) const {
    return {some,
            {data(Section::leaves) + ((some.begin - leaves.begin) * layout.leaf_bytes), layout.leaf_bytes,
             starts}};
  }
};

[[noreturn]] inline void refuse_replay() {
  throw InputError("the source gave other points when it was replayed");
}

}  // namespace shardwork::voxels

namespace shardwork {

struct VoxelGrid::State : JobState<voxels::GridPart> {
  using JobState::JobState;
};

}  // namespace shardwork
