// How many points lie in each voxel.
#include "voxels/operations/lookup.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct CountPoint {
  const i64* voxels;
  i64 first_voxel;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    if (voxels[index] >= 0) atomic_add(counts + (voxels[index] - first_voxel), 1);
  }
};

}  // namespace

ShardedArray voxel_counts(const VoxelGrid& grid, const Source& points, const Source& batch) {
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    PointInput input = part.input_of(team, points, batch);
    auto counts = Buffer<i64>::result(team.device(), part.voxels.size());
    counts.zero();
    Lookup lookup(team, part, input);
    for (i64 round = 0; round < lookup.rounds(); ++round) {
      const Buffer<i64> voxels = lookup.deliver(round).voxels;
      for_each(team.device(), voxels.size(), CountPoint{voxels.data(), part.voxels.begin, counts.data()});
    }
    return to_slice(std::move(counts), 0);
  });
}

}  // namespace shardwork
