#include "voxels/operations/lookup.hpp"

namespace shardwork::voxels {
namespace {

struct FindPoint {
  PointBatch points;
  FinderView finder;
  i64* voxels;

  SW_HD void operator()(i64 index) const { voxels[index] = finder.voxel_of(points.site(index)); }
};

struct WriteSite {
  PointBatch points;
  Site* sites;

  SW_HD void operator()(i64 index) const { sites[index] = points.site(index); }
};

// One shard may be sent the rows of all.
i64 bytes_per_row(const Communicator& team, i64 scratch_per_row) {
  constexpr i64 bytes_to_send = 64;
  const i64 arrived = i64{sizeof(i64)} + scratch_per_row;
  if (team.size() == 1) return arrived;
  return bytes_to_send + scratch_per_row + (team.size() * (arrived + i64{sizeof(Site)}));
}

}  // namespace

Lookup::Lookup(Communicator& team, const GridPart& part, PointInput& input, i64 scratch_per_row)
    : team_(team),
      part_(part),
      input_(input),
      finder_(team.device(), part, input.total_rows() / team.size()),
      batches_(input.batches(bytes_per_row(team, scratch_per_row))) {
  batches_.resize(team.max(batches_.size()));
}

Delivery Lookup::deliver(i64 round) {
  team_.report("looking up points", static_cast<double>(round) / static_cast<double>(rounds()));
  Device& device = team_.device();
  const Range rows = batches_[round];
  const PointBatch points = input_.batch(rows);
  if (team_.size() == 1) {
    Buffer<i64> voxels(device, rows.size());
    for_each(device, rows.size(), FindPoint{points, finder_.view(), voxels.data()});
    return {rows, std::move(voxels), {}};
  }
  const Buffer<Site> sites(device, rows.size());
  for_each(device, rows.size(), WriteSite{points, sites.data()});
  Route route = route_to_owners(team_, part_, rows.size(), SiteInList{sites.data()});
  Buffer<i64> voxels = finder_.voxels_of(route.send(sites.data()));
  return {rows, std::move(voxels), std::move(route)};
}

}  // namespace shardwork::voxels
