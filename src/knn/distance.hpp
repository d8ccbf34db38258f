// What a distance is, on every device. It is summed in float32. Where that leaves float32's range it is
// summed again without the limits, and where the rows' residuals matter, in float64. Which of these holds
// depends on the two rows alone, so no row changes the distance of two others.
#pragma once

#include "knn/vectors/rows.hpp"

namespace shardwork::knn {

inline constexpr int sum_lanes = 32;

template <bool IsDot>
SW_HD float add_term(float sum, float a, float b) {
  const float difference = a - b;
  return IsDot ? fmaf(a, b, sum) : fmaf(difference, difference, sum);
}

/// The order of summation: column c goes to sum c % 32, and the 32 sums are added in adjacent pairs.
template <bool IsDot>
SW_HD float sum_terms(const float* a, const float* b, int stride) {
  float sums[sum_lanes] = {};
  for (int first = 0; first < stride; first += sum_lanes) {
    for (int lane = 0; lane < sum_lanes; ++lane) {
      if (first + lane < stride) sums[lane] = add_term<IsDot>(sums[lane], a[first + lane], b[first + lane]);
    }
  }
  for (int step = 1; step < sum_lanes; step *= 2) {
    for (int lane = 0; lane < sum_lanes; lane += 2 * step) sums[lane] += sums[lane + step];
  }
  return sums[0];
}

/// Rounds as float32 does, but keeps the range of float64.
SW_HD inline double rounded_to_24_bits(double value) {
  constexpr u64 dropped = (u64{1} << 29) - 1;
  const u64 bits = bits_as<u64>(value);
  return bits_as<double>((bits + (dropped / 2) + ((bits >> 29) & 1)) & ~dropped);
}

/// What sum_terms would give if float32 had no overflow or underflow. So the scale of the rows does not show.
template <bool IsDot>
SW_HD double unbounded_sum(const float* a, const float* b, int stride) {
  double eights[sum_lanes / 8];
  for (int part = 0; part < sum_lanes / 8; ++part) {
    double sums[8] = {};
    for (int first = 8 * part; first < stride; first += sum_lanes) {
      const Octet<float> left = octet_at(a + first);
      const Octet<float> right = octet_at(b + first);
      for (int lane = 0; lane < 8; ++lane) {
        const double value = left.values[lane];
        const double difference = rounded_to_24_bits(value - right.values[lane]);
        const double term = IsDot ? value * right.values[lane] : difference * difference;
        sums[lane] = rounded_to_24_bits(sums[lane] + term);
      }
    }
    for (int count = 4; count > 0; count /= 2) {
      for (int pair = 0; pair < count; ++pair)
        sums[pair] = rounded_to_24_bits(sums[2 * pair] + sums[(2 * pair) + 1]);
    }
    eights[part] = sums[0];
  }
  return rounded_to_24_bits(rounded_to_24_bits(eights[0] + eights[1]) +
                            rounded_to_24_bits(eights[2] + eights[3]));
}

/// The sum in float64, of the values with their residuals.
template <bool IsDot>
SW_HD double precise_sum(Shape shape, const float* a, const float* b) {
  double sums[8] = {};
  for (int first = 0; first < shape.stride(); first += 8) {
    const Octet<float> left = octet_at(a + first);
    const Octet<float> right = octet_at(b + first);
    const Octet<double> left_rest = octet_at(shape.residuals(a) + first);
    const Octet<double> right_rest = octet_at(shape.residuals(b) + first);
    for (int lane = 0; lane < 8; ++lane) {
      const double x = left.values[lane];
      const double y = right.values[lane];
      sums[lane] += IsDot ? (x + left_rest.values[lane]) * (y + right_rest.values[lane])
                          : lasting_square((x - y) + (left_rest.values[lane] - right_rest.values[lane]));
    }
  }
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

/// Whether the residuals could change this sum of the float32 values by more than 2^-18 of it.
SW_HD inline bool residuals_matter(Shape shape, double sum, const float* a, const float* b) {
  if (!shape.has_residuals) return false;
  if (shape.is_dot()) return shape.doubt(a) * shape.doubt(b) * 0x1p43 > fabs(sum);
  const double doubt = shape.doubt(a) + shape.doubt(b);
  return doubt * doubt * 0x1p38 > sum;
}

template <class Real>
SW_HD Real distance_from_sum(Metric metric, Real sum) {
  if (metric == Metric::euclidean) return std::sqrt(sum);
  if (metric == Metric::sqeuclidean) return sum;
  if (metric == Metric::inner_product) return Real{0} - sum;  // never -0
  // Half the squared chord, which unlike 1 - dot stays accurate for nearly parallel rows.
  const Real half = sum * (0.5F / unit / unit);
  return half > 3 ? Real{1} : lesser(half, Real{2});
}

/// A distance that is too small for float32 becomes the least that it has, so that only 0 is 0.
SW_HD inline float narrowed(double distance) {
  const auto nearest = static_cast<float>(distance);
  if (nearest != 0 || distance == 0) return nearest;
  return distance < 0 ? -FLT_TRUE_MIN : FLT_TRUE_MIN;
}

/// The distance, given what sum_terms gives.
SW_HD inline float checked_distance(Shape shape, float sum, const float* a, const float* b) {
  double checked = sum;
  const bool is_in_range = fabsf(sum) >= shape.least_sum && fabsf(sum) <= FLT_MAX;
  if (!is_in_range) {
    checked = shape.is_dot() ? unbounded_sum<true>(a, b, shape.stride())
                             : unbounded_sum<false>(a, b, shape.stride());
  }
  if (residuals_matter(shape, checked, a, b)) {
    checked = shape.is_dot() ? precise_sum<true>(shape, a, b) : precise_sum<false>(shape, a, b);
  } else if (is_in_range) {
    return distance_from_sum(shape.metric, sum);
  }
  return narrowed(distance_from_sum(shape.metric, checked));
}

SW_HD inline float distance_between(Shape shape, const float* a, const float* b) {
  const int stride = shape.stride();
  return checked_distance(
      shape, shape.is_dot() ? sum_terms<true>(a, b, stride) : sum_terms<false>(a, b, stride), a, b);
}

}  // namespace shardwork::knn
