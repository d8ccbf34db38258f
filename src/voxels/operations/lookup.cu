#include "voxels/operations/lookup.hpp"

namespace shardwork::voxels {
namespace {

struct FindVoxel {
  LeafRun owned;
  const u64* places;
  i64* voxels;

  SW_HD void operator()(i64 index) const {
    voxels[index] = owned.voxel_at(leaf_of(places[index]), offset_of(places[index]));
  }
};

}  // namespace

Lookup::Lookup(Communicator& team, const GridPart& part, PointInput& input, i64 scratch_per_row)
    : team_(team), part_(part), router_(team, input, part.topology, scratch_per_row) {}

Delivery Lookup::deliver(i64 round) {
  Delivery delivery{router_.rows_of(round), {}, {}};
  Buffer<u64> places = router_.locate<u64>("looking up points", round);
  if (team_.size() > 1)
    places =
        delivery.route.emplace(team_, places.data(), places.size(), router_.splitters()).send(places.data());
  delivery.voxels = Buffer<i64>(team_.device(), places.size());
  const LeafRun numbered_globally = part_.run_of(part_.leaves, -part_.voxels.begin);
  for_each(team_.device(), places.size(),
           FindVoxel{numbered_globally, places.data(), delivery.voxels.data()});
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
