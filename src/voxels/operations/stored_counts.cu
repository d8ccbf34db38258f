// The counts of points that a density or Point grid stores.
#include "voxels/operations/for_each_voxel.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct WriteStoredCount {
  bool is_density;
  i64* counts;

  SW_HD void operator()(const LeavesView& leaves, i64 leaf, u32 offset, i64 voxel) const {
    const u16* ends = leaves.values<u16>(leaf);
    counts[voxel] = is_density ? static_cast<i64>(leaves.values<float>(leaf)[offset])
                               : ends[offset] - (offset == 0 ? 0 : ends[offset - 1]);
  }
};

}  // namespace

ShardedArray stored_counts(const VoxelGrid& grid) {
  if (grid.info().kind == GridKind::index)
    throw InputError("an index grid stores no counts: pass the points to count");
  return grid.state().collect_slices([](Communicator& team, const GridPart& part) {
    auto counts = Buffer<i64>::result(team.device(), part.voxels.size());
    for_each_voxel(part, WriteStoredCount{part.info.kind == GridKind::density, counts.data()});
    return to_slice(std::move(counts), 0);
  });
}

}  // namespace shardwork
