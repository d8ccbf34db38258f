// How many points lie in each voxel.
#include "voxels/operations/counts.hpp"

#include "device/launch.hpp"

namespace shardwork {
namespace voxels {
namespace {

struct CountPoint {
  LeafRun run;
  const u64* places;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    const i64 voxel = run.voxel_at(leaf_of(places[index]), offset_of(places[index]));
    if (voxel >= 0) atomic_add(counts + voxel, 1);
  }
};

}  // namespace

void count_points(PointRouter& router, const LeafRun& run, const Buffer<i64>& counts) {
  router.deliver("counting points", [&](const Buffer<u64>& places) {
    for_each(counts.device(), places.size(), CountPoint{run, places.data(), counts.data()});
  });
}

}  // namespace voxels

ShardedArray voxel_counts(const VoxelGrid& grid, const Source& points) {
  using namespace voxels;
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    PointInput input(team, points, part.quantizer());
    auto counts = Buffer<i64>::result(team.device(), part.voxels.size());
    counts.zero();
    PointRouter router(team, input, part.topology);
    count_points(router, part.all_leaves(), counts);
    return to_slice(std::move(counts), 0);
  });
}

}  // namespace shardwork
