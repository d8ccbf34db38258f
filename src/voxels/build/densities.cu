// Fills a density grid whose leaves have their masks: counts the points in each voxel, a window at a time.
#include "device/launch.hpp"
#include "voxels/build/values.hpp"

namespace shardwork::voxels {
namespace {

struct CountPlace {
  LeafRun run;
  const u64* places;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    const i64 voxel = run.voxel_at(leaf_of(places[index]), offset_of(places[index]));
    if (voxel >= 0) atomic_add(counts + voxel, 1);
  }
};

}  // namespace

void fill_densities(const Job& job, const Topology& topology, const GridPart& part,
                    const Buffer<Tally>& tallies) {
  PointRouter router = job.make_router(topology);
  job.for_each_window(part.leaves, part.voxel_starts, sizeof(i64), [&](Range window) {
    const Range voxels = part.voxels_in(window);
    const LeafRun run = part.run_of(window, voxels.begin);
    const auto counts = Buffer<i64>::zeroed(job.device(), voxels.size());
    router.ask_for(window);
    router.deliver("counting points", [&](const Buffer<u64>& places) {
      for_each(job.device(), places.size(), CountPlace{run, places.data(), counts.data()});
    });
    write_densities(run, counts);
    add_to_tallies(topology, run, counts, tallies);
  });
}

}  // namespace shardwork::voxels
