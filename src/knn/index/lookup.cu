#include "knn/index/lookup.hpp"

#include "device/algorithms/add_up.hpp"
#include "device/algorithms/select.hpp"
#include "knn/for_each_costly.hpp"
#include "knn/search/least_keys.hpp"
#include "knn/search/search.hpp"
#include "knn/spatial/nearest.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::knn {
namespace {

// With fewer queries for each cell than this, they gain nothing from meeting it together.
constexpr i64 least_queries_per_cell = 3;

struct HasNumber {
  const u32* numbers;

  SW_HD bool operator()(i64 row) const { return numbers[row] != no_row; }
};

struct IsShort {
  const Key* lists;
  int width;

  SW_HD bool operator()(i64 query) const { return lists[((query + 1) * width) - 1] == no_key; }
};

struct RankOwnCell {
  const Key* lists;
  int width;
  Probes nearest;
  Range own_ids;
  const u32* own_cells;
  i32* ranks;

  SW_HD void operator()(i64 index) const {
    const i64 id = row_of(lists[index]);
    if (!own_ids.contains(id)) return;
    i32 rank = 0;
    while (rank < nearest.ranks.end && nearest.range_of(index / width, rank) != own_cells[id - own_ids.begin])
      ++rank;
    ranks[index] = rank;
  }
};

}  // namespace

i64 Lookup::most_queries(int probes) const {
  const i64 list_bytes = 8 * i64{width_};
  const i64 scanning = Search::bytes_per_query(width_) + CellScan::bytes_per_query({0, probes}, width_);
  const i64 most = lesser(job_.batch_rows(scanning + ((job_.team.size() + 2) * list_bytes)) / 2,
                          job_.shape.is_spatial() ? max_vectors : job_.team.min(most_scanning_queries(job_)));
  return greater<i64>(1, most);
}

Buffer<Key> Lookup::merge_shards(Buffer<Key> own) const {
  if (job_.team.size() == 1) return own;
  return merge_lists(job_.device(), all_gather(job_.team, own.data(), own.size()), job_.team.size(), width_);
}

Buffer<Key> Lookup::scan_trees(const CodedRows& queries) const {
  Device& device = job_.device();
  Buffer<Key> lists = filled(device, queries.rows.size() * width_, no_key);
  SpatialQueries batch;
  for (const auto& segment : segments_) {
    segment->visit_own(job_, mask_.allows, [&](const CodedRows& block, const SpatialTree* kept) {
      job_.team.report_again();
      const auto offer = [&](const CodedRows& rows, const SpatialTree& tree) {
        offer_tree(device, {job_.shape, queries, rows, lists.data(), width_, false}, tree, batch, false);
      };
      if (kept != nullptr && !mask_.is_sparse) return offer(block, *kept);
      visit_allowed(block,
                    [&](const CodedRows& rows) { offer(rows, SpatialTree(device, job_.shape, rows)); });
    });
  }
  return lists;
}

void Lookup::visit_allowed(const CodedRows& block, const std::function<void(const CodedRows&)>& see) const {
  if (!mask_.is_sparse) return see(block);
  const Buffer<i64> allowed = select_indices(job_.device(), block.rows.size(), HasNumber{block.numbers});
  for (const Range piece : pieces_of({0, allowed.size() - 1}, divide_up(job_.batch_rows(0), 4)))
    see(gather_coded(job_, block, allowed.data() + piece.begin, piece.size()));
}

Buffer<Key> Lookup::scan_all(const CodedRows& queries) const {
  Search search(job_, job_.shape, queries, width_, false, job_.plan.block_rows);
  search.on_progress = [&](i64 /*pairs*/) { job_.team.report_again(); };
  for (const auto& segment : segments_) {
    segment->visit_own(job_, mask_.allows, [&](const CodedRows& block, const SpatialTree* /*none*/) {
      visit_allowed(block, [&](const CodedRows& rows) { search.see(rows); });
    });
  }
  return std::move(search).finish();
}

Buffer<Key> Lookup::exactly(const CodedRows& queries) const {
  return merge_shards(job_.shape.is_spatial() ? scan_trees(queries) : scan_all(queries));
}

Buffer<Key> Lookup::scan_cell_by_cell(const CodedRows& queries, int probes) const {
  Buffer<Key> lists = filled(job_.device(), queries.rows.size() * width_, no_key);
  const CellScan scan(job_, queries, centres_, {0, probes}, width_, 0);
  for (const auto& segment : segments_) {
    segment->visit_own(job_, mask_.allows, [&](const CodedRows& block, const SpatialTree* /*none*/) {
      scan.offer({job_.shape, queries, block, lists.data(), width_, false}, segment->cell_starts());
    });
  }
  return lists;
}

Buffer<Key> Lookup::scan_query_by_query(const CodedRows& queries, int probes) const {
  Device& device = job_.device();
  const i64 count = queries.rows.size();
  const i64 wanted = device.is_cuda() ? 4096 : device.threads();
  const i64 affordable = job_.batch_rows(Search::bytes_per_query(width_)) / 4;
  const i64 parts = std::clamp<i64>(lesser(wanted, affordable) / count, 1,
                                    lesser<i64>(probes, most_unsorted_keys / width_));
  const Buffer<Key> nearest = nearest_centres(job_, queries, centres_, probes);
  Buffer<Key> lists = filled(device, count * parts * width_, no_key);
  for (const auto& segment : segments_) {
    segment->visit_own(job_, mask_.allows, [&](const CodedRows& block, const SpatialTree* /*none*/) {
      const Entries cells{{job_.shape, queries, block, lists.data(), width_, false},
                          0,
                          nullptr,
                          nullptr,
                          segment->cell_starts()};
      run_kernel(device, ScanProbes{cells, {nearest.data(), probes, {0, probes}}, parts});
    });
  }
  return parts == 1 ? std::move(lists) : least_keys(std::move(lists), count, width_);
}

Buffer<Key> Lookup::by_cells(const CodedRows& queries, int probes) const {
  Device& device = job_.device();
  const i64 count = queries.rows.size();
  const bool are_few = count * probes < least_queries_per_cell * centres_.rows.size();
  Buffer<Key> lists =
      merge_shards(are_few ? scan_query_by_query(queries, probes) : scan_cell_by_cell(queries, probes));
  if (add_up(device, count, IsShort{lists.data(), width_}) == 0) return lists;
  const Buffer<i64> short_ones = select_indices(device, count, IsShort{lists.data(), width_});
  const Buffer<Key> found = exactly(gather_coded(job_, queries, short_ones.data(), short_ones.size() - 1));
  scatter_rows(device, found, short_ones.data(), width_, lists.data());
  return lists;
}

std::vector<i32> Lookup::ranks_of_cells(const CodedRows& queries, const Buffer<Key>& lists,
                                        int probes) const {
  const Buffer<Key> nearest = nearest_centres(job_, queries, centres_, probes);
  const auto ranks = Buffer<i32>::zeroed(job_.device(), lists.size());
  for (const auto& segment : segments_) {
    for_each_costly(job_.device(), ranks.size(), probes,
                    RankOwnCell{lists.data(),
                                width_,
                                {nearest.data(), probes, {0, probes}},
                                segment->own_ids(),
                                segment->own_cells().data(),
                                ranks.data()});
  }
  all_reduce(job_.team, ranks.data(), ranks.size(), Plus{});
  return ranks.to_vector();
}

}  // namespace shardwork::knn
