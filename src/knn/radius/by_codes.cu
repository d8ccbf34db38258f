// The codes shortlist each query's rows, which are then measured. Queries whose shortlists overflow go again,
// fewer at a time and with longer ones.
#include "device/algorithms/select.hpp"
#include "knn/radius/pairs.hpp"

namespace shardwork::knn {
namespace {

constexpr i64 first_capacity = 64;
constexpr i64 capacity_growth = 16;
// A shortlisted row, its pair, and the index and copy of one that is near.
constexpr i64 bytes_per_slot = 36;

struct OpenShortlist {
  Pairing pairing;
  Key farthest;
  Filter* filters;
  u32* counts;

  SW_HD void operator()(i64 query) const {
    filters[query] = filter_for(pairing.shape, pairing.queries.summaries[query], farthest, 0);
    counts[query] = 0;
  }
};

struct HasOverflowed {
  Shortlists shortlists;

  SW_HD bool operator()(i64 query) const { return shortlists.has_overflowed(query); }
};

struct IsCandidate {
  Pairing pairing;
  Shortlists shortlists;

  SW_HD bool operator()(i64 slot) const {
    const i64 query = static_cast<u32>(slot) / static_cast<u32>(shortlists.capacity);
    return slot - (query * shortlists.capacity) < shortlists.counts[query] &&
           !shortlists.has_overflowed(query) &&
           pairing.block.number_of(shortlists.rows[slot]) > pairing.queries.number_of(query);
  }
};

struct PairOfSlot {
  Shortlists shortlists;
  const i64* slots;
  Pair* pairs;

  SW_HD void operator()(i64 index) const {
    pairs[index] = {static_cast<u32>(slots[index] / shortlists.capacity), shortlists.rows[slots[index]], 0};
  }
};

struct IsNear {
  const Pair* pairs;
  float limit;

  SW_HD bool operator()(i64 index) const { return pairs[index].distance <= limit; }
};

struct NumberPair {
  Pairing pairing;
  const Pair* measured;
  const i64* near;
  Pair* pairs;

  SW_HD void operator()(i64 index) const {
    const Pair pair = measured[near[index]];
    pairs[index] = {pairing.queries.number_of(pair.query), pairing.block.number_of(pair.row), pair.distance};
  }
};

/// The pairs of any queries with some rows of a block.
class SliceSearch {
 public:
  SliceSearch(const Job& job, const CodedRows& block, Range slice, float limit, const PairSink& sink)
      : job_(job),
        block_(block),
        slice_(slice),
        ends_(sequence(job.device(), 2, static_cast<u32>(slice.begin), static_cast<u32>(slice.size()))),
        limit_(limit),
        sink_(sink) {}

  static i64 most_queries(const Job& job, i64 capacity) {
    return greater<i64>(1, job.batch_rows(bytes_per_slot * capacity) / 2);
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as there are capacities
  void run(const CodedRows& queries, i64 capacity) const {
    const Buffer<i64> overflowed = hand_on_pairs(queries, capacity);
    const i64 longer = lesser(capacity * capacity_growth, slice_.size());
    for (const Range piece : pieces_of({0, overflowed.size() - 1}, most_queries(job_, longer))) {
      job_.team.report_again();
      run(gather_coded(job_, queries, overflowed.data() + piece.begin, piece.size()), longer);
    }
  }

 private:
  /// Returns the queries that it passed over, as from select_indices.
  Buffer<i64> hand_on_pairs(const CodedRows& queries, i64 capacity) const {
    Device& device = job_.device();
    const i64 count = queries.rows.size();
    const Pairing pairing{job_.shape, queries, block_, nullptr, 0, false};
    const Buffer<u32> counts(device, count);
    const Buffer<u32> rows(device, count * capacity);
    const Shortlists shortlists{counts.data(), rows.data(), static_cast<int>(capacity)};
    const Buffer<Filter> filters(device, count);
    for_each(device, count, OpenShortlist{pairing, key_of(limit_, 0), filters.data(), counts.data()});
    run_kernel(device, Prefilter{{pairing, count, sequence<u32>(device, count).data(),
                                  Buffer<u32>::zeroed(device, count).data(), ends_.data()},
                                 filters.data(),
                                 shortlists,
                                 1,
                                 slice_.size()});
    const Buffer<Pair> measured = measure_candidates(pairing, shortlists);
    const Buffer<i64> near = select_indices(device, measured.size(), IsNear{measured.data(), limit_});
    Buffer<Pair> pairs(device, near.size() - 1);
    for_each(device, pairs.size(), NumberPair{pairing, measured.data(), near.data(), pairs.data()});
    sink_(std::move(pairs));
    return select_indices(device, count, HasOverflowed{shortlists});
  }

  Buffer<Pair> measure_candidates(const Pairing& pairing, const Shortlists& shortlists) const {
    Device& device = job_.device();
    const Buffer<i64> slots = select_indices(device, pairing.queries.rows.size() * shortlists.capacity,
                                             IsCandidate{pairing, shortlists});
    Buffer<Pair> pairs(device, slots.size() - 1);
    for_each(device, pairs.size(), PairOfSlot{shortlists, slots.data(), pairs.data()});
    run_kernel(device, Measure{pairing, pairs.data(), pairs.size()});
    return pairs;
  }

  const Job& job_;
  const CodedRows& block_;
  Range slice_;
  Buffer<u32> ends_;
  float limit_;
  const PairSink& sink_;
};

}  // namespace

void find_pairs_by_codes(const Job& job, const Vectors& vectors, float limit, const PairSink& sink) {
  const Device& device = job.device();
  // A slice's codes stay in a GPU's cache, and one query has room for all of its rows.
  const i64 slice_rows =
      lesser((i64{16} << 20) / job.shape.code_stride(), job.plan.batch_bytes / 4 / bytes_per_slot);
  const i64 most_queries = lesser(SliceSearch::most_queries(job, first_capacity),
                                  job.team.max(device.is_cuda() ? i64{65536} : 1024 * i64{device.threads()}));
  const Range own = vectors.table().own();
  for (const Range batch : vectors.table().batches(most_queries)) {
    const CodedWindow queries = vectors.read(batch);
    vectors.visit(batch.begin, [&](const CodedRows& block) {
      if (batch.size() == 0) return;
      for (const Range slice : pieces_of(overlap(block.rows, {batch.begin + 1, job.rows}), slice_rows)) {
        job.team.report("finding pairs",
                        static_cast<double>(batch.begin - own.begin) / static_cast<double>(own.size()));
        SliceSearch(job, block, slice, limit, sink).run(queries, first_capacity);
      }
    });
  }
}

}  // namespace shardwork::knn
