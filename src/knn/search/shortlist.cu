#include "knn/search/shortlist.hpp"

#include "device/launch.hpp"

namespace shardwork::knn {
namespace {

// With twice as many groups as keys, the best picks are within the nearest 1.4 times as many rows.
int groups_for(int width) { return static_cast<int>(round_up(2 * i64{width}, Pick::group_multiple)); }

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

Shortlister::Shortlister(const Job& job, i64 queries, int width, int room)
    : job_(job),
      counts_(job.device(), queries),
      rows_(job.device(), queries * room * usual_capacity(width)),
      shortlists_{counts_.data(), rows_.data(), room * usual_capacity(width)} {}

i64 Shortlister::bytes_per_query(int width) {
  return 4 * (i64{usual_capacity(width)} + groups_for(width) + 1);
}

void Shortlister::start_lists(const Entries& entries) const {
  Device& device = job_.device();
  const Pairing& pairing = entries.pairing;
  const Buffer<float> picks(device, entries.count * groups_for(pairing.width));
  const Pick pick{entries, groups_for(pairing.width), picks.data()};
  run_kernel(device, pick);
  run_kernel(device, ChoosePicks{pick, pairing.width + (pairing.skips_self ? 1 : 0), shortlists_});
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
