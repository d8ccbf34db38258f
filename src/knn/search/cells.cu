#include "knn/search/cells.hpp"

#include "device/algorithms/select.hpp"
#include "knn/search/least_keys.hpp"
#include "knn/search/means.hpp"
#include "knn/search/search.hpp"

namespace shardwork::knn {
namespace {

constexpr int training_rounds = 4;
constexpr i64 training_rows_per_cell = 32;

struct CellOfKey {
  const Key* keys;
  u32* cells;

  SW_HD void operator()(i64 row) const { cells[row] = row_of(keys[row]); }
};

struct FindCellStart {
  const u32* sorted_cells;
  Range rows;
  u32* starts;

  SW_HD void operator()(i64 cell) const {
    starts[cell] = static_cast<u32>(rows.begin + lower_bound(sorted_cells, {0, rows.size()}, cell));
  }
};

struct Invert {
  const u32* order;
  i64 first;
  u32* places;

  SW_HD void operator()(i64 place) const { places[order[place] - first] = static_cast<u32>(first + place); }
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

struct FlagCell {
  const u32* cells;
  u32* is_probed;

  SW_HD void operator()(i64 index) const { atomic_max(is_probed + cells[index], 1); }
};

struct WishForProbedRow {
  const u32* starts;
  i64 cells;
  const u32* is_probed;
  Wishes wishes;

  SW_HD void operator()(i64 place) const {
    if (is_probed[lower_bound(starts + 1, {0, cells}, place + 1)] != 0) wishes.add(place);
  }
};

/// To find the nearest cells takes more memory than to scan them, and must not shorten a scan's batches.
Buffer<Key> nearest_in_pieces(const Job& job, const CodedRows& queries, const CodedRows& centres, int count,
                              i64 bytes_per_query) {
  const i64 rows = queries.rows.size();
  const i64 spare = greater(rows * (bytes_per_query - (8 * i64{count})), job.plan.batch_bytes / 16);
  const i64 most_rows = greater<i64>(1, spare / bytes_for_nearest(count));
  if (rows <= most_rows) return nearest_centres(job, queries, centres, count);
  Buffer<Key> nearest(job.device(), rows * count);
  for (const Range some : pieces_of(queries.rows, most_rows)) {
    const Buffer<Key> found = nearest_centres(job, rows_within(job.shape, queries, some), centres, count);
    job.device().copy_in(nearest.data() + ((some.begin - queries.rows.begin) * count), found.data(),
                         found.location(), found.bytes());
  }
  return nearest;
}

CodedWindow gather_centres(const Job& job, const CodedRows& centres, const Buffer<i64>& listed) {
  Buffer<float> values =
      gather_rows(job.device(), centres.values, listed.data(), listed.size(), job.shape.pitch());
  return encode(job, {values.data(), {0, listed.size()}, std::move(values)});
}

}  // namespace

i64 bytes_for_nearest(int count) {
  return Search::bytes_per_query(count) + Shortlister::bytes_per_query(count);
}

Buffer<Key> measure_centres(const Job& job, const CodedRows& queries, const CodedRows& centres) {
  Buffer<Key> keys(job.device(), queries.rows.size() * centres.rows.size());
  run_kernel(job.device(),
             MeasureAll{{job.shape.for_cells(), queries, centres, nullptr, 0, false}, keys.data()});
  return keys;
}

Buffer<Key> nearest_centres(const Job& job, const CodedRows& queries, const CodedRows& centres, int count) {
  Device& device = job.device();
  const i64 rows = queries.rows.size();
  // For a few queries the codes spare less than their steps take.
  const i64 most_measured =
      lesser<i64>(device.is_cuda() ? 32 : 1, job.batch_rows(8 * centres.rows.size()) / 4);
  if (rows > 0 && rows <= most_measured && centres.rows.size() <= most_unsorted_keys)
    return least_keys(measure_centres(job, queries, centres), rows, count);
  // A shortlist takes the dot products twice, which on the CPU costs more than it spares a short list.
  if (!device.is_cuda() && count < 16) {
    Search search(job, job.shape.for_cells(), queries, count, false, centres.rows.size());
    search.on_progress = [&](i64 /*pairs*/) { job.team.report("finding cells", 0); };
    search.see(centres);
    return std::move(search).finish();
  }
  Buffer<Key> lists = filled(device, rows * count, no_key);
  const Buffer<u32> numbers = sequence<u32>(device, rows);
  const auto one_range = Buffer<u32>::zeroed(device, rows);
  const Buffer<u32> starts = sequence<u32>(device, 2, 0, static_cast<u32>(centres.rows.size()));
  const Entries entries{{job.shape.for_cells(), queries, centres, lists.data(), count, false},
                        rows,
                        numbers.data(),
                        one_range.data(),
                        starts.data()};
  job.team.report("finding cells", 0);
  Shortlister(job, rows, count).offer(entries, {}, true);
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

CodedWindow group_centres(const Job& job, const CodedRows& centres) {
  Device& device = job.device();
  const i64 cells = centres.rows.size();
  const auto groups = static_cast<i64>(std::sqrt(cells));
  const CodedWindow leaders = gather_centres(job, centres, sequence<i64>(device, groups, 0, cells / groups));
  const Buffer<u32> group_of_cell(device, cells);
  for (const Range some : pieces_of({0, cells}, job.batch_rows(bytes_for_nearest(1)))) {
    const Buffer<Key> nearest = nearest_centres(job, rows_within(job.shape, centres, some), leaders, 1);
    for_each(device, some.size(), CellOfKey{nearest.data(), group_of_cell.data() + some.begin});
  }
  return gather_centres(job, centres, converted<i64>(sort_into_cells(group_of_cell, groups).order));
}

Buffer<u32> cell_of_own_rows(const Job& job, const Vectors& vectors, const CodedRows& centres) {
  const Range own = vectors.table().own();
  Buffer<u32> cells(job.device(), own.size());
  vectors.read_in_turn(job.batch_rows(bytes_for_nearest(1)), [&](const CodedRows& some) {
    const Buffer<Key> nearest = nearest_centres(job, some, centres, 1);
    for_each(job.device(), some.rows.size(),
             CellOfKey{nearest.data(), cells.data() + (some.rows.begin - own.begin)});
  });
  return cells;
}

CellOrder sort_into_cells(const Buffer<u32>& cell_of_row, i64 cells, i64 first) {
  Device& device = cell_of_row.device();
  const i64 rows = cell_of_row.size();
  CellOrder sorted{{device, cells + 1}, {device, rows}, {}};
  {
    const Buffer<u32> sorted_cells(device, rows);
    sort_pairs<u32, u32>(device, {cell_of_row.data(), sequence(device, rows, static_cast<u32>(first)).data()},
                         {sorted_cells.data(), sorted.order.data()}, rows, bits_below(cells));
    for_each(device, cells + 1,
             FindCellStart{sorted_cells.data(), {first, first + rows}, sorted.starts.data()});
  }
  sorted.places = Buffer<u32>(device, rows);
  for_each(device, rows, Invert{sorted.order.data(), first, sorted.places.data()});
  return sorted;
}

CellScan::CellScan(const Job& job, const CodedRows& queries, const CodedRows& centres, Range ranks, int width,
                   double fraction)
    : team_(job.team),
      fraction_(fraction),
      nearest_(nearest_in_pieces(job, queries, centres, static_cast<int>(ranks.end),
                                 bytes_per_query(ranks, width))),
      stages_(plan_stages(job, nearest_, ranks)),
      shortlister_(job, queries.rows.size(), width) {}

// The nearest cells and the stages, and then the spares of a stage's sort or the shortlists.
i64 CellScan::bytes_per_query(Range ranks, int width) {
  return (16 * ranks.end) + greater(18 * ranks.end, Shortlister::bytes_per_query(width) + (8 * width) + 12);
}

std::vector<CellScan::Stage> CellScan::plan_stages(const Job& job, const Buffer<Key>& nearest, Range ranks) {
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

void CellScan::offer(const Pairing& pairing, const u32* starts) const {
  for (const Stage& stage : stages_) {
    team_.report("scanning cells", fraction_);
    if (stage.reach && overlap(*stage.reach, pairing.block.rows).size() == 0) continue;
    shortlister_.offer({pairing, stage.cells.size(), stage.lists.data(), stage.cells.data(), starts},
                       stage.probes, stage.probes.ranks.begin == 0);
  }
}

void CellScan::note_reach(const Buffer<u32>& starts) {
  for (Stage& stage : stages_) {
    if (stage.cells.size() == 0) continue;
    stage.reach = {starts.read(stage.cells.read(0)),
                   starts.read(stage.cells.read(stage.cells.size() - 1) + 1)};
  }
}

void CellScan::wish_for_cells(const Buffer<u32>& starts, Wishes wishes) const {
  Device& device = team_.device();
  const auto is_probed = Buffer<u32>::zeroed(device, starts.size() - 1);
  for (const Stage& stage : stages_)
    for_each(device, stage.cells.size(), FlagCell{stage.cells.data(), is_probed.data()});
  for_each(device, wishes.rows, WishForProbedRow{starts.data(), is_probed.size(), is_probed.data(), wishes});
}

i64 most_scanning_queries(const Job& job) {
  if (job.device().is_cuda()) return max_vectors;
  return job.device().threads() * ((i64{4} << 20) / job.shape.code_stride());
}

}  // namespace shardwork::knn
