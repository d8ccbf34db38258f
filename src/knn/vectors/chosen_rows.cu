#include "knn/vectors/chosen_rows.hpp"

#include "device/algorithms/select.hpp"
#include "knn/descent/descent.hpp"
#include "knn/search/search.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

struct AdoptExactList {
  const u32* rows;
  const Key* found;
  Key* lists;
  Range list_rows;
  int width;

  SW_HD void operator()(i64 index) const {
    const i64 row = rows[index];
    if (list_rows.contains(row))
      copy_without(row, found + (index * (width + 1)), width, lists + ((row - list_rows.begin) * width));
  }
};

struct NameChosenRow {
  const Key* keys;
  const u32* rows;
  u32* candidates;

  SW_HD void operator()(i64 index) const { candidates[index] = rows[row_of(keys[index])]; }
};

Buffer<u32> rows_of_all_shards(const Job& job, const Buffer<i64>& own, i64 first_own_row) {
  const Buffer<u32> rows = converted<u32>(own, first_own_row);
  return all_gather(job.team, rows.data(), own.size() - 1);
}

}  // namespace

ChosenRows::ChosenRows(const Job& job, const Vectors& vectors, const Buffer<i64>& own)
    : job_(job),
      vectors_(vectors),
      rows_(rows_of_all_shards(job, own, vectors.table().own().begin)),
      chosen_(job, take_own_rows(job, vectors.table(), rows_.data(), own.size() - 1)) {}

void ChosenRows::search(RowTable<Key>& lists) const {
  const int width = job_.list_width();
  const RowTable<Key> found = search_exactly(job_, vectors_, chosen_, width + 1);
  for (const Range rows : lists.batches(job_.plan.block_rows)) {
    const Window<Key> window = lists.read(rows);
    for (const Range answers : found.batches(job_.plan.block_rows)) {
      for_each(
          job_.device(), answers.size(),
          AdoptExactList{rows_.data() + answers.begin, found.read(answers).data, window.data, rows, width});
    }
    lists.write(window);
  }
}

void ChosenRows::offer_to_all(RowTable<Key>& lists) const {
  // One of a row's nearest may be the row itself.
  const auto count = static_cast<int>(lesser<i64>(job_.list_width() + 1, rows_.size()));
  for (const Range rows :
       lists.batches(job_.batch_rows(Search::bytes_per_query(count) + (8 * lists.width())))) {
    job_.team.report("exact search", 0);
    const Buffer<u32> candidates = nearest_to(rows, count);
    const Window<Key> window = lists.read(rows);
    offer_candidates(job_, vectors_, window, candidates, count);
    lists.write(window);
  }
}

Buffer<u32> ChosenRows::nearest_to(Range rows, int count) const {
  const CodedWindow queries = vectors_.read(rows);
  Search search(job_, job_.shape, queries, count, false, lesser(job_.plan.block_rows, rows_.size()));
  search.on_progress = [&](i64 /*pairs*/) { job_.team.report("exact search", 0); };
  chosen_.visit(0, [&](const CodedRows& block) { search.see(block); });
  const Buffer<Key> keys = std::move(search).finish();
  Buffer<u32> nearest(job_.device(), keys.size());
  for_each(job_.device(), keys.size(), NameChosenRow{keys.data(), rows_.data(), nearest.data()});
  return nearest;
}

}  // namespace shardwork::knn
