// Fills a Point grid, a window of leaves at a time. Points travel to their leaf's owner; one stable sort on
// their places then drops them straight into the grid, and the sorted places give the masks and tables.
#include "device/message.hpp"
#include "team/exchange/route.hpp"
#include "voxels/build/deal_points.hpp"
#include "voxels/build/offsets.hpp"
#include "voxels/build/values.hpp"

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

struct CountInLeaf {
  const u64* places;
  Range window;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    const i64 leaf = leaf_of(places[index]);
    if (window.contains(leaf)) atomic_add(counts + (leaf - window.begin), 1);
  }
};

struct ReadCount {
  const i64* counts;

  SW_HD i64 operator()(i64 leaf) const { return counts[leaf]; }
};

/// Refuses more than a Point grid allows. It is 0 if no leaf has over `least`.
i64 most_points_in_a_leaf(const Buffer<i64>& point_starts, i64 least) {
  Device& device = point_starts.device();
  const auto crowded = Buffer<u64>::zeroed(device, 1);
  for_each(device, point_starts.size() - 1, FindCrowdedLeaf{point_starts.data(), least, crowded.data()});
  const auto points = static_cast<i64>(crowded.read(0));
  if (points > nanovdb::most_leaf_points) {
    throw InputError(message("a leaf of 8 x 8 x 8 voxels holds ", points, " points, and a Point grid allows ",
                             nanovdb::most_leaf_points, ": use a smaller voxel size"));
  }
  return points;
}

/// The points before each owned leaf, and then all of them.
Buffer<i64> count_leaf_points(const Job& job, PointRouter& router, Range owned) {
  auto point_starts = Buffer<i64>::result(job.device(), owned.size() + 1);
  job.for_each_window(owned, sizeof(i64), [&](Range window) {
    const auto counts = Buffer<i64>::zeroed(job.device(), window.size());
    router.ask_for(window);
    router.deliver("counting points", [&](const Buffer<u64>& places) {
      for_each(job.device(), places.size(), CountInLeaf{places.data(), window, counts.data()});
    });
    extend_offsets(point_starts, window.begin - owned.begin, window.size(), ReadCount{counts.data()});
  });
  return point_starts;
}

template <class Place, class Point>
class PointSorter {
 public:
  PointSorter(const Job& job, const Topology& topology, GridPart& part)
      : job_(job),
        device_(job.device()),
        topology_(topology),
        part_(part),
        router_(job.make_router(topology)) {}

  // One round brings a resident shard all its points, and so counts them too.
  void fill() {
    if (job_.plan.resident) {
      const Arrivals all = receive_all();
      part_.allocate_with_points(job_.team, all.keys.size(), sizeof(Point));
      return write_window(part_.leaves, 0, all);
    }
    constexpr i64 point_bytes = window_bytes_per_point(sizeof(Place), sizeof(Point));
    const Range owned = part_.leaves;
    const Buffer<i64> starts = count_leaf_points(job_, router_, owned);
    job_.require_window(most_points_in_a_leaf(starts, 0), point_bytes);
    part_.allocate_with_points(job_.team, starts.read(owned.size()), sizeof(Point));
    std::vector<PointWindow> windows;
    job_.for_each_window(owned, starts, point_bytes, [&](Range leaves) {
      if (leaves.size() == 0) return;
      windows.push_back(
          {leaves, {starts.read(leaves.begin - owned.begin), starts.read(leaves.end - owned.begin)}});
    });
    deal_points<Place>(job_, router_, windows, stored_points());
    for (const auto& [leaves, points] : windows) {
      job_.team.report("sorting points",
                       static_cast<double>(points.begin) / static_cast<double>(part_.points.size()));
      write_window(leaves, points.begin, read_back(points));
    }
  }

 private:
  struct Arrivals {
    Buffer<Place> keys;
    const Point* points;
    Buffer<Point> storage;  ///< empty if the points are the input's own
  };

  Point* stored_points() const { return reinterpret_cast<Point*>(part_.buffer.data(Section::points)); }

  Arrivals receive_all() {
    Buffer<Place> keys = router_.locate<Place>("placing points", 0);
    const auto* points = static_cast<const Point*>(job_.input.batch(router_.rows_of(0)).data);
    if (job_.team.size() == 1 && job_.skipped == 0) return {std::move(keys), points, {}};
    const Route to_owners(job_.team, keys.data(), keys.size(), router_.splitters());
    Buffer<Point> arrived = to_owners.send(points);
    points = arrived.data();
    return {to_owners.send(keys.data()), points, std::move(arrived)};
  }

  Arrivals read_back(Range stored) const {
    Buffer<Point> storage(device_, stored.size());
    const Point* points = storage.data();
    device_.copy_in(storage.data(), stored_points() + stored.begin, part_.buffer.storage().location,
                    storage.bytes());
    const PointBatch batch{points, job_.input.dtype(), stored, part_.quantizer(), nullptr};
    return {router_.places_of<Place>(batch), points, std::move(storage)};
  }

  /// Moves the points into the grid, and returns their places.
  Buffer<Place> sort(Range window, i64 first_point, const Arrivals& arrived) {
    const i64 count = arrived.keys.size();
    Buffer<Place> places(device_, count);
    Point* target = stored_points() + first_point;
    // The sort goes back and forth, which is slow if a GPU's grid lies on the host.
    const Buffer<Point> staged(device_, part_.buffer.storage().location == device_.location() ? 0 : count);
    sort_pairs<Place, Point>(device_, {arrived.keys.data(), arrived.points},
                             {places.data(), staged.size() > 0 ? staged.data() : target}, count,
                             bits_below((window.end * leaf_voxels) + 1));
    device_.copy_in(target, staged.data(), device_.location(), staged.bytes());
    return places;
  }

  void write_window(Range window, i64 first_point, const Arrivals& arrived) {
    const Buffer<Place> places = sort(window, first_point, arrived);
    const Buffer<i64> starts(device_, window.size() + 1);
    for_each(device_, starts.size(),
             FindFirstPoint<Place>{places.data(), places.size(), window.begin, starts.data()});
    most_points_in_a_leaf(starts, nanovdb::most_leaf_points);
    const Buffer<LeafMask> masks(device_, window.size());
    for_each(
        device_, window.size() * WritePointTable<Place>::per_leaf,
        WritePointTable<Place>{places.data(), starts.data(), window.begin, part_.points.begin + first_point,
                               part_.run_of(window).view, reinterpret_cast<u8*>(masks.data())});
    write_leaves(part_, topology_, window, masks);
  }

  const Job& job_;
  Device& device_;
  const Topology& topology_;
  GridPart& part_;
  PointRouter router_;
};

template <class Point>
void fill_with_narrowest_keys(const Job& job, const Topology& topology, GridPart& part) {
  if (part.info.leaves * leaf_voxels <= UINT32_MAX) {
    PointSorter<u32, Point>(job, topology, part).fill();
  } else {
    PointSorter<u64, Point>(job, topology, part).fill();
  }
}

}  // namespace

void fill_points(const Job& job, const Topology& topology, GridPart& part) {
  if (job.input.dtype() == Dtype::float32) {
    fill_with_narrowest_keys<Triple<float>>(job, topology, part);
  } else {
    fill_with_narrowest_keys<Triple<double>>(job, topology, part);
  }
  write_point_header(part);
}

}  // namespace shardwork::voxels
