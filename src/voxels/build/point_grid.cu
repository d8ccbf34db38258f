// Fills a Point grid. Points travel to their leaf's owner and arrive in global order; one stable sort on
// their places then drops them straight into the grid, and the sorted places give the masks and tables.
#include "device/message.hpp"
#include "team/exchange/route.hpp"
#include "voxels/build/point_passes.hpp"
#include "voxels/nanovdb/nodes.hpp"
#include "voxels/operations/lookup.hpp"

namespace shardwork::voxels {
namespace {

template <class Place>
struct FindFirstPoint {
  const Place* places;
  i64 count;
  i64 first_leaf;
  i64* starts;

  SW_HD void operator()(i64 leaf) const {
    starts[leaf] = lower_bound(places, {0, count}, static_cast<u64>(first_leaf + leaf) * leaf_voxels);
  }
};

struct FindCrowdedLeaf {
  const i64* starts;
  i64 least;
  u64* most_points;

  SW_HD void operator()(i64 leaf) const {
    const i64 points = starts[leaf + 1] - starts[leaf];
    if (points > least) atomic_max(most_points, points);
  }
};

// A leaf's table holds, for each voxel, the points up to and including its own. One call writes 8 entries.
template <class Place>
struct WritePointTable {
  static constexpr int per_leaf = leaf_voxels / 8;
  struct alignas(16) Entries {
    u16 ends[8];
  };
  const Place* places;
  const i64* starts;
  i64 first_leaf;
  i64 first_point;
  LeavesView leaves;
  u8* masks;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = index / per_leaf;
    const Range points{starts[leaf], starts[leaf + 1]};
    const auto first_place = static_cast<Place>((first_leaf * leaf_voxels) + (index * 8));
    i64 next = lower_bound(places, points, first_place);
    Entries entries;
    u32 active = 0;
    for (u32 voxel = 0; voxel < 8; ++voxel) {
      for (; next < points.end && places[next] == first_place + voxel; ++next) active |= 1U << voxel;
      entries.ends[voxel] = static_cast<u16>(next - points.begin);
    }
    leaves.values<Entries>(leaf)[index % per_leaf] = entries;
    masks[index] = static_cast<u8>(active);
    if (index % per_leaf == 0)
      leaves[leaf].tail = {static_cast<u64>(first_point + points.begin), static_cast<u64>(points.size())};
  }
};

template <class Place, class Point>
Buffer<LeafMask> place(Communicator& team, GridPart& part, const PointBatch& batch) {
  Device& device = team.device();
  const auto nowhere = static_cast<Place>(part.info.leaves * leaf_voxels);
  Buffer<Place> places(device, batch.rows.size());
  pass_over(device, batch, LeafTable(part.topology), LocatePoints<Place>{places.data(), 0, nowhere});

  const auto* points = static_cast<const Point*>(batch.data);
  Buffer<Point> arrived;
  if (team.size() > 1 || part.info.skipped > 0) {
    const Route to_owners(team, places.data(), places.size(), place_splitters(part.info.leaves, team.size()));
    arrived = to_owners.send(points);
    points = arrived.data();
    places = to_owners.send(places.data());
  }
  part.take_points(team, places.size());
  part.allocate(team, sizeof(Point));

  team.report("sorting points", 0);
  const Buffer<Place> sorted(device, places.size());
  sort_pairs<Place, Point>(device, {places.data(), points},
                           {sorted.data(), reinterpret_cast<Point*>(part.data(Section::points))},
                           places.size(), bits_below(u64{nowhere} + 1));
  return write_point_tables(part.run_of(part.leaves, nullptr), part.points.begin, sorted);
}

template <class Point>
Buffer<LeafMask> place_with_narrowest_keys(Communicator& team, GridPart& part, const PointBatch& batch) {
  return part.info.leaves * leaf_voxels <= UINT32_MAX ? place<u32, Point>(team, part, batch)
                                                      : place<u64, Point>(team, part, batch);
}

}  // namespace

i64 most_points_in_a_leaf(const Buffer<i64>& starts, i64 least) {
  const auto crowded = Buffer<u64>::zeroed(starts.device(), 1);
  for_each(starts.device(), starts.size() - 1, FindCrowdedLeaf{starts.data(), least, crowded.data()});
  const auto points = static_cast<i64>(crowded.read(0));
  if (points > nanovdb::most_leaf_points) {
    throw InputError(message("a leaf of 8 x 8 x 8 voxels holds ", points, " points, and a Point grid allows ",
                             nanovdb::most_leaf_points, ": use a smaller voxel size"));
  }
  return points;
}

template <class Place>
Buffer<LeafMask> write_point_tables(const LeafRun& run, i64 first_point, const Buffer<Place>& sorted) {
  Device& device = sorted.device();
  const i64 leaves = run.leaves.size();
  const Buffer<i64> starts(device, leaves + 1);
  for_each(device, leaves + 1,
           FindFirstPoint<Place>{sorted.data(), sorted.size(), run.leaves.begin, starts.data()});
  most_points_in_a_leaf(starts, nanovdb::most_leaf_points);
  Buffer<LeafMask> masks(device, leaves);
  for_each(device, leaves * WritePointTable<Place>::per_leaf,
           WritePointTable<Place>{sorted.data(), starts.data(), run.leaves.begin, first_point, run.view,
                                  reinterpret_cast<u8*>(masks.data())});
  return masks;
}

template Buffer<LeafMask> write_point_tables(const LeafRun&, i64, const Buffer<u64>&);

Buffer<LeafMask> place_points(Communicator& team, GridPart& part, PointInput& input) {
  const PointBatch batch = input.batch({0, input.rows()});
  return batch.dtype == Dtype::float32 ? place_with_narrowest_keys<Triple<float>>(team, part, batch)
                                       : place_with_narrowest_keys<Triple<double>>(team, part, batch);
}

}  // namespace shardwork::voxels
