// The points of a Point grid, as views of its buffer.
#include "voxels/grid_part.hpp"

namespace shardwork {

ShardedArray stored_points(const VoxelGrid& grid) {
  if (grid.info().kind != GridKind::points) throw InputError("only a Point grid stores its points");
  ShardedArray array{{}, grid.info().points.value_or(0)};
  for (const voxels::GridPart& part : grid.state().parts) {
    const Dtype dtype = part.layout.point_bytes == sizeof(Triple<float>) ? Dtype::float32 : Dtype::float64;
    array.slices.push_back({part.buffer.data(voxels::Section::points), dtype, part.points.begin,
                            part.points.size(), 3, part.buffer.storage().location,
                            part.buffer.storage().owner});
  }
  return array;
}

}  // namespace shardwork
