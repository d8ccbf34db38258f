#include "voxels/operations/lookup.hpp"

#include "voxels/build/point_passes.hpp"

namespace shardwork::voxels {
namespace {

constexpr i64 route_bytes_per_row = 64;

struct FindVoxel {
  const u64* places;
  Range owned;
  i64 first_voxel;
  LeavesView leaves;
  i64* voxels;

  SW_HD void operator()(i64 index) const {
    const auto leaf = static_cast<i64>(places[index] / leaf_voxels);
    const u32 offset = places[index] % leaf_voxels;
    const bool is_active = owned.contains(leaf) &&
                           (leaves[leaf - owned.begin].mask.words[offset / 64] >> (offset % 64) & 1) != 0;
    voxels[index] = is_active ? first_voxel + leaves.voxels_before(leaf - owned.begin, offset) : -1;
  }
};

}  // namespace

Splitters place_splitters(i64 leaves, int shards) {
  Splitters splitters = bounded_splitters(leaves, shards);
  for (u64& splitter : splitters) splitter *= leaf_voxels;
  return splitters;
}

Lookup::Lookup(Communicator& team, const GridPart& part, PointInput& input, i64 scratch_per_row)
    : team_(team),
      part_(part),
      input_(input),
      table_(part.topology),
      batches_(input.batches(route_bytes_per_row + scratch_per_row)),
      rounds_(team.max<i64>(std::ssize(batches_))) {
  batches_.resize(rounds_);
}

Delivery Lookup::deliver(i64 round) {
  team_.report("looking up points", static_cast<double>(round) / static_cast<double>(rounds_));
  Device& device = team_.device();
  Delivery delivery{batches_[round], {}, {}};
  const i64 leaves = part_.info.leaves;
  Buffer<u64> places(device, delivery.sent.size());
  pass_over(device, input_.batch(delivery.sent), table_,
            LocatePoints<u64>{places.data(), delivery.sent.begin, static_cast<u64>(leaves) * leaf_voxels});
  if (team_.size() > 1) {
    places =
        delivery.route.emplace(team_, places.data(), places.size(), place_splitters(leaves, team_.size()))
            .send(places.data());
  }
  delivery.voxels = Buffer<i64>(device, places.size());
  for_each(device, places.size(),
           FindVoxel{places.data(), part_.leaves, part_.voxels.begin, part_.leaves_view(),
                     delivery.voxels.data()});
  return delivery;
}

ValueDelivery Lookup::deliver(i64 round, ShardInput& values, i64 columns) {
  Delivery delivery = deliver(round);
  const auto* sent = static_cast<const double*>(values.read(delivery.sent));
  if (!delivery.route) return {std::move(delivery.voxels), sent, {}};
  Buffer<double> arrived = delivery.route->send(sent, columns);
  const double* rows = arrived.data();
  return {std::move(delivery.voxels), rows, std::move(arrived)};
}

}  // namespace shardwork::voxels
