#include "knn/search/shortlist.hpp"

#include "device/launch.hpp"

namespace shardwork::knn {
namespace {

int capacity_for(int width) { return (6 * width) + 64; }

// With twice as many groups as keys, the best picks are within the nearest 1.4 times as many rows.
int groups_for(int width) { return static_cast<int>(round_up(2 * i64{width}, Pick::group_multiple)); }

SW_HD int count_above(const float* picks, int groups, float own) {
  int count = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 8
  for (int first = 0; first < groups; first += 4) {
    const float4 four = *reinterpret_cast<const float4*>(picks + first);
    count += (four.x > own) + (four.y > own) + (four.z > own) + (four.w > own);
  }
#else
#pragma omp simd reduction(+ : count)
  for (int group = 0; group < groups; ++group) count += static_cast<int>(picks[group] > own);
#endif
  return count;
}

// Picks differ in their places, so each has its own rank.
struct ShortlistPick {
  Pick pick;
  int wanted;
  Shortlists shortlists;

  SW_HD void operator()(i64 index) const {
    const i64 entry =
        static_cast<u32>(index / Pick::group_multiple) / static_cast<u32>(pick.groups / Pick::group_multiple);
    const auto group = static_cast<int>(index - (entry * pick.groups));
    const i64 query = pick.entries.lists[entry];
    const Range rows = pick.rows_of(pick.entries.ranges[entry]);
    if (group == 0) shortlists.counts[query] = static_cast<u32>(lesser<i64>(wanted, rows.size()));
    if (group >= rows.size()) return;
    const float own = pick.picks[index];
    const int rank = count_above(pick.picks + (entry * pick.groups), pick.groups, own);
    if (rank >= wanted) return;
    shortlists.rows[(query * shortlists.capacity) + rank] =
        static_cast<u32>(rows.begin - pick.entries.pairing.block.rows.begin) +
        (bits_as<u32>(own) & Pick::place_mask(rows));
  }
};

struct FreezeFilter {
  Pairing pairing;
  Filter* filters;
  u32* counts;

  SW_HD void operator()(i64 query) const {
    filters[query] = filter_for(pairing.shape, pairing.queries.summaries[query],
                                pairing.lists[((query + 1) * pairing.width) - 1], pairing.block.rows.begin);
    counts[query] = 0;
  }
};

}  // namespace

Shortlister::Shortlister(const Job& job, i64 queries, int width, const char* stage, double fraction)
    : job_(job),
      stage_(stage),
      fraction_(fraction),
      counts_(job.device(), queries),
      rows_(job.device(), queries * capacity_for(width)),
      shortlists_{counts_.data(), rows_.data(), capacity_for(width)} {}

i64 Shortlister::bytes_per_query(int width) { return 4 * (i64{capacity_for(width)} + groups_for(width) + 1); }

void Shortlister::start_lists(const Entries& entries) const {
  Device& device = job_.device();
  const Pairing& pairing = entries.pairing;
  const Buffer<float> picks(device, entries.count * groups_for(pairing.width));
  const Pick pick{entries, groups_for(pairing.width), picks.data()};
  run_kernel(device, pick);
  for_each(device, picks.size(),
           ShortlistPick{pick, pairing.width + (pairing.skips_self ? 1 : 0), shortlists_});
  run_kernel(device, Rerank{entries, {}, shortlists_, false});
}

void Shortlister::offer(const Entries& entries, const Probes& probes, bool starts_lists) const {
  // Without probes the one range is the whole block.
  const i64 pairs_per_entry =
      entries.pairing.block.rows.size() / (probes.keys == nullptr ? 1 : job_.cell_count());
  Device& device = job_.device();
  job_.limit_queue(entries.count * pairs_per_entry);
  job_.team.report(stage_, fraction_);
  if (entries.count == 0) return;
  if (starts_lists) start_lists(entries);
  const Buffer<Filter> filters(device, counts_.size());
  for_each(device, filters.size(), FreezeFilter{entries.pairing, filters.data(), counts_.data()});
  run_kernel(device, Prefilter{entries, filters.data(), shortlists_});
  // The kernel knows a repeat by its row, which a renumbered list does not tell.
  run_kernel(device,
             Rerank{entries, probes, shortlists_, starts_lists && !entries.pairing.shape.is_renumbered});
}

}  // namespace shardwork::knn
