// Writes OnIndex and float leaves, and what all leaves have in common.
#include "voxels/build/offsets.hpp"
#include "voxels/nanovdb/nodes.hpp"

namespace shardwork::voxels {
namespace {

// One call writes 16 bytes, so that a warp's stores are consecutive: the box, a quarter of the mask, or the
// tail.
struct WriteLeafPiece {
  static constexpr int per_leaf = sizeof(nanovdb::Leaf) / sizeof(WordPair);
  const LeafMask* masks;
  const u64* places;
  const WordPair* lower_keys;
  bool is_index;
  LeavesView leaves;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = index / per_leaf;
    const i64 piece = index % per_leaf;
    WordPair bytes;
    if (piece == 0) {
      const Coord origin =
          leaf_origin(lower_keys[places[leaf] / lower_children], places[leaf] % lower_children);
      bytes = bits_as<WordPair>(nanovdb::box_of(masks[leaf], origin));
    } else if (piece < per_leaf - 1) {
      bytes = reinterpret_cast<const WordPair*>(masks + leaf)[piece - 1];
    } else if (is_index) {
      bytes = {static_cast<u64>(1 + leaves.voxel_starts[leaf]), nanovdb::packed_voxel_counts(masks[leaf])};
    } else {
      return;
    }
    reinterpret_cast<WordPair*>(&leaves[leaf])[piece] = bytes;
  }
};

struct ShiftFirstValue {
  LeavesView leaves;
  u64 amount;

  SW_HD void operator()(i64 leaf) const { leaves[leaf].tail.first += amount; }
};

struct alignas(16) FourValues {
  float values[4];
};

struct WriteFourDensities {
  static constexpr int per_leaf = leaf_voxels / 4;
  const i64* counts;
  LeavesView leaves;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = index / per_leaf;
    const u32 offset = index % per_leaf * 4;
    const u64 active = leaves[leaf].mask.words[offset / 64] >> (offset % 64) & 15;
    FourValues four{};
    if (active != 0) {
      const i64* next = counts + leaves.voxels_before(leaf, offset);
      for (int voxel = 0; voxel < 4; ++voxel) {
        if ((active >> voxel & 1) != 0) four.values[voxel] = static_cast<float>(*next++);
      }
    }
    leaves.values<FourValues>(leaf)[offset / 4] = four;
  }
};

struct WriteLeafStatistics {
  const i64* counts;
  LeavesView leaves;

  SW_HD void operator()(i64 leaf) const {
    leaves[leaf].tail = bits_as<WordPair>(Tally::of(counts, leaves.voxels_of(leaf)).statistics());
  }
};

}  // namespace

void write_leaves(const GridPart& part, const Topology& topology, Range window,
                  const Buffer<LeafMask>& masks) {
  extend_offsets(part.voxel_starts, window.begin - part.leaves.begin, window.size(),
                 CountVoxels{masks.data()});
  const Buffer<u64> places = topology.list_leaves(window);
  for_each(part.device(), window.size() * WriteLeafPiece::per_leaf,
           WriteLeafPiece{masks.data(), places.data(), topology.lower_keys.data(),
                          part.info.kind == GridKind::index, part.run_of(window).view});
}

void add_voxels_of_earlier_shards(const GridPart& part) {
  if (part.voxels.begin == 0) return;
  for_each(part.device(), part.leaves.size(),
           ShiftFirstValue{part.all_leaves(), static_cast<u64>(part.voxels.begin)});
}

void write_densities(const LeafRun& run, const Buffer<i64>& counts) {
  for_each(counts.device(), run.leaves.size() * WriteFourDensities::per_leaf,
           WriteFourDensities{counts.data(), run.view});
  for_each(counts.device(), run.leaves.size(), WriteLeafStatistics{counts.data(), run.view});
}

}  // namespace shardwork::voxels
