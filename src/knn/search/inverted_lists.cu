#include "knn/search/inverted_lists.hpp"

#include "device/algorithms/select.hpp"
#include "knn/search/means.hpp"
#include "knn/search/search.hpp"
#include "knn/search/shortlist.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::knn {
namespace {

constexpr int training_rounds = 4;
constexpr i64 training_rows_per_cell = 32;

// What nearest_centres needs for each query.
i64 bytes_for_nearest(int count) {
  return Search::bytes_per_query(count) + Shortlister::bytes_per_query(count);
}

Buffer<Key> nearest_centres(const Job& job, const CodedRows& queries, const CodedRows& centres, int count) {
  Device& device = job.device();
  // A shortlist takes the dot products twice, which on the CPU costs more than it spares a short list.
  if (!device.is_cuda() && count < 16) {
    Search search(job, queries, count, false, centres.rows.size());
    search.on_progress = [&](i64 /*pairs*/) { job.team.report("finding cells", 0); };
    search.see(centres);
    return std::move(search).finish();
  }
  const i64 rows = queries.rows.size();
  Buffer<Key> lists = filled(device, rows * count, no_key);
  const Buffer<u32> numbers = sequence<u32>(device, rows);
  const auto one_range = Buffer<u32>::zeroed(device, rows);
  const Buffer<u32> starts = sequence<u32>(device, 2, 0, static_cast<u32>(centres.rows.size()));
  const Entries entries{{job.shape, queries, centres, lists.data(), count, false},
                        rows,
                        numbers.data(),
                        one_range.data(),
                        starts.data()};
  const Shortlister shortlister(job, rows, count, "finding cells");
  shortlister.offer(entries, {}, true);
  return lists;
}

CodedWindow train_centres(const Job& job, const Vectors& vectors) {
  const i64 cells = job.cell_count();
  Window<float> centres = draw_shared_rows(job, vectors.table(), Draw::first_centres, cells);
  if (job.shape.is_dot()) level_centres(job, centres);
  const Vectors training(job, draw_rows(job, vectors.table(), Draw::training_rows,
                                        lesser(job.rows, cells * training_rows_per_cell), job.plan.resident));
  const Range own = training.table().own();
  const Buffer<Key> nearest(job.device(), own.size());
  for (int round = 0; round < training_rounds; ++round) {
    const CodedWindow coded = encode(job, {centres.data, centres.rows, {}});
    for (const Range rows : training.table().batches(job.batch_rows(bytes_for_nearest(1)))) {
      const Buffer<Key> found = nearest_centres(job, training.read(rows), coded, 1);
      job.device().copy_in(nearest.data() + (rows.begin - own.begin), found.data(), found.location(),
                           found.bytes());
    }
    move_centres(job, training.table(), nearest.data(), centres);
  }
  return encode(job, std::move(centres));
}

struct CellOfKey {
  const Key* keys;
  u32* cells;

  SW_HD void operator()(i64 row) const { cells[row] = row_of(keys[row]); }
};

Buffer<u32> cell_of_each_row(const Job& job, const Vectors& vectors, const CodedRows& centres) {
  const Range own = vectors.table().own();
  const Buffer<u32> cells(job.device(), own.size());
  for (const Range rows : vectors.table().batches(job.batch_rows(bytes_for_nearest(1)))) {
    const Buffer<Key> nearest = nearest_centres(job, vectors.read(rows), centres, 1);
    for_each(job.device(), rows.size(), CellOfKey{nearest.data(), cells.data() + (rows.begin - own.begin)});
  }
  return all_gather(job.team, cells.data(), cells.size());
}

struct FindCellStart {
  const u32* sorted_cells;
  i64 rows;
  u32* starts;

  SW_HD void operator()(i64 cell) const {
    starts[cell] = static_cast<u32>(lower_bound(sorted_cells, {0, rows}, cell));
  }
};

struct Invert {
  const u32* order;
  u32* places;

  SW_HD void operator()(i64 place) const { places[order[place]] = static_cast<u32>(place); }
};

// Ranks are taken in stages that treble: a stage's shortlists stay short, since the lists have seen a third
// as many rows, and nearer ones.
i64 stage_end(i64 first_rank) { return greater<i64>(1, 3 * first_rank); }

struct ListProbe {
  Probes probes;
  u32* cells;
  u32* lists;

  SW_HD void operator()(i64 index) const {
    const auto ranks = static_cast<u32>(probes.ranks.size());
    const i64 query = index / ranks;
    cells[index] = probes.range_of(query, probes.ranks.begin + index - (query * ranks));
    lists[index] = static_cast<u32>(query);
  }
};

/// Each query with its cells of some ranks, sorted by cell.
struct Stage {
  Probes probes;
  Buffer<u32> cells;
  Buffer<u32> lists;
};

std::vector<Stage> plan_stages(const Job& job, const Buffer<Key>& nearest, Range ranks) {
  Device& device = job.device();
  std::vector<Stage> stages;
  for (i64 first = ranks.begin; first < ranks.end; first = stage_end(first)) {
    const Probes probes{nearest.data(), ranks.end, {first, lesser(stage_end(first), ranks.end)}};
    const i64 count = nearest.size() / ranks.end * probes.ranks.size();
    const Buffer<u32> cells(device, count);
    const Buffer<u32> lists(device, count);
    for_each(device, count, ListProbe{probes, cells.data(), lists.data()});
    const Stage& stage = stages.emplace_back(Stage{probes, {device, count}, {device, count}});
    sort_pairs<u32, u32>(device, {cells.data(), lists.data()}, {stage.cells.data(), stage.lists.data()},
                         count, bits_below(job.cell_count()));
  }
  return stages;
}

// So that the CPU's queries stay in its cache, and it reports progress every second or so.
i64 most_batch_rows(const Job& job) {
  if (job.device().is_cuda() || !job.visits_are_free()) return max_vectors;
  return job.device().threads() * ((i64{4} << 20) / job.shape.code_stride());
}

}  // namespace

InvertedLists build_inverted_lists(const Job& job, const Vectors& vectors) {
  Device& device = job.device();
  InvertedLists inverted{train_centres(job, vectors), {device, job.cell_count() + 1}, {device, job.rows}, {}};
  {
    const Buffer<u32> unsorted = cell_of_each_row(job, vectors, inverted.centres);
    const Buffer<u32> sorted(device, job.rows);
    sort_pairs<u32, u32>(device, {unsorted.data(), sequence<u32>(device, job.rows).data()},
                         {sorted.data(), inverted.order.data()}, job.rows, bits_below(job.cell_count()));
    for_each(device, inverted.starts.size(), FindCellStart{sorted.data(), job.rows, inverted.starts.data()});
  }
  inverted.places = Buffer<u32>(device, job.rows);
  for_each(device, job.rows, Invert{inverted.order.data(), inverted.places.data()});
  return inverted;
}

void scan_inverted_lists(const Job& job, const InvertedLists& inverted, const Vectors& sorted, Range ranks,
                         RowTable<Key>& lists) {
  const int width = job.list_width();
  const auto probes = static_cast<int>(ranks.end);
  const Range own = lists.own();
  const i64 row_bytes = greater(bytes_for_nearest(probes),
                                (40 * ranks.end) + Shortlister::bytes_per_query(width) + (8 * width));
  for (const Range rows : lists.batches(lesser(job.batch_rows(row_bytes), most_batch_rows(job)))) {
    const CodedWindow queries = sorted.read(rows);
    const Buffer<Key> nearest = nearest_centres(job, queries, inverted.centres, probes);
    const std::vector<Stage> stages = plan_stages(job, nearest, ranks);
    const Window<Key> window = lists.read(rows);
    const Shortlister shortlister(
        job, rows.size(), width, "scanning cells",
        static_cast<double>(rows.begin - own.begin) / static_cast<double>(own.size() + 1));
    // The rows' own cells come first, which tightens their filters soonest.
    sorted.visit(rows.begin, [&](const CodedRows& block) {
      for (const Stage& stage : stages) {
        const Entries entries{{job.shape, queries, block, window.data, width, true},
                              stage.cells.size(),
                              stage.lists.data(),
                              stage.cells.data(),
                              inverted.starts.data()};
        shortlister.offer(entries, stage.probes, stage.probes.ranks.begin == 0);
      }
    });
    lists.write(window);
  }
}

}  // namespace shardwork::knn
