// Fills a density grid whose leaves have their masks: counts the points in each voxel, a window at a time.
#include "voxels/build/values.hpp"
#include "voxels/operations/counts.hpp"

namespace shardwork::voxels {

void fill_densities(const Job& job, const GridPart& part, const Buffer<Tally>& tallies) {
  PointRouter router = job.make_router(part.topology);
  job.for_each_window(part.leaves, part.voxel_starts, sizeof(i64), [&](Range window) {
    const Range voxels = part.voxels_in(window);
    const LeafRun run = part.run_of(window, voxels.begin);
    const auto counts = Buffer<i64>::zeroed(job.device(), voxels.size());
    router.ask_for(window);
    count_points(router, run, counts);
    write_densities(part, run, counts, tallies);
  });
}

}  // namespace shardwork::voxels
