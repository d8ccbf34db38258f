// Rules out most pairs from one int8 dot product, and never a pair that could enter a list.
//
// A centred row y is scale * code + r, with |r| <= error. By the triangle inequality two rows within R of
// each other have codes within R + error_i + error_j, and two dot products differ by at most |y_i| error_j +
// error_i |y_j|. Either condition is linear in the dot product of the codes. The slacks below exceed
// float32's rounding of the distance (under 2^-14 for the longest rows), the residuals that it may ignore
// (under 2^-18), and the rounding of the test (under 2^-20).
//
// Values far beyond those of most rows are clamped. That brings no two rows farther apart, so the test of
// distances still holds. That of dot products does not, so there a clamped row passes every test.
#pragma once

#include "knn/rules.hpp"

namespace shardwork::knn {

struct alignas(16) Summary {
  float scale;
  float bias;   ///< the row's own term of the test
  float error;  ///< 0 for a row that equals the centre
  float norm;   ///< squared, of scale * code
};

/// The code factor brings the centred values of most rows to about this.
inline constexpr float usual_coded_value = 0x1p15F;
/// These keep every figure of the test in range. Rows far below the least scale have the code 0.
inline constexpr float largest_coded_value = 0x1p44F;
inline constexpr float least_scale = 0x1p-20F;
/// The error of a row whose dot products the codes do not bound.
inline constexpr float unbounded_error = FLT_MAX;

/// A stored value as it is coded. It is 0 only at the centre.
SW_HD inline float centred_value(Shape shape, float value, double residual, double centre) {
  const double offset = (value - centre) + residual;
  const auto scaled = static_cast<float>(offset * shape.code_factor);
  const float least = offset != 0 ? 0x1p-60F : 0;
  return copysignf(lesser(greater(fabsf(scaled), least), largest_coded_value), scaled);
}

SW_HD inline float centred_column(Shape shape, const float* row, int column, const double* centre) {
  return centred_value(shape, shape.is_zero_vector(row) ? 0 : row[column], shape.residual(row, column),
                       centre[column]);
}

SW_HD inline float scale_for(float largest) { return greater(largest / 127, least_scale); }

/// Codes the values of a centred row, and adds up what summarize needs. `largest` gets the code 127, and may
/// exceed every value.
struct Quantiser {
  float scale;
  float inverse;
  i32 code_squares = 0;
  float residue_squares = 0;

  SW_HD explicit Quantiser(float largest) : scale(scale_for(largest)), inverse(1 / scale) {}

  SW_HD i8 code_of(float value) {
    const float nearest = rintf(value * inverse);
    const float residue = fmaf(-scale, nearest, value);
    const auto code = static_cast<i32>(nearest);
    code_squares += code * code;
    residue_squares = fmaf(residue, residue, residue_squares);
    return static_cast<i8>(code);
  }
};

SW_HD inline float bias_for_distances(float norm, float error) {
  return (norm * (1 - 0x1p-18F)) - (error * error);
}

/// From the sums of a row's squared codes and squared residues.
SW_HD inline Summary summarize(Shape shape, float largest, i32 code_squares, float residue_squares) {
  const float scale = scale_for(largest);
  const float norm = scale * scale * static_cast<float>(code_squares);
  const float error =
      largest == 0 ? 0 : (sqrtf(residue_squares) * (1 + 0x1p-9F)) + (sqrtf(norm) * 0x1p-21F) + 0x1p-30F;
  const float bias =
      shape.is_dot() ? (sqrtf(norm) + error) * (1 + 0x1p-18F) : bias_for_distances(norm, error);
  const bool is_unbounded = shape.is_dot() && largest >= largest_coded_value;
  return {scale, bias, is_unbounded ? unbounded_error : error, norm};
}

struct Filter {
  float per_bias;
  float per_error;
  float constant;

  SW_HD static Filter open() { return {0, 0, INFINITY}; }
  SW_HD static Filter closed() { return {0, 0, -INFINITY}; }
  SW_HD bool is_closed() const { return constant == -INFINITY; }

  /// Negative if the pair is ruled out.
  SW_HD float margin(i32 code_dot, const Summary& other) const {
    return fmaf(static_cast<float>(code_dot), other.scale,
                fmaf(other.bias, per_bias, fmaf(other.error, per_error, constant)));
  }
};

/// Its margin estimates nearness: the greater, the nearer.
SW_HD inline Filter ranking_for(Shape shape, const Summary& query) {
  constexpr float not_zero = 0x1p-60F;  // a pick of 0 would be subnormal
  if (shape.is_dot()) return {0, 0, not_zero};
  return {-0.5F / query.scale, 0, not_zero - (0.5F * query.norm / query.scale)};
}

/// No rows within this positive distance are farther apart in a straight line.
template <bool Checks>
SW_HD float euclidean_radius(Shape shape, float distance) {
  if (shape.metric == Metric::euclidean || (Checks && shape.metric == Metric::manhattan)) return distance;
  if (Checks && shape.metric == Metric::hamming)
    return sqrtf(distance * static_cast<float>(shape.length)) * shape.spread;
  return shape.metric == Metric::cosine ? sqrtf(2 * distance) * unit : sqrtf(distance);
}

/// For a query whose list ends in `worst`, and candidates numbered from `first_row` up. A kernel that is
/// short of registers passes the shape's needs_checks.
template <bool Checks = true>
SW_HD Filter filter_for(Shape shape, const Summary& query, Key worst, i64 first_row) {
  if (worst == no_key) return Filter::open();
  const float limit = distance_of(worst);
  // Nothing is nearer than 0, so copies of a row need not all be compared with each other.
  if (limit == 0 && first_row > row_of(worst) && !(Checks && shape.is_renumbered) &&
      (!shape.is_dot() || query.error == 0))
    return Filter::closed();
  const float inverse = 1 / query.scale;
  // Subnormal distances are rounded coarsely, and the infinite ones stand for any beyond float32.
  const float finite_limit = greater(limit, -FLT_MAX) + (2 * FLT_TRUE_MIN);
  if (shape.is_dot()) {
    if (query.error == unbounded_error) return Filter::open();
    // So low a limit would outweigh an unbounded error. A higher one only lets more rows pass.
    const float coded_limit = greater(finite_limit * shape.code_factor * shape.code_factor, -0x1p90F);
    return {(query.error + (query.bias * 0x1p-12F)) * inverse, query.bias * inverse,
            (coded_limit + 0x1p-60F) * inverse};
  }
  // No clamped rows lie farther apart than this.
  const float radius =
      lesser(euclidean_radius<Checks>(shape, finite_limit) * shape.code_factor, 512 * largest_coded_value);
  const float reach = (radius * (1 + 0x1p-12F)) + query.error + 0x1p-30F;
  return {-0.5F * inverse, reach * inverse,
          ((reach * reach) - (query.norm * (1 - 0x1p-18F))) * (0.5F * inverse)};
}

}  // namespace shardwork::knn
