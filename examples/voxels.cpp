// Voxelises a helix on two shards, asks which voxel each point is in, and saves the grid.
#include <cmath>
#include <iostream>
#include <vector>

#include <shardwork/voxels.hpp>

namespace sw = shardwork;

int main() try {
  constexpr int count = 100'000;
  std::vector<double> xyz;
  for (int point = 0; point < count; ++point) {
    const double angle = point * 0.001;
    xyz.insert(xyz.end(), {std::cos(angle), std::sin(angle), angle / 20});
  }
  const sw::Source points(sw::view_of(xyz.data(), count, 3));

  sw::VoxelOptions options;
  options.voxel_size = {0.05, 0.05, 0.05};
  options.execution.shards = 2;
  const sw::VoxelGrid grid = sw::voxelize(points, options);
  const std::vector<std::int64_t> voxels = grid.index_of(points).to_vector<std::int64_t>();
  grid.save("helix.nvdb");

  std::cout << grid.info().voxels << " voxels on " << grid.report().device << ", digest "
            << grid.digest().text() << "; the first point is in voxel " << voxels.front() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
