#include "knn/search/sample.hpp"

#include <unordered_map>

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/select.hpp"
#include "knn/for_each_costly.hpp"
#include "knn/search/search.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::knn {
namespace {

struct DropSelf {
  DrawnRows drawn;
  const Key* with_self;
  int k;
  Key* without;

  SW_HD void operator()(i64 row) const {
    copy_without(drawn(row), with_self + (row * (k + 1)), k, without + (row * k));
  }
};

struct CountFound {
  DrawnRows drawn;
  const u32* places;
  const Key* nearest;
  int k;
  const Key* lists;
  Range rows;
  i64 width;
  i32* found;

  SW_HD void operator()(i64 index) const {
    const i64 row = places != nullptr ? places[drawn(index)] : drawn(index);
    if (!rows.contains(row)) return;
    const Key last_tie = nearest[(index * k) + k - 1] | no_row;
    found[index] = static_cast<i32>(lower_bound(lists + ((row - rows.begin) * width), {0, k}, last_tie));
  }
};

struct HubSet {
  const u32* rows;
  i64 count;

  SW_HD bool contains(u32 row) const {
    const i64 place = lower_bound(rows, {0, count}, row);
    return place < count && rows[place] == row;
  }
};

struct HoldsHub {
  HubSet hubs;
  const u32* rows;

  SW_HD bool operator()(i64 place) const { return hubs.contains(rows[place]); }
};

/// A hub is in a sixteenth of the sample's lists, or more.
Buffer<u32> find_hubs(const Job& job, const Buffer<Key>& nearest) {
  std::unordered_map<u32, i64> lists_of_row;
  std::vector<u32> hubs;
  for (const Key key : nearest.to_vector()) {
    if (++lists_of_row[row_of(key)] == sample_rows / 16) hubs.push_back(row_of(key));
  }
  std::ranges::sort(hubs);
  return hubs.empty() ? Buffer<u32>() : Buffer<u32>::copy_of(job.device(), hubs);
}

// Counts the neighbours by how many cells are nearer to their row than their own cell is.
struct RankCell {
  const Key* nearest;
  int k;
  const u32* places;
  const u32* starts;
  const Key* centre_keys;
  i64 cells;
  HubSet hubs;
  i32* counts;

  SW_HD void operator()(i64 index) const {
    const i64 cell = lower_bound(starts, {0, cells + 1}, places[row_of(nearest[index])] + 1) - 1;
    const Key* keys = centre_keys + (index / k * cells);
    const Key own = keys[cell];
    i64 rank = 0;
    for (i64 other = 0; other < cells; ++other) rank += keys[other] < own ? 1 : 0;
    if (hubs.contains(row_of(nearest[index]))) rank = 0;
    if (rank < most_probes) atomic_add(counts + rank, 1);
  }
};

}  // namespace

Recall Recall::of_sample(i64 rows, int k, i64 sum, i64 squares, double unsampled) {
  const auto slots = static_cast<double>(rows * k);
  const double spread = static_cast<double>((rows * squares) - (sum * sum)) / static_cast<double>(rows);
  return {static_cast<double>(sum) / slots, std::sqrt(spread * unsampled) / slots};
}

Sample::Sample(const Job& job, const Vectors& vectors, Window<float> rows)
    : job_(job),
      drawn_{job.seed, Draw::recall_sample, job.rows, rows.rows.size()},
      rows_(encode(job, std::move(rows))),
      nearest_(job.device(), size() * job.k) {
  Search search(job, job.shape, rows_, job.k + 1, false, job.plan.block_rows);
  search.on_progress = [&](i64 /*pairs*/) { job.team.report("sampling", 0); };
  vectors.read_in_turn(job.plan.block_rows, [&](const CodedRows& block) { search.see(block); });
  const Buffer<Key> mine = std::move(search).finish();
  const Buffer<Key> all =
      merge_lists(job.device(), all_gather(job.team, mine.data(), mine.size()), job.team.size(), job.k + 1);
  for_each(job.device(), size(), DropSelf{drawn_, all.data(), job.k, nearest_.data()});
  if (job.shape.is_dot()) hubs_ = find_hubs(job, nearest_);
}

Buffer<i64> Sample::hubs_among(const InvertedLists& inverted, Range places) const {
  return select_indices(job_.device(), places.size(),
                        HoldsHub{{hubs_.data(), hubs_.size()}, inverted.order.data() + places.begin});
}

Recall Sample::recall_of(const RowTable<Key>& lists, const InvertedLists* inverted) const {
  const auto found = Buffer<i32>::zeroed(job_.device(), size());
  for (const Range rows : lists.batches(job_.plan.block_rows)) {
    for_each(job_.device(), size(),
             CountFound{drawn_, inverted != nullptr ? inverted->places.data() : nullptr, nearest_.data(),
                        job_.k, lists.read(rows).data, rows, lists.width(), found.data()});
  }
  all_reduce(job_.team, found.data(), size(), Plus{});
  i64 sum = 0;
  i64 squares = 0;
  for (const i64 count : found.to_vector()) {
    sum += count;
    squares += count * count;
  }
  return Recall::of_sample(size(), job_.k, sum, squares,
                           1 - (static_cast<double>(size()) / static_cast<double>(job_.rows)));
}

std::vector<double> Sample::coverage_of(const InvertedLists& inverted) const {
  Device& device = job_.device();
  const auto counts = Buffer<i32>::zeroed(device, most_probes);
  const Range mine = even_share(size(), job_.team.rank(), job_.team.size());
  const i64 step = job_.batch_rows(8 * job_.cell_count());
  for (i64 first = mine.begin; first < mine.end; first += step) {
    const i64 rows = lesser(step, mine.end - first);
    const CodedRows some{rows_.values + (first * job_.shape.pitch()), nullptr, nullptr, {0, rows}};
    const Buffer<Key> keys = measure_centres(job_, some, inverted.centres);
    for_each_costly(device, rows * job_.k, job_.cell_count(),
                    RankCell{nearest_.data() + (first * job_.k),
                             job_.k,
                             inverted.places.data(),
                             inverted.starts.data(),
                             keys.data(),
                             job_.cell_count(),
                             {hubs_.data(), hubs_.size()},
                             counts.data()});
  }
  all_reduce(job_.team, counts.data(), counts.size(), Plus{});
  std::vector<double> coverage{0};
  i64 covered = 0;
  for (const i32 count : counts.to_vector())
    coverage.push_back(static_cast<double>(covered += count) / static_cast<double>(size() * job_.k));
  return coverage;
}

}  // namespace shardwork::knn
