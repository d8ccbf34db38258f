#include "knn/search/inverted_lists.hpp"

#include "team/exchange/collectives.hpp"

namespace shardwork::knn {

InvertedLists build_inverted_lists(const Job& job, const Vectors& vectors) {
  CodedWindow centres = group_centres(job, train_centres(job, vectors));
  Buffer<u32> cells = cell_of_own_rows(job, vectors, centres);
  cells = all_gather(job.team, cells.data(), cells.size());
  return {sort_into_cells(cells, job.cell_count()), std::move(centres)};
}

void scan_inverted_lists(const Job& job, const InvertedLists& inverted, const Vectors& sorted, Range ranks,
                         RowTable<Key>& lists) {
  const int width = job.list_width();
  const Range own = lists.own();
  const i64 most_rows = lesser(job.batch_rows(CellScan::bytes_per_query(ranks, width)),
                               job.visits_are_free() ? most_scanning_queries(job) : max_vectors);
  for (const Range rows : lists.batches(most_rows)) {
    const CodedWindow queries = sorted.read(rows);
    CellScan scan(job, queries, inverted.centres, ranks, width,
                  static_cast<double>(rows.begin - own.begin) / static_cast<double>(own.size() + 1));
    if (!job.plan.resident) scan.note_reach(inverted.starts);
    const Window<Key> window = lists.read(rows);
    // The rows' own cells come first, which tightens their filters soonest.
    sorted.visit(
        rows.begin,
        [&](const CodedRows& block) {
          scan.offer({job.shape, queries, block, window.data, width, true}, inverted.starts.data());
        },
        [&](Wishes wishes) { scan.wish_for_cells(inverted.starts, wishes); });
    lists.write(window);
  }
}

}  // namespace shardwork::knn
