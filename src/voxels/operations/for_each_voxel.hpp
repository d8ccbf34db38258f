// Runs a rule on every active voxel of a shard.
#pragma once

#include "device/launch.hpp"
#include "voxels/grid_part.hpp"

namespace shardwork::voxels {

template <class Visit>
struct VisitMaskWord {
  LeavesView leaves;
  Visit visit;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = index / LeafMask::size;
    const u32 word = index % LeafMask::size;
    u64 rest = leaves[leaf].mask.words[word];
    if (rest == 0) return;
    for (i64 voxel = leaves.voxels_before(leaf, word * 64); rest != 0; rest &= rest - 1) {
      visit(leaves, leaf, (word * 64) + lowest_bit(rest), voxel++);
    }
  }
};

/// Calls visit(leaves, leaf, offset, voxel), with leaves and voxels numbered from the shard's first.
template <class Visit>
void for_each_voxel(const GridPart& part, const Visit& visit) {
  for_each(part.device(), part.leaves.size() * LeafMask::size,
           VisitMaskWord<Visit>{part.all_leaves(), visit});
}

}  // namespace shardwork::voxels
