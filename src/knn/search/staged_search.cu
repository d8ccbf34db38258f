#include "knn/search/staged_search.hpp"

#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

// A warp picks for its queries alone, so a few queries pick among few rows.
constexpr Range picked_rows{2048, 8192};

/// Cuts a block into pieces. A query gets the piece that holds its own row, or else the nearest: where rows
/// are sorted, its neighbours are there.
struct ChoosePiece {
  Pairing pairing;
  i64 pieces;
  u32* starts;
  u32* piece_of_query;

  SW_HD void operator()(i64 index) const {
    const Range rows = pairing.block.rows;
    if (index <= pieces)
      starts[index] = static_cast<u32>(rows.begin + divide_up(index * rows.size(), pieces));
    if (index >= pairing.queries.rows.size()) return;
    const i64 own = pairing.skips_self ? pairing.queries.rows.begin + index - rows.begin : 0;
    piece_of_query[index] =
        static_cast<u32>(lesser(greater<i64>(own, 0), rows.size() - 1) * pieces / rows.size());
  }
};

struct Tally {
  u64 overflowed;
  u64 shortlisted;
};

/// What a slice's kernels start from.
struct SliceState {
  u32 ends[2];
  Tally tally;
};

/// Lists the queries whose shortlists overflowed, in any order, and empties those.
struct SetAside {
  using Value = Sum;
  static constexpr i64 segment_queries = 512;
  Shortlists shortlists;
  i64 queries;
  u32* overflowed;
  Tally* tally;

  SW_HD Range items(i64 segment) const {
    return overlap({segment * segment_queries, (segment + 1) * segment_queries}, {0, queries});
  }
  SW_HD Sum load(i64 query) const {
    if (!shortlists.has_overflowed(query)) return {shortlists.counts[query]};
    overflowed[atomic_add(&tally->overflowed, 1)] = static_cast<u32>(query);
    shortlists.counts[query] = 0;
    return {static_cast<u64>(shortlists.capacity)};
  }
  SW_HD void store(i64 /*segment*/, Sum sum) const { atomic_add(&tally->shortlisted, sum.total); }
};

// One warp scans the whole slice for a query that overflows, which few queries cannot hide. They get more
// room.
int room_for(i64 queries, i64 most_queries) {
  constexpr i64 hiding_queries = 1 << 18;
  return static_cast<int>(std::clamp<i64>(lesser(most_queries, hiding_queries) / queries, 1, 32));
}

}  // namespace

StagedSearch::StagedSearch(const Job& job, i64 queries, i64 most_queries, int width)
    : job_(job),
      shortlister_(job, queries, width, room_for(queries, most_queries)),
      lists_(sequence<u32>(job.device(), queries)) {}

void StagedSearch::start_lists(const Pairing& pairing) {
  Device& device = job_.device();
  const i64 queries = lists_.size();
  const i64 rows = pairing.block.rows.size();
  const i64 wanted =
      greater(std::clamp(queries, picked_rows.begin, picked_rows.end), 16 * i64{pairing.width});
  const i64 pieces = divide_up(rows, wanted);
  const Buffer<u32> starts(device, pieces + 1);
  const Buffer<u32> piece_of_query(device, queries);
  for_each(device, greater(queries, pieces + 1),
           ChoosePiece{pairing, pieces, starts.data(), piece_of_query.data()});
  shortlister_.start_lists({pairing, queries, lists_.data(), piece_of_query.data(), starts.data()});
  slice_rows_ = divide_up(rows, pieces);
  least_slice_rows_ = wanted / 4;
}

double StagedSearch::offer_slice(const Pairing& pairing, Range slice) const {
  Device& device = job_.device();
  const i64 queries = lists_.size();
  const auto state = Buffer<SliceState>::copy_of(
      device, {SliceState{{static_cast<u32>(slice.begin), static_cast<u32>(slice.end)}, {}}});
  const auto one_range = Buffer<u32>::zeroed(device, queries);
  const Buffer<u32> overflowed(device, queries);
  const Entries entries{pairing, queries, lists_.data(), one_range.data(), state.data()->ends};
  shortlister_.prefilter(entries, 1, slice);
  reduce_segments(device, divide_up(queries, SetAside::segment_queries),
                  SetAside{shortlister_.shortlists(), queries, overflowed.data(), &state.data()->tally});
  shortlister_.rerank(entries, {}, true);

  const Tally tally = state.read(0).tally;
  run_kernel(device, Scan{{pairing, static_cast<i64>(tally.overflowed), overflowed.data(), one_range.data(),
                           entries.range_starts},
                          slice.size() > 512 * i64{pairing.width + 16}});
  return static_cast<double>(tally.shortlisted) / static_cast<double>(queries);
}

// A slice is so long that the mean shortlist is about a quarter full. Then few of them overflow.
void StagedSearch::see(const Pairing& pairing, i64 most_slice_rows,
                       const std::function<void(i64)>& after_slice) {
  constexpr double most_growth = 4;
  if (pairing.block.rows.size() == 0) return;
  if (slice_rows_ == 0) start_lists(pairing);
  for (Range slice{0, pairing.block.rows.begin}; slice.end < pairing.block.rows.end;) {
    const i64 length = lesser(slice_rows_, most_slice_rows);
    slice = overlap({slice.end, slice.end + length}, pairing.block.rows);
    const double filled = offer_slice(pairing, slice) / Shortlister::usual_capacity(pairing.width);
    after_slice(slice.size());
    if (slice.size() < length) return;
    const double growth = lesser(most_growth, 0.4 / greater(filled, 0.01));
    slice_rows_ = greater(least_slice_rows_, static_cast<i64>(growth * static_cast<double>(length)));
  }
}

}  // namespace shardwork::knn
