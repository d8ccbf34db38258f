#include "knn/search/means.hpp"

#include "device/algorithms/atomics.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::knn {
namespace {

// The job's largest value sets a fixed-point grid for all cells. A cell that spans fewer steps of it than
// this lies far from the origin, or beside huge rows.
constexpr double least_steps_in_cell = 4096;

/// How a cell's values become integers. A cell that the common grid cannot resolve has one of its own, around
/// its centre.
struct CellGrid {
  bool is_own;
  double factor;
};

struct CellGrids {
  double common_factor;
  u64* reaches;  ///< for each cell, the bits of the greatest offset of any value

  SW_HD CellGrid of(i64 cell) const {
    const auto reach = bits_as<double>(reaches[cell]);
    if (reach * common_factor >= least_steps_in_cell) return {false, common_factor};
    return {true, factor_below(unit, reach)};
  }
};

/// Some rows, each with its cell.
struct Members {
  Shape shape;
  const float* rows;
  const Key* nearest;
  const float* centres;

  SW_HD const float* values(i64 row) const { return rows + (row * shape.pitch()); }
  SW_HD i64 cell(i64 row) const { return row_of(nearest[row]); }
  /// From the centre. Under the inner product a centre is a direction, and offsets are from the origin.
  SW_HD double offset(i64 row, int column) const {
    const double value = values(row)[column];
    const double residual = shape.residual(values(row), column);
    if (shape.is_dot()) return value + residual;
    const float* centre = centres + (cell(row) * shape.pitch());
    return (value - centre[column]) + (residual - shape.residual(centre, column));
  }
};

struct WidenReach {
  Members members;
  u64* reaches;

  SW_HD void operator()(i64 index) const {
    const int octets = members.shape.stride() / 8;
    const i64 row = index / octets;
    if (members.shape.is_zero_vector(members.values(row))) return;
    const auto first = static_cast<int>(8 * (index - (row * octets)));
    double reach = 0;
    for (int column = first; column < first + 8; ++column)
      reach = greater(reach, fabs(members.offset(row, column)));
    atomic_max(reaches + members.cell(row), bits_as<u64>(reach));
  }
};

// A cell's last sum counts its rows.
struct AddToCell {
  Members members;
  CellGrids grids;
  i64* sums;

  SW_HD i64 steps(i64 row, int column) const {
    const CellGrid grid = grids.of(members.cell(row));
    const double value = grid.is_own ? members.offset(row, column) : members.values(row)[column];
    return static_cast<i64>(value * grid.factor);
  }
  SW_HD void operator()(i64 index) const {
    const int width = members.shape.length + 1;
    const i64 row = index / width;
    if (members.shape.is_zero_vector(members.values(row))) return;
    const auto column = static_cast<int>(index - (row * width));
    atomic_add(sums + (members.cell(row) * width) + column,
               column == members.shape.length ? 1 : steps(row, column));
  }
};

// The length that the codes suit. Any power of two would rank the centres alike.
SW_HD double centre_length(Shape shape) {
  return shape.is_dot() ? double{usual_coded_value} / shape.code_factor : unit;
}

SW_HD void drop_residuals(Shape shape, float* centre) {
  if (!shape.has_residuals) return;
  for (int column = 0; column < shape.length; ++column) shape.residuals(centre)[column] = 0;
  note_doubt(shape, centre);
}

struct CellSums {
  Shape shape;
  CellGrids grids;
  const i64* sums;

  SW_HD const i64* of(i64 cell) const { return sums + (cell * (shape.length + 1)); }
  SW_HD i64 rows(i64 cell) const { return of(cell)[shape.length]; }
  // Under cosine a cell with its own grid is so small that its mean stays on the sphere.
  SW_HD bool moves_by_offset(i64 cell) const { return grids.of(cell).is_own && !shape.is_dot(); }
  SW_HD bool is_direction(i64 cell) const {
    return !moves_by_offset(cell) && (shape.metric == Metric::cosine || shape.is_dot());
  }
};

struct MoveColumn {
  CellSums cells;
  float* centres;

  SW_HD void operator()(i64 index) const {
    const Shape shape = cells.shape;
    const i64 cell = index / shape.length;
    if (cells.rows(cell) == 0 || cells.is_direction(cell)) return;
    const auto column = static_cast<int>(index - (cell * shape.length));
    float* centre = centres + (cell * shape.pitch());
    const double mean = static_cast<double>(cells.of(cell)[column]) / static_cast<double>(cells.rows(cell)) /
                        cells.grids.of(cell).factor;
    const bool is_offset = cells.moves_by_offset(cell);
    const SplitValue moved =
        is_offset ? SplitValue(centre[column], shape.residual(centre, column) + mean) : SplitValue(mean, 0);
    centre[column] = moved.rounded;
    if (shape.has_residuals) shape.residuals(centre)[column] = is_offset ? moved.residual : 0;
  }
};

// What needs a whole centre at once.
struct FinishCentre {
  CellSums cells;
  float* centres;

  SW_HD void operator()(i64 cell) const {
    const Shape shape = cells.shape;
    if (cells.rows(cell) == 0) return;
    float* centre = centres + (cell * shape.pitch());
    if (cells.is_direction(cell)) {
      normalize(cells.of(cell), shape.length, centre_length(shape), centre);
      drop_residuals(shape, centre);
    } else if (shape.has_residuals) {
      note_doubt(shape, centre);
    }
  }
};

struct LevelCentre {
  Shape shape;
  float* centres;

  SW_HD void operator()(i64 cell) const {
    float* centre = centres + (cell * shape.pitch());
    normalize(centre, shape.length, centre_length(shape), centre);
    drop_residuals(shape, centre);
  }
};

struct Greatest {
  SW_HD u64 operator()(u64 left, u64 right) const { return greater(left, right); }
};

}  // namespace

void level_centres(const Job& job, const Window<float>& centres) {
  for_each(job.device(), centres.rows.size(), LevelCentre{job.shape, centres.data});
}

void move_centres(const Job& job, const RowTable<float>& rows, const Key* nearest,
                  const Window<float>& centres) {
  Device& device = job.device();
  const Shape shape = job.shape;
  const auto for_batches = [&](const auto& take) {
    for (const Range batch : rows.batches(job.batch_rows(0))) {
      const Window<float> window = rows.read(batch);
      take(Members{shape, window.data, nearest + (batch.begin - rows.own().begin), centres.data},
           batch.size());
    }
  };
  const auto reaches = Buffer<u64>::zeroed(device, centres.rows.size());
  for_batches([&](const Members& members, i64 count) {
    for_each(device, count * shape.stride() / 8, WidenReach{members, reaches.data()});
  });
  all_reduce(job.team, reaches.data(), reaches.size(), Greatest{});

  const CellGrids grids{factor_below(unit, job.largest), reaches.data()};
  const auto sums = Buffer<i64>::zeroed(device, centres.rows.size() * (shape.length + 1));
  for_batches([&](const Members& members, i64 count) {
    for_each(device, count * (shape.length + 1), AddToCell{members, grids, sums.data()});
  });
  all_reduce(job.team, sums.data(), sums.size(), Plus{});
  const CellSums cells{shape, grids, sums.data()};
  for_each(device, centres.rows.size() * shape.length, MoveColumn{cells, centres.data});
  for_each(device, centres.rows.size(), FinishCentre{cells, centres.data});
}

}  // namespace shardwork::knn
