// Where each cloud's voxels start. Each shard counts those that it has of earlier clouds.
#include "team/exchange/all_reduce.hpp"
#include "voxels/grid_part.hpp"

namespace shardwork {
namespace {

using namespace voxels;

struct CountEarlierVoxels {
  LeavesView leaves;
  i64 leaf_count;
  i64* counts;

  SW_HD void operator()(i64 cloud) const {
    const bool is_batch = leaves.clouds != nullptr;
    counts[cloud] =
        leaves
            .voxel_starts[is_batch ? lower_bound(leaves.clouds, {0, leaf_count}, cloud) : cloud * leaf_count];
  }
};

}  // namespace

Slice batch_offsets(const VoxelGrid& grid) {
  return grid.state()
      .team
      .collect([&](Communicator& team) {
        const GridPart& part = grid.state().part_of(team);
        auto offsets = Buffer<i64>::result(team.device(), part.info.clouds.value_or(1) + 1);
        for_each(team.device(), offsets.size(),
                 CountEarlierVoxels{part.all_leaves(), part.leaves.size(), offsets.data()});
        all_reduce(team, offsets.data(), offsets.size(), Plus{});
        return to_slice(std::move(offsets), 0);
      })
      .front();
}

}  // namespace shardwork
