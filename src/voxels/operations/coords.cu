// The coordinates of the active voxels.
#include "voxels/operations/for_each_voxel.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct WriteCoord {
  Coord* coords;

  SW_HD void operator()(const LeavesView& leaves, i64 leaf, u32 offset, i64 voxel) const {
    coords[voxel] = child_origin<3, 0>(leaves.site_of(leaf).voxel, offset);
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
