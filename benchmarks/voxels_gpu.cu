// Times voxelize on float32 points in random order that are already on the GPU, at voxel size 1.
// An argument keeps only the rows whose name contains it.
#include <cstdio>
#include <string>

#include "inputs.cuh"
#include "shardwork/voxels.hpp"
#include "timing.hpp"

namespace shardwork::benchmark {
namespace {

struct Workload {
  std::string name;
  Cloud shape;
  i64 points;
  GridKind grid;
  int shards;
};

void run(const Workload& workload) {
  const auto device = Device::open(Location::cuda());
  const Buffer<Triple<float>> points(*device, workload.points);
  for_each(*device, points.size(), MakePoint{workload.shape, points.data()});
  device->synchronize();
  const Source source(view_of(&points.data()->x, points.size(), 3, Location::cuda()));
  VoxelOptions options;
  options.grid = workload.grid;
  options.with_buffer = true;
  options.execution.device = "cuda:0";
  options.execution.shards = workload.shards;

  const Timing timing = time_call([&] { return voxelize(source, options); });
  const VoxelGrid grid = voxelize(source, options);
  const GridInfo& info = grid.info();
  std::printf("| %s | %ld | %.2f | %.2f to %.2f | %.3f | %.0f | %.1f%% | %.0f | %s |\n",
              workload.name.c_str(), info.voxels, timing.median_ms, timing.least_ms, timing.most_ms,
              limit_ms(points.bytes() + info.bytes), static_cast<double>(grid.report().peak_bytes) / 1e6,
              100 * static_cast<double>(info.shard_leaves.front()) / static_cast<double>(info.leaves),
              static_cast<double>(grid.report().bytes_exchanged) / 1e6, grid.digest().text().c_str());
}

void run_all(const std::string& filter) {
  constexpr i64 million = 1'000'000;
  const std::vector<Workload> workloads = {
      {"torus, 10M, index", Cloud::torus, 10 * million, GridKind::index, 1},
      {"torus, 100M, index", Cloud::torus, 100 * million, GridKind::index, 1},
      {"torus, 1G, index", Cloud::torus, 1000 * million, GridKind::index, 1},
      {"cube, 10M, index", Cloud::cube, 10 * million, GridKind::index, 1},
      {"torus, 100M, Point grid", Cloud::torus, 100 * million, GridKind::points, 1},
      {"torus, 100M, density", Cloud::torus, 100 * million, GridKind::density, 1},
      {"torus in two distant halves, 100M", Cloud::two_tori, 100 * million, GridKind::index, 1},
      {"torus, 100M, index, 4 shards", Cloud::torus, 100 * million, GridKind::index, 4},
      {"torus, 100M, Point grid, 4 shards", Cloud::torus, 100 * million, GridKind::points, 4},
  };
  std::puts(
      "| input | voxels | ms | range | limit, ms | peak, MB | largest share | exchanged, MB | digest |");
  std::puts("|---|---|---|---|---|---|---|---|---|");
  for (const Workload& workload : workloads) {
    if (workload.name.find(filter) != std::string::npos) run(workload);
  }
}

}  // namespace
}  // namespace shardwork::benchmark

int main(int count, char** arguments) {
  return shardwork::benchmark::run_main(count, arguments, shardwork::benchmark::run_all);
}
