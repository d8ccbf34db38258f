#include "knn/search/shortlist.hpp"

#include "device/launch.hpp"

namespace shardwork::knn {
namespace {

int capacity_for(int width) { return (6 * width) + 64; }

// With twice as many groups as keys, the best picks are within the nearest 1.4 times as many rows.
int groups_for(int width) { return static_cast<int>(round_up(2 * i64{width}, Pick::group_multiple)); }

// Picks differ in their places, so each has its own rank. An index stands for eight of them.
struct ShortlistPicks {
  Pick pick;
  int wanted;
  Shortlists shortlists;

  SW_HD static Octet<int> ranks_of(const Octet<float>& own, const float* all, int groups) {
    Octet<int> ranks{};
    for (int first = 0; first < groups; first += 8) {
      for (const float other : octet_at(all + first).values) {
#ifndef __CUDA_ARCH__
#pragma omp simd
#endif
        for (int index = 0; index < 8; ++index) ranks.values[index] += other > own.values[index] ? 1 : 0;
      }
    }
    return ranks;
  }

  SW_HD void operator()(i64 octet) const {
    const i64 entry = static_cast<u32>(octet) / static_cast<u32>(pick.groups / 8);
    const i64 first = (8 * octet) - (entry * pick.groups);
    const i64 query = pick.entries.lists[entry];
    const Range rows = pick.rows_of(pick.entries.ranges[entry]);
    if (first == 0) shortlists.counts[query] = static_cast<u32>(lesser<i64>(wanted, rows.size()));
    const Octet<float> own = octet_at(pick.picks + (8 * octet));
    const Octet<int> ranks = ranks_of(own, pick.picks + (entry * pick.groups), pick.groups);
    for (int index = 0; index < 8; ++index) {
      if (ranks.values[index] >= wanted || first + index >= rows.size()) continue;
      shortlists.rows[(query * shortlists.capacity) + ranks.values[index]] =
          static_cast<u32>(rows.begin - pick.entries.pairing.block.rows.begin) +
          (bits_as<u32>(own.values[index]) & Pick::place_mask(rows));
    }
  }
};

struct FreezeFilter {
  Pairing pairing;
  i64 first_row;
  Filter* filters;
  u32* counts;

  SW_HD void operator()(i64 query) const {
    filters[query] = filter_for(pairing.shape, pairing.queries.summaries[query],
                                pairing.lists[((query + 1) * pairing.width) - 1], first_row);
    counts[query] = 0;
  }
};

}  // namespace

Shortlister::Shortlister(const Job& job, i64 queries, int width)
    : job_(job),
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
  for_each(device, picks.size() / 8,
           ShortlistPicks{pick, pairing.width + (pairing.skips_self ? 1 : 0), shortlists_});
  rerank(entries, {}, false);
}

void Shortlister::prefilter(const Entries& entries, i64 ranges, Range rows) const {
  Device& device = job_.device();
  job_.limit_queue(entries.count * (rows.size() / ranges));
  const Buffer<Filter> filters(device, counts_.size());
  for_each(device, filters.size(), FreezeFilter{entries.pairing, rows.begin, filters.data(), counts_.data()});
  run_kernel(device, Prefilter{entries, filters.data(), shortlists_, ranges, rows.size()});
}

void Shortlister::rerank(const Entries& entries, const Probes& probes, bool repeats_lists) const {
  // The kernel knows a repeat by its row, which a renumbered list does not tell.
  run_kernel(job_.device(),
             Rerank{entries, probes, shortlists_, repeats_lists && !entries.pairing.shape.is_renumbered});
}

void Shortlister::offer(const Entries& entries, const Probes& probes, bool starts_lists) const {
  if (entries.count == 0) return;
  if (starts_lists) start_lists(entries);
  // Without probes the one range is the whole block.
  prefilter(entries, probes.keys == nullptr ? 1 : job_.cell_count(), entries.pairing.block.rows);
  rerank(entries, probes, starts_lists);
}

}  // namespace shardwork::knn
