// Rows of a few columns as the tree keeps them. Their distances are those of distance.hpp, bit for bit.
#pragma once

#include "knn/distance.hpp"

namespace shardwork::knn {

template <class Real, int Axes>
struct Box {
  Real low[Axes];
  Real high[Axes];

  SW_HD static Box empty() {
    Box box{};
    for (int axis = 0; axis < Axes; ++axis) {
      box.low[axis] = INFINITY;
      box.high[axis] = -INFINITY;
    }
    return box;
  }

  SW_HD void merge(const Box& other) {
    for (int axis = 0; axis < Axes; ++axis) {
      low[axis] = lesser(low[axis], other.low[axis]);
      high[axis] = greater(high[axis], other.high[axis]);
    }
  }

  /// Infinite for an empty box.
  SW_HD Real gap_to(Real value, int axis) const {
    return value - greater(lesser(value, high[axis]), low[axis]);
  }

  SW_HD bool is_point() const {
    for (int axis = 0; axis < Axes; ++axis) {
      if (low[axis] != high[axis]) return false;
    }
    return true;
  }
};

/// In the order of sum_terms and precise_sum, whose other lanes hold 0.
template <class Real>
SW_HD Real add_in_pairs(const Real (&terms)[3]) {
  return (terms[0] + terms[1]) + terms[2];
}

template <class Real>
SW_HD Real add_in_pairs(const Real (&terms)[most_spatial_columns]) {
  return ((terms[0] + terms[1]) + (terms[2] + terms[3])) + (terms[4] + terms[5]);
}

/// Exceeds what rounding, and the residuals that a distance may ignore, take from a sum.
inline constexpr float sum_slack = 1 + 0x1p-12F;

/// For a shape that needs no checks.
template <int Axes>
struct alignas(16) PlainPoint {
  using Real = float;
  using Bounds = Box<float, Axes>;

  float values[Axes];
  u32 row;  ///< counted from the first of its block

  SW_HD static PlainPoint of(Shape shape, const float* rows, u32 row) {
    PlainPoint point{{}, row};
    for (int axis = 0; axis < Axes; ++axis) point.values[axis] = rows[(i64{row} * shape.pitch()) + axis];
    return point;
  }

  SW_HD Bounds bounds() const {
    Bounds box{};
    for (int axis = 0; axis < Axes; ++axis) box.low[axis] = box.high[axis] = values[axis];
    return box;
  }

  /// No point within this distance has a greater sum.
  SW_HD float most_sum(Shape shape, float distance) const {
    return lesser((shape.metric == Metric::euclidean ? distance * distance : distance) * sum_slack, FLT_MAX);
  }

  SW_HD float least_sum(Shape /*shape*/, const Bounds& box) const {
    float terms[Axes];
    for (int axis = 0; axis < Axes; ++axis)
      terms[axis] = box.gap_to(values[axis], axis) * box.gap_to(values[axis], axis);
    return add_in_pairs(terms);
  }

  SW_HD float sum_to(Shape /*shape*/, const PlainPoint& other) const {
    float terms[Axes];
    for (int axis = 0; axis < Axes; ++axis)
      terms[axis] = (values[axis] - other.values[axis]) * (values[axis] - other.values[axis]);
    return add_in_pairs(terms);
  }

  /// The pointers are to the first stored rows of the two blocks.
  SW_HD float distance_to(Shape shape, const PlainPoint& other, const float* /*own_rows*/,
                          const float* /*other_rows*/) const {
    const float sum = sum_to(shape, other);
    return shape.metric == Metric::euclidean ? sqrtf(sum) : sum;
  }
};

/// For any shape. It has the calls of PlainPoint, and finds its way in float64.
template <int Axes>
struct PrecisePoint {
  using Real = double;
  using Bounds = Box<double, Axes>;

  double values[Axes];  ///< with their residuals
  double doubt;
  u32 row;
  bool is_exact;  ///< whether `values` tell the stored row. The largest integers and floats do not.

  SW_HD static PrecisePoint of(const Shape& shape, const float* rows, u32 row) {
    const float* stored = rows + (i64{row} * shape.pitch());
    PrecisePoint point{{}, shape.has_residuals ? shape.doubt(stored) : 0, row, true};
    for (int axis = 0; axis < Axes; ++axis) {
      const double residual = shape.residual(stored, axis);
      point.values[axis] = stored[axis] + residual;
      const SplitValue parts(point.values[axis], 0);
      if (fabs(point.values[axis]) > FLT_MAX || parts.rounded != stored[axis] || parts.residual != residual)
        point.is_exact = false;
    }
    return point;
  }

  /// Rows that differ never share bounds that are a point.
  SW_HD Bounds bounds() const {
    Bounds box{};
    for (int axis = 0; axis < Axes; ++axis) {
      box.low[axis] = values[axis];
      box.high[axis] =
          values[axis] + (is_exact || fabs(values[axis]) > FLT_MAX ? 0 : fabs(values[axis]) * 0x1p-51);
    }
    return box;
  }

  SW_HD double most_sum(const Shape& shape, float distance) const {
    // Subnormal distances are rounded coarsely, and values that are not exact have been rounded too.
    const double limit = double{distance} + (2 * FLT_TRUE_MIN);
    double rounding = 0;
    for (const double value : values) rounding += fabs(value) * 0x1p-51;
    const double reach = (shape.metric == Metric::sqeuclidean ? sqrt(limit) : limit) + rounding;
    return lesser(term_of(shape, reach) * sum_slack, DBL_MAX);
  }

  SW_HD double least_sum(const Shape& shape, const Bounds& box) const {
    double gaps[Axes];
    for (int axis = 0; axis < Axes; ++axis) gaps[axis] = box.gap_to(values[axis], axis);
    return sum_of(shape, gaps);
  }

  SW_HD double sum_to(const Shape& shape, const PrecisePoint& other) const {
    double differences[Axes];
    for (int axis = 0; axis < Axes; ++axis) differences[axis] = values[axis] - other.values[axis];
    return sum_of(shape, differences);
  }

  /// The usual cases of checked_distance, without a look at the stored rows.
  SW_HD float distance_to(const Shape& shape, const PrecisePoint& other, const float* own_rows,
                          const float* other_rows) const {
    if (is_exact && other.is_exact) {
      float rounded[Axes];
      double precise[Axes];
      for (int axis = 0; axis < Axes; ++axis) {
        const auto x = static_cast<float>(values[axis]);
        const auto y = static_cast<float>(other.values[axis]);
        rounded[axis] = x - y;
        precise[axis] = (double{x} - y) + ((values[axis] - x) - (other.values[axis] - y));
      }
      const float sum = sum_of(shape, rounded);
      if (sum >= shape.least_sum && sum <= FLT_MAX) {
        if (!doubts_matter(shape, sum, doubt, other.doubt)) return distance_from_sum(shape.metric, sum);
        const double precise_sum = sum_of(shape, precise);
        if (precise_sum > 0x1p-500) return narrowed(distance_from_sum(shape.metric, precise_sum));
      }
    }
    return rare_distance(shape, own_rows, row, other_rows, other.row);
  }

 private:
  template <class T>
  SW_HD static T term_of(const Shape& shape, T difference) {
    return shape.metric == Metric::manhattan ? std::fabs(difference) : difference * difference;
  }

  template <class T>
  SW_HD static T sum_of(const Shape& shape, const T (&differences)[Axes]) {
    T terms[Axes];
    for (int axis = 0; axis < Axes; ++axis) terms[axis] = term_of(shape, differences[axis]);
    return add_in_pairs(terms);
  }

  __attribute__((noinline)) SW_HD static float rare_distance(const Shape& shape, const float* own_rows,
                                                             i64 own, const float* other_rows, i64 other) {
    return distance_between(shape, own_rows + (own * shape.pitch()), other_rows + (other * shape.pitch()));
  }
};

/// Calls use(Point{}) with the type that serves this shape.
template <class Use>
void with_point_type(Shape shape, const Use& use) {
  if (shape.length <= 3) return shape.needs_checks() ? use(PrecisePoint<3>{}) : use(PlainPoint<3>{});
  shape.needs_checks() ? use(PrecisePoint<most_spatial_columns>{}) : use(PlainPoint<most_spatial_columns>{});
}

}  // namespace shardwork::knn
