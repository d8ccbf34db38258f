// Fills the leaves of a grid that does not fit the budget, a window of them for each pass over the points.
#include "device/algorithms/select.hpp"
#include "voxels/build/occupancy.hpp"
#include "voxels/build/replay.hpp"
#include "voxels/nanovdb/nodes.hpp"

namespace shardwork::voxels {
namespace {

// A mask, a count and a place, with room to spare.
constexpr i64 bytes_per_leaf = 96;
constexpr i64 bytes_per_point = 104;

/// Collective. Calls fill(leaves) on all owned leaves, and on none while other shards still have some. With
/// `starts`, the leaves of a window hold so few items that these fit too.
template <class Fill>
void for_windows(Communicator& team, const GridPart& part, i64 bytes, const Buffer<i64>* starts,
                 i64 item_bytes, const Fill& fill) {
  for (Range window{part.leaves.begin, part.leaves.begin}; team.max(part.leaves.end - window.end) > 0;) {
    window = overlap({window.end, window.end + (bytes / bytes_per_leaf)}, part.leaves);
    const auto items_to = [&](i64 end) {
      return starts == nullptr
                 ? 0
                 : starts->read(end - part.leaves.begin) - starts->read(window.begin - part.leaves.begin);
    };
    for (Range ends{lesser(window.begin + 1, window.end), window.end}; ends.size() > 0;
         window.end = ends.end) {
      const i64 end = ends.end - (ends.size() / 2);
      const bool fits = (items_to(end) * item_bytes) + ((end - window.begin) * bytes_per_leaf) <= bytes;
      ends = fits ? Range{end, ends.end} : Range{ends.begin, end - 1};
    }
    fill(window);
  }
}

struct Arrival {
  const u64* keys;
  u64 shards;
  i64 first_leaf;

  SW_HD i64 leaf(i64 index) const {
    return static_cast<i64>(keys[index] / shards / leaf_voxels) - first_leaf;
  }
  SW_HD u32 offset(i64 index) const { return keys[index] / shards % leaf_voxels; }
};

struct MarkVoxel : Arrival {
  LeafMask* masks;

  SW_HD void operator()(i64 index) const {
    atomic_or(masks[leaf(index)].words + (offset(index) / 64), u64{1} << (offset(index) % 64));
  }
};

struct CountInVoxel : Arrival {
  LeavesView leaves;
  i64* counts;

  SW_HD void operator()(i64 index) const {
    const bool is_active =
        (leaves[leaf(index)].mask.words[offset(index) / 64] >> (offset(index) % 64) & 1) != 0;
    if (is_active) atomic_add(counts + leaves.voxels_before(leaf(index), offset(index)), 1);
  }
};

struct CountInLeaf : Arrival {
  i64* counts;

  SW_HD void operator()(i64 index) const { atomic_add(counts + leaf(index), 1); }
};

struct ShiftFirstValue {
  LeavesView leaves;
  u64 amount;

  SW_HD void operator()(i64 leaf) const { leaves[leaf].tail.first += amount; }
};

struct DropSender {
  u64 shards;
  u64* keys;

  SW_HD void operator()(i64 index) const { keys[index] /= shards; }
};

class Filler {
 public:
  Filler(Communicator& team, GridPart& part, Replay& replay)
      : team_(team), device_(team.device()), part_(part), replay_(replay) {}

  void fill_masks() {
    part_.voxel_starts = zeroed_starts();
    for_windows(team_, part_, replay_.spare_bytes(), nullptr, 0, [&](Range window) {
      const auto masks = Buffer<LeafMask>::zeroed(device_, window.size());
      replay_.deliver(window, false, [&](const Arrivals& arrived) {
        for_each(device_, arrived.keys.size(), MarkVoxel{arrival(arrived, window), masks.data()});
      });
      write_window(window, masks);
    });
    part_.number_voxels(team_);
    if (part_.info.kind == GridKind::index && part_.voxels.begin > 0)
      for_each(device_, part_.leaves.size(),
               ShiftFirstValue{part_.leaves_view(), static_cast<u64>(part_.voxels.begin)});
  }

  void fill_densities(const Buffer<Tally>& tallies) {
    for_windows(team_, part_, replay_.spare_bytes(), &part_.voxel_starts, sizeof(i64), [&](Range window) {
      const Buffer<i64> starts(device_, window.size() + 1);
      const i64 first = window.begin - part_.leaves.begin;
      shift(device_, part_.voxel_starts.data() + first, starts.size(), -part_.voxel_starts.read(first),
            starts.data());
      const LeafRun run = part_.run_of(window, starts.data());
      const auto counts = Buffer<i64>::zeroed(device_, starts.read(window.size()));
      replay_.deliver(window, false, [&](const Arrivals& arrived) {
        for_each(device_, arrived.keys.size(),
                 CountInVoxel{arrival(arrived, window), run.view, counts.data()});
      });
      write_densities(part_, run, counts, tallies);
    });
  }

  template <class Point>
  void fill_points() {
    const Buffer<i64> point_starts = count_points();
    part_.take_points(team_, point_starts.read(part_.leaves.size()));
    part_.allocate(team_, sizeof(Point));
    part_.voxel_starts = zeroed_starts();
    for_windows(team_, part_, replay_.spare_bytes(), &point_starts, bytes_per_point, [&](Range window) {
      const Range points{point_starts.read(window.begin - part_.leaves.begin),
                         point_starts.read(window.end - part_.leaves.begin)};
      const Buffer<u64> places = sort_points<Point>(window, points);
      write_window(window, write_point_tables(part_.run_of(window, nullptr),
                                              part_.points.begin + points.begin, places));
    });
    part_.number_voxels(team_);
  }

 private:
  Arrival arrival(const Arrivals& arrived, Range window) const {
    return {arrived.keys.data(), static_cast<u64>(team_.size()), window.begin};
  }

  Buffer<i64> zeroed_starts() const {
    auto starts = Buffer<i64>::result(device_, part_.leaves.size() + 1);
    starts.zero();
    return starts;
  }

  /// Carries a running total of the owned leaves on through a window. Returns the total before it.
  i64 extend(const Buffer<i64>& starts, Range window, const Buffer<i64>& in_window) const {
    const i64 first = window.begin - part_.leaves.begin;
    const i64 before = starts.read(first);
    shift(device_, in_window.data(), in_window.size(), before, starts.data() + first);
    return before;
  }

  void write_window(Range window, const Buffer<LeafMask>& masks) const {
    const Buffer<i64> starts = count_voxels(masks);
    write_leaves(part_, part_.run_of(window, starts.data()), extend(part_.voxel_starts, window, starts),
                 masks);
  }

  Buffer<i64> count_points() {
    Buffer<i64> point_starts = zeroed_starts();
    i64 most = 0;
    for_windows(team_, part_, replay_.spare_bytes() * 8, nullptr, 0, [&](Range window) {
      const auto counts = Buffer<i64>::zeroed(device_, window.size() + 1);
      replay_.deliver(window, false, [&](const Arrivals& arrived) {
        for_each(device_, arrived.keys.size(), CountInLeaf{arrival(arrived, window), counts.data()});
      });
      exclusive_scan(device_, counts.data(), counts.size());
      most = greater(most, most_points_in_a_leaf(counts, 0));
      extend(point_starts, window, counts);
    });
    replay_.require((most * bytes_per_point) + bytes_per_leaf);
    return point_starts;
  }

  /// Moves a window's points into the grid, and returns their places.
  template <class Point>
  Buffer<u64> sort_points(Range window, Range points) {
    const Buffer<u64> keys(device_, points.size());
    const Buffer<Point> unsorted(device_, points.size());
    i64 count = 0;
    replay_.deliver(window, true, [&](const Arrivals& arrived) {
      if (count + arrived.keys.size() > points.size()) refuse_replay();
      device_.copy_in(keys.data() + count, arrived.keys.data(), device_.location(), arrived.keys.bytes());
      device_.copy_in(unsorted.data() + count, arrived.points.data(), device_.location(),
                      arrived.points.bytes());
      count += arrived.keys.size();
    });
    if (count != points.size()) refuse_replay();
    Buffer<u64> places(device_, count);
    const auto shards = static_cast<u64>(team_.size());
    {
      // The sort goes back and forth, which a result on the host would make slow.
      const Buffer<Point> sorted(device_, device_.is_cuda() ? count : 0);
      Point* target = reinterpret_cast<Point*>(part_.data(Section::points)) + points.begin;
      sort_pairs<u64, Point>(device_, {keys.data(), unsorted.data()},
                             {places.data(), sorted.size() > 0 ? sorted.data() : target}, count,
                             highest_bit((window.end * leaf_voxels * shards) | 1) + 1);
      device_.copy_in(target, sorted.data(), device_.location(), sorted.bytes());
    }
    for_each(device_, count, DropSender{shards, places.data()});
    return places;
  }

  Communicator& team_;
  Device& device_;
  GridPart& part_;
  Replay& replay_;
};

}  // namespace

GridPart build_in_passes(Communicator& team, PointInput& input, const VoxelOptions& options) {
  GridPart part;
  std::optional<Replay> replay(std::in_place, team, input, options.skip_invalid, part.topology);
  const Buffer<i64> upper_starts = part.describe(team, options, input.total_rows(), replay->skipped());
  Buffer<Tally> tallies = blank_tallies(part);
  Filler filler(team, part, *replay);
  if (options.grid == GridKind::points) {
    input.dtype() == Dtype::float32 ? filler.fill_points<Triple<float>>()
                                    : filler.fill_points<Triple<double>>();
  } else {
    part.allocate(team, 0);
    filler.fill_masks();
    if (options.grid == GridKind::density) filler.fill_densities(tallies);
  }
  replay.reset();
  write_headers(part, write_branches(team, part, upper_starts, tallies));
  return part;
}

}  // namespace shardwork::voxels
