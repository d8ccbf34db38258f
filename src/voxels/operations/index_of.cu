// Each point's voxel. The owner of its leaf finds it, and answers.
#include "voxels/operations/lookup.hpp"

namespace shardwork {

ShardedArray index_of(const VoxelGrid& grid, const Source& points, const Source& batch) {
  using namespace voxels;
  return grid.state().collect_slices([&](Communicator& team, const GridPart& part) {
    Device& device = team.device();
    PointInput input = part.input_of(team, points, batch);
    auto rows = Buffer<i64>::result(device, input.rows());
    Lookup lookup(team, part, input);
    for (i64 round = 0; round < lookup.rounds(); ++round) {
      const Delivery delivery = lookup.deliver(round);
      i64* out = rows.data() + delivery.sent.begin;
      if (delivery.route) {
        delivery.route->reply<i64>(delivery.voxels.data(), -1, out);
      } else {
        device.copy_in(out, delivery.voxels.data(), device.location(), delivery.voxels.bytes());
      }
    }
    return to_slice(std::move(rows), 0);
  });
}

}  // namespace shardwork
