#include "voxels/occupancy/point_router.hpp"

#include "team/exchange/route.hpp"
#include "voxels/occupancy/point_passes.hpp"

namespace shardwork::voxels {
namespace {

template <class Place>
struct DropUnwanted {
  const Range* windows;  // ascending
  int shards;
  Place nowhere;
  Place* places;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = leaf_of(places[index]);
    Range candidates{0, shards};
    while (candidates.size() > 1) {
      const i64 middle = candidates.begin + (candidates.size() / 2);
      if (windows[middle].begin <= leaf) {
        candidates.begin = middle;
      } else {
        candidates.end = middle;
      }
    }
    if (!windows[candidates.begin].contains(leaf)) places[index] = nowhere;
  }
};

}  // namespace

PointRouter::PointRouter(Communicator& team, PointInput& input, const Topology& topology,
                         std::vector<Range> batches, i64 table_bytes)
    : team_(team),
      input_(input),
      leaves_(topology.leaves),
      table_(LeafTable::of(topology, table_bytes)),
      batches_(std::move(batches)),
      owned_(topology.owned_leaves(team)),
      window_(owned_) {
  batches_.resize(team.max(batches_.size()));
}

void PointRouter::ask_for(Range window) {
  window_ = window;
  const std::vector<Range> windows = team_.gather(window);
  i64 asked = 0;
  for (const Range each : windows) asked += each.size();
  windows_ = asked == leaves_ ? Buffer<Range>() : Buffer<Range>::copy_of(team_.device(), windows);
}

template <class Place>
Buffer<Place> PointRouter::places_of(const PointBatch& points) const {
  Buffer<Place> places(team_.device(), points.rows.size());
  pass_over(team_.device(), points, table_,
            LocatePoints<Place>{places.data(), points.rows.begin, static_cast<Place>(leaves_ * leaf_voxels)});
  return places;
}

template <class Place>
Buffer<Place> PointRouter::locate(const char* stage, i64 round) {
  const double of_window = static_cast<double>(round) / static_cast<double>(rounds());
  const double leaves_done =
      static_cast<double>(window_.begin - owned_.begin) + (of_window * static_cast<double>(window_.size()));
  team_.report(stage, leaves_done / static_cast<double>(greater<i64>(1, owned_.size())));

  Buffer<Place> places = places_of<Place>(input_.batch(batches_[round]));
  const auto nowhere = static_cast<Place>(leaves_ * leaf_voxels);
  if (windows_.size() > 0)
    for_each(team_.device(), places.size(),
             DropUnwanted<Place>{windows_.data(), team_.size(), nowhere, places.data()});
  return places;
}

template Buffer<u32> PointRouter::places_of<u32>(const PointBatch&) const;
template Buffer<u64> PointRouter::places_of<u64>(const PointBatch&) const;
template Buffer<u32> PointRouter::locate<u32>(const char*, i64);
template Buffer<u64> PointRouter::locate<u64>(const char*, i64);

Splitters PointRouter::splitters() const {
  Splitters splitters = bounded_splitters(leaves_, team_.size());
  for (u64& splitter : splitters) splitter *= leaf_voxels;
  return splitters;
}

void PointRouter::deliver(const char* stage, const std::function<void(const Buffer<u64>&)>& take) {
  for (i64 round = 0; round < rounds(); ++round) {
    Buffer<u64> places = locate<u64>(stage, round);
    if (team_.size() > 1)
      places = Route(team_, places.data(), places.size(), splitters()).send(places.data());
    take(places);
  }
}

}  // namespace shardwork::voxels
