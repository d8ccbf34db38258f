// The coordinates of the active voxels.
#include "voxels/operations/for_each_voxel.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct WriteCoord {
  Coord* coords;

  SW_HD void operator()(const LeavesView& leaves, i64 leaf, u32 offset, i64 voxel) const {
    const Coord low = leaves[leaf].box.low;
    coords[voxel] = child_origin<3, 0>({low.x & ~7, low.y & ~7, low.z & ~7}, offset);
  }
};

}  // namespace

ShardedArray voxel_coords(const VoxelGrid& grid) {
  return grid.state().collect_slices([](Communicator& team, const GridPart& part) {
    auto coords = Buffer<i32>::result(team.device(), 3 * part.voxels.size());
    for_each_voxel(part, WriteCoord{reinterpret_cast<Coord*>(coords.data())});
    return to_slice(std::move(coords), 0, 3);
  });
}

}  // namespace shardwork
