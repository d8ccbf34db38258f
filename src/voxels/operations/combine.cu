// The union and the intersection of two grids.
#include "voxels/build/make_records.hpp"
#include "voxels/leaf_finder.hpp"
#include "voxels/operations/derive.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct LeafOfEither {
  LeavesView first;
  i64 first_count;
  LeavesView second;

  SW_HD LeafRecord operator()(i64 item) const {
    return item < first_count ? first.record_of(item) : second.record_of(item - first_count);
  }
};

struct SiteOfLeaf {
  const LeafRecord* records;

  SW_HD Site operator()(i64 index) const { return records[index].leaf; }
};

struct KeepCommonVoxels {
  FinderView other;
  LeafRecord* records;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = other.leaf_of(records[index].leaf);
    for (int word = 0; word < LeafMask::size; ++word)
      records[index].mask.words[word] &= leaf < 0 ? 0 : other.leaves[leaf].mask.words[word];
  }
};

struct LeafAsRecord {
  LeavesView leaves;

  SW_HD LeafRecord operator()(i64 leaf) const { return leaves.record_of(leaf); }
};

void check_alike(const VoxelGrid& first, const VoxelGrid& second) {
  if (&first.context().state() != &second.context().state())
    throw InputError("the grids have different contexts: build both on the same devices and shards");
  if (first.info().voxel_size != second.info().voxel_size || first.info().origin != second.info().origin)
    throw InputError("the grids have different voxel sizes or origins");
  if (first.info().clouds != second.info().clouds)
    throw InputError("the grids must both be batches of equally many clouds, or both be none");
}

}  // namespace

VoxelGrid grid_union(const VoxelGrid& first, const VoxelGrid& second) {
  check_alike(first, second);
  const VoxelGrid::State& others = second.state();
  return derive_grid(first, [&](Communicator& team, const GridPart& own, GridPart& either) {
    const GridPart& other = others.part_of(team);
    Bounds bounds = Bounds::of(own.info);
    bounds.merge(Bounds::of(other.info));
    const LeafOfEither rule{own.all_leaves(), own.leaves.size(), other.all_leaves()};
    collect_leaves(
        team, {"uniting", bounds, own.leaves.size() + other.leaves.size(), records_by(team.device(), rule)},
        either);
  });
}

// A leaf of the first grid goes to the shard that has it in the second, and stays there as a record.
VoxelGrid grid_intersection(const VoxelGrid& first, const VoxelGrid& second) {
  check_alike(first, second);
  const VoxelGrid::State& others = second.state();
  return derive_grid(first, [&](Communicator& team, const GridPart& own, GridPart& both) {
    Device& device = team.device();
    const GridPart& other = others.part_of(team);
    const LeafFinder finder(device, other, own.leaves.size());
    const auto make = [&](Range leaves) {
      Buffer<LeafRecord> records = make_records(device, leaves, LeafAsRecord{own.all_leaves()});
      if (team.size() > 1)
        records =
            route_to_owners(team, other, records.size(), SiteOfLeaf{records.data()}).send(records.data());
      for_each(device, records.size(), KeepCommonVoxels{finder.view(), records.data()});
      return records;
    };
    collect_leaves(team,
                   {.stage = "intersecting",
                    .bounds = Bounds::of(own.info),
                    .items = own.leaves.size(),
                    .make = make,
                    .bytes_to_make = 3 * i64{sizeof(LeafRecord)} * (team.size() - 1)},
                   both);
  });
}

}  // namespace shardwork
