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

struct UnpackCoord {
  const u64* keys;
  KeyPacking packing;
  Coord* coords;

  SW_HD void operator()(i64 voxel) const { coords[voxel] = packing.unpack(keys[voxel]).voxel; }
};

}  // namespace

ShardedArray voxel_coords(const VoxelGrid& grid) {
  return grid.state_as_built().collect_slices([](Communicator& team, const GridPart& part) {
    auto coords = Buffer<i32>::result(team.device(), 3 * part.voxels.size());
    auto* rows = reinterpret_cast<Coord*>(coords.data());
    if (const std::optional<VoxelKeys>& voxels = part.unwritten_leaves) {
      for_each(team.device(), part.voxels.size(), UnpackCoord{voxels->keys.data(), voxels->packing, rows});
    } else {
      for_each_voxel(part, WriteCoord{rows});
    }
    return to_slice(std::move(coords), 0, 3);
  });
}

}  // namespace shardwork
