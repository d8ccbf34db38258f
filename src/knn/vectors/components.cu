// The basis spans the first rows of a random sample, which is as good as the leading principal components
// wherever those leave so little. The other rows of the sample show what it misses.
#include "knn/vectors/components.hpp"

#include <algorithm>
#include <numeric>

#include "knn/for_each_costly.hpp"

namespace shardwork::knn {
namespace {

// Fewer rows would not repay the fit.
constexpr i64 rows_per_component = 1024;
// Of the squared distance from a sampled row to its nearest sampled one.
constexpr double most_lost_share = 0.01;
constexpr int most_rows_that_lose_more = 4;
// A row that the earlier ones span to within this share of its square adds only rounding.
constexpr double least_new_share = 1e-9;

struct MatrixView {
  const double* values;
  i64 rows;
  i64 columns;
  i64 row_step;
  i64 column_step;

  SW_HD double at(i64 row, i64 column) const { return values[(row * row_step) + (column * column_step)]; }
  MatrixView transposed() const { return {values, columns, rows, column_step, row_step}; }
  MatrixView first_rows(i64 count) const { return {values, count, columns, row_step, column_step}; }
};

struct Matrix {
  Buffer<double> values;
  i64 columns;

  MatrixView view() const { return {values.data(), values.size() / columns, columns, columns, 1}; }
};

struct MultiplyEntry {
  MatrixView left;
  MatrixView right;
  double* product;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / right.columns;
    const i64 column = index % right.columns;
    double sum = 0;
    for (i64 inner = 0; inner < left.columns; ++inner) sum += left.at(row, inner) * right.at(inner, column);
    product[index] = sum;
  }
};

Matrix multiply(Device& device, MatrixView left, MatrixView right) {
  Matrix product{{device, left.rows * right.columns}, right.columns};
  for_each_costly(device, product.values.size(), 4 * left.columns,
                  MultiplyEntry{left, right, product.values.data()});
  return product;
}

/// Writes the sample with a row for each of its columns, so that neighbouring threads read neighbouring
/// values.
struct CentreSample {
  Shape shape;
  const float* rows;
  i64 count;
  const double* centre;
  i64 step;
  double* by_column;

  SW_HD void operator()(i64 index) const {
    by_column[(index / count * step) + (index % count)] = centred_column(
        shape, rows + (index % count * shape.pitch()), static_cast<int>(index / count), centre);
  }
};

struct SquareRow {
  MatrixView rows;
  double* squares;

  SW_HD void operator()(i64 row) const {
    double sum = 0;
    for (i64 column = 0; column < rows.columns; ++column) sum += rows.at(row, column) * rows.at(row, column);
    squares[row] = sum;
  }
};

/// The sampled rows' squares, and the products of the first ones with all.
struct Products {
  std::vector<double> squares;
  std::vector<double> values;

  i64 count() const { return std::ssize(squares); }
  double of(i64 first, i64 any) const { return values[(first * count()) + any]; }

  /// The median over the first rows.
  double square_to_nearest() const {
    std::vector<double> nearest(least_components, INFINITY);
    for (i64 row = 0; row < least_components; ++row) {
      for (i64 other = 0; other < count(); ++other) {
        if (other != row)
          nearest[row] = lesser(nearest[row], squares[row] + squares[other] - (2 * of(row, other)));
      }
    }
    std::ranges::sort(nearest);
    return nearest[nearest.size() / 2];
  }
};

/// Gram-Schmidt by way of the products. Row c of the result mixes the first `size` rows into basis vector c.
std::vector<double> orthonormal_mixes(const Products& products, i64 size) {
  std::vector<double> mixes(size * size);
  for (i64 row = 0; row < size; ++row) {
    double* mix = &mixes[row * size];
    mix[row] = 1;
    double rest = products.squares[row];
    for (i64 earlier = 0; earlier < row; ++earlier) {
      const double* other = &mixes[earlier * size];
      const double along =
          std::inner_product(other, other + earlier + 1, &products.values[row * products.count()], 0.0);
      rest -= along * along;
      for (i64 index = 0; index <= earlier; ++index) mix[index] -= along * other[index];
    }
    const double factor = rest > least_new_share * products.squares[row] ? 1 / std::sqrt(rest) : 0;
    for (i64 index = 0; index <= row; ++index) mix[index] *= factor;
  }
  return mixes;
}

/// `components` has a row for each basis vector. Returns 0 if all of them lose too much.
int fewest_components(const Products& products, const std::vector<double>& components) {
  const double most_lost = most_lost_share * products.square_to_nearest();
  std::vector<double> lost = products.squares;
  for (int size = 1; size * products.count() <= std::ssize(components); ++size) {
    const double* component = &components[(size - 1) * products.count()];
    for (i64 row = 0; row < products.count(); ++row) lost[row] -= component[row] * component[row];
    if (size < least_components || count_bits(static_cast<u32>(size)) != 1) continue;
    // A pair loses what both of its rows do.
    const auto loses_more = [&](double square) { return !(2 * square < most_lost); };
    if (std::ranges::count_if(lost, loses_more) <= most_rows_that_lose_more) return size;
  }
  return 0;
}

/// The first mixes times Hadamard's matrix. That turns the basis so that all components are equally large,
/// and their codes equally fine. Its vectors are then as long as the root of their count.
std::vector<double> evened(const std::vector<double>& mixes, i64 all, i64 size) {
  std::vector<double> turned(size * size);
  for (i64 row = 0; row < size; ++row) std::copy_n(&mixes[row * all], size, &turned[row * size]);
  for (i64 gap = size; gap < size * size; gap *= 2) {
    for (i64 index = 0; index < size * size; ++index) {
      if ((index & gap) != 0) continue;
      const double other = std::exchange(turned[index + gap], turned[index] - turned[index + gap]);
      turned[index] += other;
    }
  }
  return turned;
}

/// By Gershgorin's theorem, the basis lengthens no vector by more than this.
double most_stretch(Device& device, MatrixView by_column) {
  const std::vector<double> products = multiply(device, by_column.transposed(), by_column).values.to_vector();
  double most = 0;
  for (auto row = products.begin(); row != products.end(); row += by_column.columns) {
    const auto add_magnitude = [](double sum, double value) { return sum + std::abs(value); };
    most = greater(most, std::accumulate(row, row + by_column.columns, 0.0, add_magnitude));
  }
  return std::sqrt(most);
}

struct ScaleBasis {
  const double* from;
  double factor;
  float* to;

  SW_HD void operator()(i64 index) const { to[index] = static_cast<float>(from[index] * factor); }
};

// Each component is a float32 sum of `stride` terms, and each centred value was rounded once.
struct AddProjectionError {
  Shape shape;
  const float* squares;
  Summary* summaries;

  SW_HD void operator()(i64 row) const {
    const float share =
        (sqrtf(static_cast<float>(shape.components)) * static_cast<float>(shape.stride()) * 0x1.1p-24F) +
        0x1p-21F;
    Summary& summary = summaries[row];
    summary.error += (sqrtf(squares[row]) * share) + 0x1p-30F;
    summary.bias = bias_for_distances(summary.norm, summary.error);
  }
};

}  // namespace

void fit_components(Job& job, const Window<float>& sample) {
  Device& device = job.device();
  const i64 count = sample.rows.size();
  const i64 stride = job.shape.stride();
  const i64 affordable =
      lesser<i64>(lesser(stride / 2, job.most_own_rows / rows_per_component), most_components);
  // Spilled rows are coded again at each visit.
  if (affordable < least_components || job.shape.is_dot() || !job.plan.resident) return;
  const i64 most = i64{1} << highest_bit(affordable);

  // With a power of two as their step, a column's values would all fall on one set of a CPU's cache.
  const i64 step = count + 8;
  const Buffer<double> centred(device, stride * step);
  const MatrixView rows{centred.data(), count, stride, 1, step};
  for_each(device, stride * count,
           CentreSample{job.shape, sample.data, count, job.centre->data(), step, centred.data()});
  const Buffer<double> squares(device, count);
  for_each(device, count, SquareRow{rows, squares.data()});
  const Matrix first_with_all = multiply(device, rows.first_rows(most), rows.transposed());
  const Products products{squares.to_vector(), first_with_all.values.to_vector()};
  const std::vector<double> mixes = orthonormal_mixes(products, most);
  const Matrix all_mixes{Buffer<double>::copy_of(device, mixes), most};
  const int size = fewest_components(
      products, multiply(device, all_mixes.view(), first_with_all.view()).values.to_vector());
  if (size == 0) return;

  const Matrix chosen_mixes{Buffer<double>::copy_of(device, evened(mixes, most, size)), size};
  const Matrix basis = multiply(device, rows.first_rows(size).transposed(), chosen_mixes.view().transposed());
  // The slack is for rounding the basis to float32.
  const double factor = (1 - 0x1p-16) / most_stretch(device, basis.view());
  if (!std::isfinite(factor)) return;
  job.basis = Buffer<float>(device, basis.values.size());
  for_each(device, job.basis.size(), ScaleBasis{basis.values.data(), factor, job.basis.data()});
  job.shape.components = size;
}

void encode_components(const Job& job, const CodedRows& rows) {
  Device& device = job.device();
  const Shape shape = job.shape;
  const auto origin = Buffer<double>::zeroed(device, shape.components);
  const i64 most_rows = lesser<i64>(divide_up(job.batch_rows(4 * i64{shape.components + 1}), 8),
                                    device.is_cuda() ? 1 << 18 : 1 << 14);
  for (const Range piece : pieces_of({0, rows.rows.size()}, most_rows)) {
    const Buffer<float> projected(device, piece.size() * shape.components);
    const Buffer<float> squares(device, piece.size());
    run_kernel(device, Projection{shape, rows.values + (piece.begin * shape.pitch()), piece.size(),
                                  job.centre->data(), job.basis.data(), projected.data(), squares.data()});
    const CodedRows coded{projected.data(), rows.codes + (piece.begin * shape.code_stride()),
                          rows.summaries + piece.begin, piece};
    run_kernel(device, Encoding{Shape::of(Metric::euclidean, shape.components, false), coded, origin.data()});
    for_each(device, piece.size(), AddProjectionError{shape, squares.data(), coded.summaries});
  }
}

}  // namespace shardwork::knn
