#include "device/algorithms/algorithms.hpp"
#include "knn/for_each_costly.hpp"
#include "knn/radius/pairs.hpp"
#include "knn/spatial/nearest.hpp"
#include "knn/spatial/walk.hpp"

namespace shardwork::knn {
namespace {

// A radius may hold all rows, so pieces are short.
constexpr i64 nanoseconds_per_query = 1'000'000;

/// Numbers a query's pairs on from `next`, and writes those that are wanted.
struct PairTaker {
  u32 query;
  float radius;
  i64 next;
  Range wanted;
  Pair* pairs;

  SW_HD float limit() const { return radius; }
  SW_HD bool take(Key key) {
    if (distance_of(key) > radius) return false;
    if (row_of(key) < query) return true;
    if (wanted.contains(next)) pairs[next - wanted.begin] = {query, row_of(key), distance_of(key)};
    ++next;
    return true;
  }
};

/// Without `pairs` it only counts them, into `starts`.
template <class Point>
struct FindPairs {
  Walk<Point> walk;
  float radius;
  i64* starts;
  Range wanted;
  Pair* pairs;

  SW_HD void operator()(i64 place) const {
    const bool counts = pairs == nullptr;
    if (!counts && overlap({starts[place], starts[place + 1]}, wanted).size() == 0) return;
    const Point query = walk.query_at(place);
    PairTaker taker{walk.pairing().queries.number_of(query.row), radius, counts ? 0 : starts[place], wanted,
                    pairs};
    walk.run(place, query, taker);
    if (counts) starts[place] = taker.next;
  }
};

template <class Point>
void hand_on_pairs(const Job& job, const Walk<Point>& walk, float limit, const PairSink& sink) {
  Device& device = job.device();
  const i64 queries = walk.pairing().queries.rows.size();
  const auto starts = Buffer<i64>::zeroed(device, queries + 1);
  for_each_costly(device, queries, nanoseconds_per_query,
                  FindPairs<Point>{walk, limit, starts.data(), {}, nullptr});
  exclusive_scan(device, starts.data(), starts.size());
  const i64 total = starts.read(queries);
  const i64 most_pairs = greater<i64>(1, job.plan.batch_bytes / 4 / i64{sizeof(Pair)});
  for (i64 first = 0; first < total; first += most_pairs) {
    job.team.report("listing pairs", static_cast<double>(first) / static_cast<double>(total));
    Buffer<Pair> pairs(device, lesser(most_pairs, total - first));
    for_each_costly(
        device, queries, nanoseconds_per_query,
        FindPairs<Point>{walk, limit, starts.data(), {first, first + pairs.size()}, pairs.data()});
    sink(std::move(pairs));
  }
}

}  // namespace

void find_pairs_by_tree(const Job& job, const RowTable<float>& rows, float limit, const PairSink& sink) {
  for (const Range batch : rows.batches(job.plan.block_rows)) {
    const Window<float> asking = rows.read(batch);
    SpatialQueries queries;
    rows.visit(job.plan.block_rows, batch.begin, [&](const Window<float>& block) {
      job.team.report("counting pairs", 0);
      if (batch.size() == 0 || block.rows.end <= batch.begin) return;
      const Pairing pairing{job.shape, uncoded(asking), uncoded(block), nullptr, 0, true};
      const SpatialTree tree(job.device(), job.shape, pairing.block);
      with_point_type(job.shape, [&]<class Point>(Point /*type*/) {
        hand_on_pairs(job, Walk<Point>(pairing, tree, queries.order_for(job.device(), pairing)), limit, sink);
      });
    });
  }
}

}  // namespace shardwork::knn
