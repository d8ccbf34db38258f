// How a row is stored. It starts with its values as float32, which are all that most distances read. If the
// input has more precision than that, the row goes on with its doubt, and then its residuals: what rounding
// took from each value, in float64.
#pragma once

#include <cfloat>
#include <cmath>

#include "device/portable.hpp"
#include "shardwork/knn.hpp"

namespace shardwork::knn {

/// Rows are stored times a power of two that lifts the largest value to just below this, so that small
/// squares do not vanish. They are never scaled down, since one huge value would take all others with it.
/// Under cosine they are stored with this length.
inline constexpr float unit = 0x1p30F;
/// Under cosine a zero vector is stored with this first value, far off the sphere.
inline constexpr float zero_vector_mark = 4 * unit;

/// The unit in which rows are padded, read and copied.
template <class T>
struct alignas(16) Octet {
  T values[8];
};

/// Rows no longer than this are searched by way of a tree.
inline constexpr int most_spatial_columns = 6;

/// What a column adds to the sum of a pair.
enum class Term : u8 { square, product, magnitude, mismatch };

struct Shape {
  Metric metric = Metric::euclidean;  ///< never correlation, which is cosine once the rows are centred
  int length = 0;
  bool has_residuals = false;
  bool may_overflow = false;  ///< whether some values are so large that a float32 sum may
  float least_sum = 0;        ///< a smaller sum may have lost its terms to underflow
  float code_factor = 1;      ///< the power of two from stored values to those that are coded
  float spread = 0;           ///< under Hamming: no two stored values are farther apart
  bool centres_rows = false;
  bool is_renumbered = false;  ///< whether blocks may have `numbers`
  int components = 0;          ///< that are coded in place of the columns, if any

  static Shape of(Metric metric, i64 length, bool has_residuals) {
    Shape shape{metric == Metric::correlation ? Metric::cosine : metric, static_cast<int>(length),
                has_residuals};
    shape.centres_rows = metric == Metric::correlation;
    return shape;
  }

  /// Rows of values and of codes are padded with zeros to these lengths.
  SW_HD int stride() const { return (length + 7) & ~7; }
  SW_HD int code_stride() const { return (coded_length() + 63) & ~63; }
  SW_HD int coded_length() const { return components > 0 ? components : stride(); }
  /// The floats from one stored row to the next.
  SW_HD int pitch() const { return has_residuals ? (3 * stride()) + 8 : stride(); }

  SW_HD bool is_dot() const { return metric == Metric::inner_product; }
  SW_HD bool is_zero_vector(const float* row) const { return metric == Metric::cosine && row[0] > 2 * unit; }
  /// Whether the sum is of first powers, which neither underflow nor follow from dot products.
  SW_HD bool is_linear() const { return metric == Metric::manhattan || metric == Metric::hamming; }
  /// Whether float32 may fail for some pair, or the kernels' shortest way does not serve. If so, every sum is
  /// checked.
  SW_HD bool needs_checks() const {
    return has_residuals || may_overflow || least_sum > 0 || is_linear() || is_renumbered;
  }
  bool is_spatial() const {
    return length <= most_spatial_columns &&
           (metric == Metric::euclidean || metric == Metric::sqeuclidean || metric == Metric::manhattan);
  }
  /// For distances to the centres of cells, which are means.
  Shape for_cells() const {
    Shape shape = *this;
    if (is_linear()) shape.metric = Metric::euclidean;
    return shape;
  }

  /// How far the row's float32 values may mislead: see note_doubt.
  SW_HD double doubt(const float* row) const { return *reinterpret_cast<const double*>(row + stride()); }
  SW_HD double& doubt(float* row) const { return *reinterpret_cast<double*>(row + stride()); }
  SW_HD const double* residuals(const float* row) const {
    return reinterpret_cast<const double*>(row + stride() + 8);
  }
  SW_HD double* residuals(float* row) const { return reinterpret_cast<double*>(row + stride() + 8); }
  SW_HD double residual(const float* row, int column) const {
    return has_residuals ? residuals(row)[column] : 0;
  }
};

template <class T>
SW_HD Octet<T> octet_at(const T* values) {
  return *reinterpret_cast<const Octet<T>*>(values);
}

/// Eight columns of a row, as a rule that takes one such piece finds them.
struct OctetPlace {
  i64 row;
  int first;

  SW_HD OctetPlace(Shape shape, i64 index)
      : row(index / (shape.stride() / 8)), first(static_cast<int>((8 * index) - (row * shape.stride()))) {}
};

template <class T>
SW_HD void store_octet(T* to, const Octet<T>& octet) {
  *reinterpret_cast<Octet<T>*>(to) = octet;
}

/// The sum of two float64, as a float32 and the rest. A sum beyond float32's range is all residual.
struct SplitValue {
  float rounded;
  double residual;

  SW_HD SplitValue(double large, double small)
      : rounded(fabs(large + small) <= FLT_MAX ? static_cast<float>(large + small) : 0),
        residual((large - rounded) + small) {}
};

/// Positive unless the value is 0, however small it is.
SW_HD inline double lasting_square(double value) {
  return greater(value * value, value != 0 ? 0x1p-600 : 0.0);
}

/// A row's doubt is the length of its residuals, which bounds what they add to a Euclidean distance. Products
/// may cancel, so under the inner product it is at least float32's rounding of the row's whole length.
SW_HD inline void note_doubt(Shape shape, float* row) {
  double value_squares = 0;
  double residual_squares = 0;
  for (int first = 0; first < shape.stride(); first += 8) {
    for (const double residual : octet_at(shape.residuals(row) + first).values)
      residual_squares += lasting_square(residual);
    if (!shape.is_dot()) continue;
    for (const double value : octet_at(row + first).values) value_squares += value * value;
  }
  store_octet(row + shape.stride(), {});  // an index saves the padding too
  shape.doubt(row) = greater(sqrt(residual_squares), sqrt(value_squares) * 0x1p-24);
}

/// The power of two that brings `magnitude` just below `bound`, which is one too; or else the nearest that
/// float64 has.
SW_HD inline double factor_below(double bound, double magnitude) {
  if (magnitude == 0) return 1;
  constexpr i64 bias = 1023;
  const i64 exponent = (bits_as<i64>(bound) >> 52) - (bits_as<i64>(magnitude) >> 52) - 1;
  return bits_as<double>((lesser(greater(exponent, 1 - bias), bias) + bias) << 52);
}

/// Makes values of this length from any. Returns false, and writes nothing, for a zero vector.
template <class T>
SW_HD bool normalize(const T* from, int columns, double length, float* to) {
  double squares = 0;
  for (int column = 0; column < columns; ++column)
    squares += static_cast<double>(from[column]) * from[column];
  if (squares == 0) return false;
  const double factor = length / sqrt(squares);
  for (int column = 0; column < columns; ++column) to[column] = static_cast<float>(from[column] * factor);
  return true;
}

}  // namespace shardwork::knn
