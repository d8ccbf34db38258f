#include "knn/cells.hpp"

#include <bit>

#include "device/atomics.hpp"
#include "device/select.hpp"
#include "knn/search.hpp"
#include "team/all_reduce.hpp"

namespace shardwork::knn {
namespace {

constexpr int training_rounds = 4;
constexpr i64 training_rows_per_cell = 32;

int bits_for(i64 count) { return static_cast<int>(std::bit_width(static_cast<u64>(count))); }

// Sums are integers, so that their order does not matter. A cell's last sum counts its rows.
struct AddToCell {
  Shape shape;
  const float* rows;
  const Key* nearest;
  i64* sums;

  SW_HD void operator()(i64 index) const {
    const int width = shape.length + 1;
    const i64 row = index / width;
    const float* values = rows + (row * shape.stride());
    if (shape.is_zero_vector(values)) return;
    const auto column = static_cast<int>(index - (row * width));
    atomic_add(sums + (i64{row_of(nearest[row])} * width) + column,
               column == shape.length ? 1 : static_cast<i64>(values[column]));
  }
};

// An empty cell keeps its centre. Angles and dot products are compared with centres of one length.
struct MoveCentre {
  Shape shape;
  const i64* sums;
  float* centres;

  SW_HD void operator()(i64 cell) const {
    const i64* sum = sums + (cell * (shape.length + 1));
    float* centre = centres + (cell * shape.stride());
    if (shape.metric == Metric::cosine || shape.is_dot()) {
      normalize(sum, shape.length, centre);
    } else if (const auto rows = static_cast<double>(sum[shape.length]); rows > 0) {
      for (int column = 0; column < shape.length; ++column)
        centre[column] = static_cast<float>(static_cast<double>(sum[column]) / rows);
    }
  }
};

struct NormalizeCentre {
  Shape shape;
  float* centres;

  SW_HD void operator()(i64 cell) const {
    float* centre = centres + (cell * shape.stride());
    normalize(centre, shape.length, centre);
  }
};

CodedWindow train_centres(const Job& job, const Vectors& vectors) {
  const i64 cells = job.cells();
  Window<float> centres = draw_shared_rows(job, vectors.table(), Draw::first_centres, cells);
  if (job.shape.is_dot()) for_each(job.device(), cells, NormalizeCentre{job.shape, centres.data});
  const Vectors training(job, draw_rows(job, vectors.table(), Draw::training_rows,
                                        lesser(job.rows, cells * training_rows_per_cell), job.plan.resident));
  for (int round = 0; round < training_rounds; ++round) {
    const CodedWindow coded = encode(job, {centres.data, centres.rows, {}});
    const auto sums = Buffer<i64>::zeroed(job.device(), cells * (job.shape.length + 1));
    for (const Range rows : training.table().batches(job.batch_rows(Search::bytes_per_query(1)))) {
      const CodedWindow batch = training.read(rows);
      const Buffer<Key> nearest = nearest_in(job, batch, coded, 1);
      for_each(job.device(), rows.size() * (job.shape.length + 1),
               AddToCell{job.shape, batch.values, nearest.data(), sums.data()});
    }
    all_reduce(job.team, sums.data(), sums.size(), Plus{});
    for_each(job.device(), cells, MoveCentre{job.shape, sums.data(), centres.data});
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
  for (const Range rows : vectors.table().batches(job.batch_rows(Search::bytes_per_query(1)))) {
    const Buffer<Key> nearest = nearest_in(job, vectors.read(rows), centres, 1);
    for_each(job.device(), rows.size(), CellOfKey{nearest.data(), cells.data() + (rows.begin - own.begin)});
  }
  return all_gather(job.team, cells.data(), cells.size());
}

struct FindCellStart {
  const u32* sorted_cells;
  i64 rows;
  u32* starts;

  SW_HD void operator()(i64 cell) const {
    starts[cell] = static_cast<u32>(first_not_below(sorted_cells, {0, rows}, cell));
  }
};

struct Invert {
  const u32* order;
  u32* places;

  SW_HD void operator()(i64 place) const { places[order[place]] = static_cast<u32>(place); }
};

// Entry (pass, query) sorts by pass and then by cell.
struct ListProbes {
  const Key* nearest;
  Range ranks;
  i64 queries;
  int cell_bits;
  u32* keys;
  u32* lists;

  SW_HD void operator()(i64 index) const {
    const i64 query = index / ranks.size();
    const i64 pass = index - (query * ranks.size());
    keys[index] =
        static_cast<u32>(pass << cell_bits) | row_of(nearest[(query * ranks.end) + ranks.begin + pass]);
    lists[index] = static_cast<u32>(query);
  }
};

struct DropPass {
  int cell_bits;
  u32* keys;

  SW_HD void operator()(i64 index) const { keys[index] &= (1U << cell_bits) - 1; }
};

/// Pass p pairs each query with its cell of rank p, so no list comes twice in a pass.
struct Passes {
  Buffer<u32> cells;
  Buffer<u32> lists;
};

Passes plan_passes(const Job& job, const CodedRows& queries, const CodedRows& centres, Range ranks) {
  Device& device = job.device();
  const i64 count = queries.rows.size() * ranks.size();
  const int cell_bits = bits_for(job.cells() - 1);
  const Passes listed{{device, count}, {device, count}};
  for_each(device, count,
           ListProbes{nearest_in(job, queries, centres, static_cast<int>(ranks.end)).data(), ranks,
                      queries.rows.size(), cell_bits, listed.cells.data(), listed.lists.data()});
  Passes passes{{device, count}, {device, count}};
  sort_pairs<u32, u32>(device, {listed.cells.data(), listed.lists.data()},
                       {passes.cells.data(), passes.lists.data()}, count, cell_bits + bits_for(ranks.size()));
  for_each(device, count, DropPass{cell_bits, passes.cells.data()});
  return passes;
}

}  // namespace

Cells find_cells(const Job& job, const Vectors& vectors) {
  Device& device = job.device();
  Cells cells{train_centres(job, vectors), {device, job.cells() + 1}, {device, job.rows}, {}};
  {
    const Buffer<u32> unsorted = cell_of_each_row(job, vectors, cells.centres);
    const Buffer<u32> sorted(device, job.rows);
    sort_pairs<u32, u32>(device, {unsorted.data(), sequence<u32>(device, job.rows).data()},
                         {sorted.data(), cells.order.data()}, job.rows, bits_for(job.cells()));
    for_each(device, cells.starts.size(), FindCellStart{sorted.data(), job.rows, cells.starts.data()});
  }
  cells.places = Buffer<u32>(device, job.rows);
  for_each(device, job.rows, Invert{cells.order.data(), cells.places.data()});
  return cells;
}

void scan_cells(const Job& job, const Cells& cells, const Vectors& sorted, Range ranks,
                RowTable<Key>& lists) {
  const int width = job.list_width();
  const Range own = lists.own();
  for (const Range rows : lists.batches(job.batch_rows((32 * ranks.end) + (8 * width) + 8))) {
    const CodedWindow queries = sorted.read(rows);
    const Passes passes = plan_passes(job, queries, cells.centres, ranks);
    const Window<Key> window = lists.read(rows);
    // The rows' own cells come first, which tightens their filters soonest.
    sorted.visit(rows.begin, [&](const CodedRows& block) {
      for (i64 pass = 0; pass < ranks.size(); ++pass) {
        const i64 first = pass * rows.size();
        const i64 done = ((rows.begin - own.begin) * ranks.size()) + first;
        job.team.report("scanning cells",
                        static_cast<double>(done) / static_cast<double>((own.size() * ranks.size()) + 1));
        run_kernel(job.device(), Scan{{job.shape, queries, block, window.data, width, true},
                                      rows.size(),
                                      passes.lists.data() + first,
                                      passes.cells.data() + first,
                                      cells.starts.data(),
                                      false});
      }
    });
    lists.write(window);
  }
}

}  // namespace shardwork::knn
