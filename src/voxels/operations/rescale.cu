// Coarser and finer grids. By any factor, a fine leaf lies within one coarse leaf.
#include "voxels/build/make_records.hpp"
#include "voxels/occupancy/topology.hpp"
#include "voxels/operations/derive.hpp"

namespace shardwork {
namespace {

using namespace voxels;

SW_HD i32 divide_down(i32 index, i32 factor) { return (index / factor) - (index % factor < 0 ? 1 : 0); }

SW_HD Coord parent_of(Coord voxel, i32 factor) {
  return {divide_down(voxel.x, factor), divide_down(voxel.y, factor), divide_down(voxel.z, factor)};
}

struct CoarsenLeaf {
  LeavesView leaves;
  i32 factor;

  SW_HD LeafRecord operator()(i64 leaf) const {
    const Site fine = leaves.site_of(leaf);
    LeafRecord coarse{Site{parent_of(fine.voxel, factor), fine.cloud}.leaf(), {}};
    leaves[leaf].mask.for_each_offset([&](u32 offset) {
      coarse.mask.set(offset_in_leaf(parent_of(child_origin<3, 0>(fine.voxel, offset), factor)));
    });
    return coarse;
  }
};

struct RefineLeaf {
  LeavesView leaves;
  u32 factor;

  SW_HD u32 per_leaf() const { return factor * factor * factor; }

  SW_HD LeafRecord operator()(i64 item) const {
    const i64 leaf = item / per_leaf();
    const auto place = static_cast<u32>(item % per_leaf());
    // In fine voxels, from the corner of the coarse leaf.
    const Triple<u32> first{8 * (place / factor / factor), 8 * (place / factor % factor),
                            8 * (place % factor)};
    LeafRecord fine{leaves.site_of(leaf), {}};
    for (u32 x = 0; x < 8; ++x) {
      const u64 plane = leaves[leaf].mask.words[(first.x + x) / factor];
      for (u32 y = 0; plane != 0 && y < 8; ++y) {
        const u64 row = plane >> (8 * ((first.y + y) / factor)) & 0xff;
        for (u32 z = 0; row != 0 && z < 8; ++z)
          fine.mask.words[x] |= (row >> ((first.z + z) / factor) & 1) << ((8 * y) + z);
      }
    }
    const auto refined = [&](i32 origin, u32 offset) {
      return static_cast<i32>((static_cast<u32>(origin) * factor) + offset);
    };
    const Coord origin = fine.leaf.voxel;
    fine.leaf.voxel = {refined(origin.x, first.x), refined(origin.y, first.y), refined(origin.z, first.z)};
    return fine;
  }
};

/// Keeps the lowest corner of voxel (0, 0, 0) where it is.
void set_voxel_size(GridInfo& info, double times, double over) {
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const double size = info.voxel_size[axis] * times / over;
    info.origin[axis] += (size - info.voxel_size[axis]) / 2;
    info.voxel_size[axis] = size;
  }
  make_quantizer(info.voxel_size, info.origin);  // which refuses what has overflowed
}

}  // namespace

VoxelGrid coarsen(const VoxelGrid& grid, i64 factor) {
  return derive_grid(grid, [&](Communicator& team, const GridPart& fine, GridPart& coarse) {
    check_argument(team, "the factor", factor, 1, max_coarsening);
    set_voxel_size(coarse.info, static_cast<double>(factor), 1);
    const CoarsenLeaf rule{fine.all_leaves(), static_cast<i32>(factor)};
    const nanovdb::Box box = Bounds::of(fine.info).box;
    const Bounds bounds{{parent_of(box.low, rule.factor), parent_of(box.high, rule.factor)}};
    collect_leaves(team, {"coarsening", bounds, fine.leaves.size(), records_by(team.device(), rule)}, coarse);
  });
}

VoxelGrid refine(const VoxelGrid& grid, i64 factor) {
  return derive_grid(grid, [&](Communicator& team, const GridPart& coarse, GridPart& fine) {
    check_argument(team, "the factor", factor, 1, max_refinement);
    set_voxel_size(fine.info, 1, static_cast<double>(factor));
    const RefineLeaf rule{coarse.all_leaves(), static_cast<u32>(factor)};
    const Bounds bounds = grown_bounds(coarse.info, factor, 0, factor - 1);
    check_leaf_count(coarse.info.voxels * rule.per_leaf() / leaf_voxels);
    collect_leaves(
        team, {"refining", bounds, coarse.leaves.size() * rule.per_leaf(), records_by(team.device(), rule)},
        fine);
  });
}

}  // namespace shardwork
