// A window has a bin for each sender, since the input's order is by sender first. One pass sizes the bins,
// and a second fills them.
#include "voxels/build/deal_points.hpp"

#include "team/exchange/route.hpp"
#include "voxels/grid_part.hpp"

namespace shardwork::voxels {
namespace {

// Points that lie in no window get the bin after the last.
template <class Place>
struct FindBin {
  const Place* places;
  const i64* window_ends;
  i64 windows;
  const i64* arrivals;
  int senders;
  u32* bins;

  SW_HD void operator()(i64 index) const {
    const i64 window = lower_bound(window_ends, {0, windows}, leaf_of(places[index]) + 1);
    const i64 sender = window == windows ? 0 : lower_bound(arrivals + 1, {0, senders}, index + 1);
    bins[index] = static_cast<u32>((window * senders) + sender);
  }
};

struct SortedBins {
  const u32* bins;
  i64 count;

  /// How many points before this one have its bin.
  SW_HD i64 rank_of(i64 index) const { return index - lower_bound(bins, {0, index}, bins[index]); }
};

template <class Point>
struct StoreInBin {
  SortedBins sorted;
  const Point* points;
  const i64* cursors;
  i64 capacity;
  Point* stored;

  SW_HD void operator()(i64 index) const {
    const i64 position = cursors[sorted.bins[index]] + sorted.rank_of(index);
    if (position < capacity) stored[position] = points[index];
  }
};

struct AdvanceCursor {
  SortedBins sorted;
  i64* cursors;

  SW_HD void operator()(i64 index) const {
    const bool is_last = index + 1 == sorted.count || sorted.bins[index + 1] != sorted.bins[index];
    if (is_last) cursors[sorted.bins[index]] += sorted.rank_of(index) + 1;
  }
};

template <class Place, class Point>
class Dealer {
 public:
  Dealer(const Job& job, PointRouter& router, const std::vector<PointWindow>& windows)
      : job_(job),
        device_(job.device()),
        router_(router),
        windows_(windows),
        window_ends_(Buffer<i64>::result(device_, std::ssize(windows))),
        cursors_(Buffer<i64>::result(device_, (window_ends_.size() * job.team.size()) + 1)) {
    std::vector<i64> ends(windows.size());
    std::ranges::transform(windows, ends.begin(),
                           [](const PointWindow& window) { return window.leaves.end; });
    device_.copy_in(window_ends_.data(), ends.data(), Location::host(), window_ends_.bytes());
  }

  void deal(Point* stored) {
    cursors_.zero();
    pass("counting points", nullptr);
    exclusive_scan(device_, cursors_.data(), cursors_.size());
    const std::vector<i64> starts = cursors_.to_vector();
    for (std::size_t window = 0; window < windows_.size(); ++window) {
      if (starts[(window + 1) * job_.team.size()] != windows_[window].points.end) refuse_replay();
    }
    capacity_ = starts.back();
    pass("placing points", stored);
    const std::vector<i64> ends = cursors_.to_vector();
    if (!std::equal(starts.begin() + 1, starts.end(), ends.begin())) refuse_replay();
  }

 private:
  void pass(const char* doing, Point* stored) {
    for (i64 round = 0; round < router_.rounds(); ++round) {
      const Buffer<Place> places = router_.locate<Place>(doing, round);
      const auto* points = static_cast<const Point*>(job_.input.batch(router_.rows_of(round)).data);
      if (job_.team.size() == 1) {
        add(places, points, {0, places.size()}, stored);
        continue;
      }
      const Route route(job_.team, places.data(), places.size(), router_.splitters());
      const Buffer<Point> arrived = route.send(points);
      add(route.send(places.data()), arrived.data(), route.arrivals(), stored);
    }
  }

  void add(const Buffer<Place>& places, const Point* points, const std::vector<i64>& arrivals,
           Point* stored) {
    const i64 count = places.size();
    const Buffer<u32> bins(device_, count);
    for_each(device_, count,
             FindBin<Place>{places.data(), window_ends_.data(), window_ends_.size(),
                            Buffer<i64>::copy_of(device_, arrivals).data(), job_.team.size(), bins.data()});
    const Buffer<u32> sorted_bins(device_, count);
    const Buffer<Point> sorted_points(device_, count);
    sort_pairs<u32, Point>(device_, {bins.data(), points}, {sorted_bins.data(), sorted_points.data()}, count,
                           bits_below(cursors_.size()));
    const SortedBins sorted{sorted_bins.data(), count};
    if (stored != nullptr)
      for_each(device_, count,
               StoreInBin<Point>{sorted, sorted_points.data(), cursors_.data(), capacity_, stored});
    for_each(device_, count, AdvanceCursor{sorted, cursors_.data()});
  }

  const Job& job_;
  Device& device_;
  PointRouter& router_;
  const std::vector<PointWindow>& windows_;
  Buffer<i64> window_ends_;
  Buffer<i64> cursors_;  // for each bin, where its next point goes
  i64 capacity_ = 0;
};

}  // namespace

template <class Place, class Point>
void deal_points(const Job& job, PointRouter& router, const std::vector<PointWindow>& windows,
                 Point* stored) {
  if (job.team.max(windows.size()) >= UINT32_MAX / job.team.size())
    throw BudgetError("the grid needs too many passes within this memory budget");
  router.ask_for(windows.empty() ? Range{} : Range{windows.front().leaves.begin, windows.back().leaves.end});
  Dealer<Place, Point>(job, router, windows).deal(stored);
}

template void deal_points<u32>(const Job&, PointRouter&, const std::vector<PointWindow>&, Triple<float>*);
template void deal_points<u64>(const Job&, PointRouter&, const std::vector<PointWindow>&, Triple<float>*);
template void deal_points<u32>(const Job&, PointRouter&, const std::vector<PointWindow>&, Triple<double>*);
template void deal_points<u64>(const Job&, PointRouter&, const std::vector<PointWindow>&, Triple<double>*);

}  // namespace shardwork::voxels
