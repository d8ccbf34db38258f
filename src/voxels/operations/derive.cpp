#include "voxels/operations/derive.hpp"

#include "device/message.hpp"

namespace shardwork::voxels {

GridPart blank_like(const GridInfo& info) {
  GridPart part;
  part.info.voxel_size = info.voxel_size;
  part.info.origin = info.origin;
  part.info.clouds = info.clouds;
  return part;
}

VoxelGrid derive_grid(const VoxelGrid& grid, const Derive& derive) {
  auto state = std::make_shared<VoxelGrid::State>(grid.state().team.execution_for_results(), Source());
  state->build([&](Communicator& team) {
    GridPart part = blank_like(grid.info());
    derive(team, grid.state().part_of(team), part);
    return part;
  });
  return VoxelGrid(std::move(state));
}

void check_argument(Communicator& team, const char* name, i64 value, i64 least, i64 greatest) {
  if (value < least || value > greatest)
    throw InputError(message(name, " must be from ", least, " to ", greatest, ", not ", value));
  if (!team.all_equal(value)) throw InputError(message(name, " differs between the ranks"));
}

Bounds grown_bounds(const GridInfo& info, i64 factor, i64 below, i64 above) {
  if (info.voxels == 0) return Bounds::identity();
  GridInfo grown;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const i64 lowest = (info.lowest[axis] * factor) - below;
    const i64 highest = (info.highest[axis] * factor) + above;
    if (lowest < INT32_MIN || highest > INT32_MAX) {
      throw InputError(message("the result would have a voxel at ", lowest < INT32_MIN ? lowest : highest,
                               ", which int32 cannot hold: set an origin near the points"));
    }
    grown.lowest[axis] = static_cast<i32>(lowest);
    grown.highest[axis] = static_cast<i32>(highest);
  }
  return Bounds::of(grown);
}

}  // namespace shardwork::voxels
