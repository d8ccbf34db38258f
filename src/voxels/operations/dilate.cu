// Each leaf spreads into itself and the 26 around it, so one step reaches eight voxels.
#include "voxels/build/make_records.hpp"
#include "voxels/operations/derive.hpp"

namespace shardwork {
namespace {

using namespace voxels;

constexpr int leaf_side = 8;
constexpr i64 leaves_around = 27;

/// Moves the voxels of one plane along y, or along z, and loses those that leave it.
SW_HD u64 moved_along_y(u64 plane, int steps) {
  return steps >= 0 ? plane << (8 * steps) : plane >> (-8 * steps);
}
SW_HD u64 moved_along_z(u64 plane, int steps) {
  constexpr u64 each_row = 0x0101010101010101;
  if (steps >= 0) return (plane & (each_row * (0xffU >> steps))) << steps;
  return plane >> -steps & (each_row * (0xffU >> -steps));
}

struct SpreadLeaf {
  LeavesView leaves;
  int radius;

  /// The moves that take a voxel to the leaf on this side, -1, 0 or 1, in that leaf's own coordinates.
  SW_HD Range moves_to(int side) const {
    return overlap({-radius - (leaf_side * side), radius - (leaf_side * side) + 1},
                   {1 - leaf_side, leaf_side});
  }

  SW_HD LeafRecord operator()(i64 item) const {
    const auto place = static_cast<int>(item % leaves_around);
    const Triple<int> side{(place / 9) - 1, (place / 3 % 3) - 1, (place % 3) - 1};
    const LeafRecord from = leaves.record_of(item / leaves_around);
    const Triple<Range> moves{moves_to(side.x), moves_to(side.y), moves_to(side.z)};
    LeafRecord to{from.leaf, {}};
    for (int x = 0; x < leaf_side; ++x) {
      u64 along_x = 0;
      for (int source = 0; source < leaf_side; ++source)
        along_x |= moves.x.contains(x - source) ? from.mask.words[source] : 0;
      u64 along_y = 0;
      for (i64 steps = moves.y.begin; steps < moves.y.end; ++steps)
        along_y |= moved_along_y(along_x, static_cast<int>(steps));
      for (i64 steps = moves.z.begin; steps < moves.z.end; ++steps)
        to.mask.words[x] |= moved_along_z(along_y, static_cast<int>(steps));
    }
    if (to.mask.is_empty()) return to;  // which may lie past int32
    const Coord origin = from.leaf.voxel;
    to.leaf.voxel = {origin.x + (leaf_side * side.x), origin.y + (leaf_side * side.y),
                     origin.z + (leaf_side * side.z)};
    return to;
  }
};

}  // namespace

VoxelGrid dilate(const VoxelGrid& grid, i64 radius) {
  return derive_grid(grid, [&](Communicator& team, const GridPart& original, GridPart& dilated) {
    check_argument(team, "the radius", radius, 0, max_dilation);
    const Bounds bounds = grown_bounds(original.info, 1, radius, radius);
    const i64 steps = greater<i64>(1, divide_up(radius, leaf_side));
    const i64 widest = (2 * steps) - 1;
    const i64 most_items = original.info.leaves * widest * widest * widest * leaves_around;
    for (i64 step = 0; step < steps; ++step) {
      const GridPart& from = step == 0 ? original : dilated;
      const SpreadLeaf spread{from.all_leaves(), static_cast<int>(even_share(radius, step, steps).size())};
      GridPart next = blank_like(original.info);
      collect_leaves(team,
                     {"dilating", bounds, from.leaves.size() * leaves_around,
                      records_by(team.device(), spread), most_items},
                     next);
      dilated = std::move(next);
    }
  });
}

}  // namespace shardwork
