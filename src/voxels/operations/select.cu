// Some of a grid's voxels: those of a mask, or of one cloud.
#include "device/message.hpp"
#include "voxels/build/make_records.hpp"
#include "voxels/operations/derive.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct ApplyMask {
  LeavesView leaves;  // whose voxels count from the first of `is_kept`
  const u8* is_kept;

  SW_HD LeafRecord operator()(i64 leaf) const {
    LeafRecord kept{leaves.site_of(leaf), {}};
    const u8* next = is_kept + leaves.voxels_of(leaf).begin;
    leaves[leaf].mask.for_each_offset([&](u32 offset) {
      if (*next++ != 0) kept.mask.set(offset);
    });
    return kept;
  }
};

struct KeepCloud {
  LeavesView leaves;
  i64 cloud;

  SW_HD LeafRecord operator()(i64 leaf) const {
    const Site site = leaves.site_of(leaf);
    return {{site.voxel, 0}, site.cloud == cloud ? leaves[leaf].mask : LeafMask{}};
  }
};

ShardInput mask_input(Communicator& team, const VoxelGrid& grid, const Source& mask) {
  const SourceFormat format = agree_on_format(team, mask);
  const std::vector<GridPart>& parts = grid.state().parts;
  const Range held{parts.front().voxels.begin, parts.back().voxels.end};
  if (format.columns > 1 || (format.dtypes != 0 && !format.holds_only(Dtype::uint8)))
    throw InputError("the mask must hold one boolean for each voxel");
  if (mask.rows() != held.size())
    throw InputError(message("there are ", held.size(), " voxels but ", mask.rows(), " rows in the mask"));
  const Range own = grid.state().part_of(team).voxels;
  return {team, mask, {own.begin - held.begin, own.end - held.begin}, Dtype::uint8, 1};
}

}  // namespace

VoxelGrid select_voxels(const VoxelGrid& grid, const Source& mask) {
  return derive_grid(grid, [&](Communicator& team, const GridPart& all, GridPart& chosen) {
    Device& device = team.device();
    ShardInput input = mask_input(team, grid, mask);
    const auto make = [&](Range leaves) {
      const i64* starts = all.voxel_starts.data();
      const Range voxels{download_one(device, starts + leaves.begin),
                         download_one(device, starts + leaves.end)};
      return make_records(
          device, leaves,
          ApplyMask{all.run_of(all.leaves, voxels.begin).view, static_cast<const u8*>(input.read(voxels))});
    };
    collect_leaves(team,
                   {.stage = "selecting",
                    .bounds = Bounds::of(all.info),
                    .items = all.leaves.size(),
                    .make = make,
                    .bytes_to_make = leaf_voxels},
                   chosen);
  });
}

VoxelGrid select_cloud(const VoxelGrid& grid, i64 cloud) {
  return derive_grid(grid, [&](Communicator& team, const GridPart& all, GridPart& chosen) {
    check_argument(team, "the cloud", cloud, 0, all.info.clouds.value_or(1) - 1);
    chosen.info.clouds.reset();
    collect_leaves(team,
                   {"selecting", Bounds::of(all.info), all.leaves.size(),
                    records_by(team.device(), KeepCloud{all.all_leaves(), cloud})},
                   chosen);
  });
}

}  // namespace shardwork
