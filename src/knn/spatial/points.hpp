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
  SW_HD static float most_sum(Shape shape, float distance) {
    return lesser((shape.metric == Metric::euclidean ? distance * distance : distance) * sum_slack, FLT_MAX);
  }

  SW_HD static float least_sum(Shape /*shape*/, const Bounds& own, const Bounds& box) {
    float terms[Axes];
    for (int axis = 0; axis < Axes; ++axis) {
      const float gap = greater(greater(box.low[axis], own.low[axis]) - own.low[axis],
                                own.low[axis] - lesser(box.high[axis], own.low[axis]));
      terms[axis] = gap * gap;
    }
    return add_in_pairs(terms);
  }

  SW_HD float sum_to(Shape /*shape*/, const PlainPoint& other) const {
    float terms[Axes];
    for (int axis = 0; axis < Axes; ++axis)
      terms[axis] = (values[axis] - other.values[axis]) * (values[axis] - other.values[axis]);
    return add_in_pairs(terms);
  }

  /// `sum` is from sum_to. The pointers are to the first stored rows of the two blocks.
  SW_HD float distance_to(Shape shape, const PlainPoint& /*other*/, float sum, const float* /*own_rows*/,
                          const float* /*other_rows*/) const {
    return shape.metric == Metric::euclidean ? sqrtf(sum) : sum;
  }
};

/// For any shape. It has the calls of PlainPoint, and finds its way in float64.
template <int Axes>
struct alignas(16) PrecisePoint {
  using Real = double;
  using Bounds = Box<double, Axes>;

  float values[Axes];
  u32 row;
  double residuals[Axes];
  double doubt;

  SW_HD static PrecisePoint of(Shape shape, const float* rows, u32 row) {
    const float* stored = rows + (i64{row} * shape.pitch());
    PrecisePoint point{{}, row, {}, shape.has_residuals ? shape.doubt(stored) : 0};
    for (int axis = 0; axis < Axes; ++axis) {
      point.values[axis] = stored[axis];
      point.residuals[axis] = shape.residual(stored, axis);
    }
    return point;
  }

  /// They are a point only if float64 holds the values exactly, as it does not the largest integers.
  SW_HD Bounds bounds() const {
    Bounds box{};
    for (int axis = 0; axis < Axes; ++axis) {
      const double whole = values[axis] + residuals[axis];
      const double rounding = whole - values[axis] == residuals[axis] ? 0 : fabs(whole) * 0x1p-51;
      box.low[axis] = whole - rounding;
      box.high[axis] = whole + rounding;
    }
    return box;
  }

  SW_HD static double most_sum(Shape shape, float distance) {
    const double limit = double{distance} + (2 * FLT_TRUE_MIN);  // subnormal distances are rounded coarsely
    return lesser((shape.metric == Metric::euclidean ? limit * limit : limit) * sum_slack, DBL_MAX);
  }

  SW_HD static double term_of(Shape shape, double difference) {
    return shape.metric == Metric::manhattan ? fabs(difference) : difference * difference;
  }

  SW_HD static double least_sum(Shape shape, const Bounds& own, const Bounds& box) {
    double terms[Axes];
    for (int axis = 0; axis < Axes; ++axis) {
      terms[axis] = term_of(shape, greater(greater(box.low[axis], own.high[axis]) - own.high[axis],
                                           own.low[axis] - lesser(box.high[axis], own.low[axis])));
    }
    return add_in_pairs(terms);
  }

  SW_HD double sum_to(Shape shape, const PrecisePoint& other) const {
    double terms[Axes];
    for (int axis = 0; axis < Axes; ++axis) {
      terms[axis] = term_of(
          shape, (double{values[axis]} - other.values[axis]) + (residuals[axis] - other.residuals[axis]));
    }
    return add_in_pairs(terms);
  }

  /// The usual cases of checked_distance, without a look at the stored rows.
  SW_HD float distance_to(Shape shape, const PrecisePoint& other, double sum, const float* own_rows,
                          const float* other_rows) const {
    float terms[Axes];
    for (int axis = 0; axis < Axes; ++axis) {
      const float difference = values[axis] - other.values[axis];
      terms[axis] = shape.metric == Metric::manhattan ? fabsf(difference) : difference * difference;
    }
    const float rounded_sum = add_in_pairs(terms);
    if (rounded_sum >= shape.least_sum && rounded_sum <= FLT_MAX) {
      if (!doubts_matter(shape, rounded_sum, doubt, other.doubt))
        return distance_from_sum(shape.metric, rounded_sum);
      if (sum > 0x1p-500) return narrowed(distance_from_sum(shape.metric, sum));
    }
    return rare_distance(shape, own_rows + (i64{row} * shape.pitch()),
                         other_rows + (i64{other.row} * shape.pitch()));
  }

 private:
  __attribute__((noinline)) SW_HD static float rare_distance(Shape shape, const float* a, const float* b) {
    return distance_between(shape, a, b);
  }
};

/// Calls use(Point{}) with the type that serves this shape.
template <class Use>
void with_point_type(Shape shape, const Use& use) {
  if (shape.length <= 3) return shape.needs_checks() ? use(PrecisePoint<3>{}) : use(PlainPoint<3>{});
  shape.needs_checks() ? use(PrecisePoint<most_spatial_columns>{}) : use(PlainPoint<most_spatial_columns>{});
}

}  // namespace shardwork::knn
