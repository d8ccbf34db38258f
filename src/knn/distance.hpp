// What a distance is, on every device. It is summed in float32. Where that leaves float32's range it is
// summed again without the limits, and where the rows' residuals matter, in float64. Which of these holds
// depends on the two rows alone, so no row changes the distance of two others.
#pragma once

#include "knn/vectors/rows.hpp"

namespace shardwork::knn {

inline constexpr int sum_lanes = 32;

template <Term Kind>
SW_HD float add_term(float sum, float a, float b) {
  const float difference = a - b;
  if constexpr (Kind == Term::magnitude) return sum + fabsf(difference);
  if constexpr (Kind == Term::mismatch) return sum + (a != b ? 1.0F : 0.0F);
  return Kind == Term::product ? fmaf(a, b, sum) : fmaf(difference, difference, sum);
}

/// The order of summation: column c goes to sum c % 32, and the 32 sums are added in adjacent pairs.
template <Term Kind>
SW_HD float sum_terms(const float* a, const float* b, int stride) {
  float sums[sum_lanes] = {};
  for (int first = 0; first < stride; first += sum_lanes) {
    for (int lane = 0; lane < sum_lanes; ++lane) {
      if (first + lane < stride) sums[lane] = add_term<Kind>(sums[lane], a[first + lane], b[first + lane]);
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

template <Term Kind>
SW_HD double precise_term(double x, double x_rest, double y, double y_rest) {
  const double difference = (x - y) + (x_rest - y_rest);
  if constexpr (Kind == Term::magnitude) return fabs(difference);
  if constexpr (Kind == Term::mismatch) return x != y || x_rest != y_rest ? 1 : 0;
  return Kind == Term::product ? (x + x_rest) * (y + y_rest) : lasting_square(difference);
}

/// The sum in float64, of the values with their residuals.
template <Term Kind>
SW_HD double precise_sum(Shape shape, const float* a, const float* b) {
  double sums[8] = {};
  for (int first = 0; first < shape.stride(); first += 8) {
    const Octet<float> left = octet_at(a + first);
    const Octet<float> right = octet_at(b + first);
    const Octet<double> left_rest = octet_at(shape.residuals(a) + first);
    const Octet<double> right_rest = octet_at(shape.residuals(b) + first);
    for (int lane = 0; lane < 8; ++lane) {
      sums[lane] += precise_term<Kind>(left.values[lane], left_rest.values[lane], right.values[lane],
                                       right_rest.values[lane]);
    }
  }
  return ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
}

/// Whether the residuals of rows with these doubts could change this sum of their float32 values by more than
/// 2^-18 of it.
SW_HD inline bool doubts_matter(Shape shape, double sum, double one, double other) {
  if (shape.is_dot()) return one * other * 0x1p43 > fabs(sum);
  const double doubt = one + other;
  if (shape.metric == Metric::hamming) return doubt > 0;
  if (shape.metric == Metric::manhattan) return doubt * doubt * shape.stride() * 0x1p36 > sum * sum;
  return doubt * doubt * 0x1p38 > sum;
}

SW_HD inline bool residuals_matter(Shape shape, double sum, const float* a, const float* b) {
  return shape.has_residuals && doubts_matter(shape, sum, shape.doubt(a), shape.doubt(b));
}

/// For any metric but Hamming.
template <class Real>
SW_HD Real distance_from_sum(Metric metric, Real sum) {
  if (metric == Metric::euclidean) return std::sqrt(sum);
  if (metric == Metric::sqeuclidean || metric == Metric::manhattan) return sum;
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

SW_HD inline float linear_distance(Shape shape, float sum, const float* a, const float* b) {
  const bool is_precise = residuals_matter(shape, sum, a, b);
  if (shape.metric == Metric::manhattan)
    return is_precise ? narrowed(precise_sum<Term::magnitude>(shape, a, b)) : sum;
  const float count = is_precise ? static_cast<float>(precise_sum<Term::mismatch>(shape, a, b)) : sum;
  return count / static_cast<float>(shape.length);
}

/// The distance, given what sum_terms gives.
SW_HD inline float checked_distance(Shape shape, float sum, const float* a, const float* b) {
  if (shape.is_linear()) return linear_distance(shape, sum, a, b);
  double checked = sum;
  const bool is_in_range = fabsf(sum) >= shape.least_sum && fabsf(sum) <= FLT_MAX;
  if (!is_in_range) {
    checked = shape.is_dot() ? unbounded_sum<true>(a, b, shape.stride())
                             : unbounded_sum<false>(a, b, shape.stride());
  }
  if (residuals_matter(shape, checked, a, b)) {
    checked =
        shape.is_dot() ? precise_sum<Term::product>(shape, a, b) : precise_sum<Term::square>(shape, a, b);
  } else if (is_in_range) {
    return distance_from_sum(shape.metric, sum);
  }
  return narrowed(distance_from_sum(shape.metric, checked));
}

struct PlainSums {
  template <Term Kind>
  SW_HD static float sum(const float* a, const float* b, int stride) {
    return sum_terms<Kind>(a, b, stride);
  }
};

/// `Sums` has a `sum` that gives what sum_terms does.
template <class Sums>
SW_HD float sum_for(Shape shape, const float* a, const float* b) {
  if (!shape.is_linear()) {
    return shape.is_dot() ? Sums::template sum<Term::product>(a, b, shape.stride())
                          : Sums::template sum<Term::square>(a, b, shape.stride());
  }
  return shape.metric == Metric::manhattan ? Sums::template sum<Term::magnitude>(a, b, shape.stride())
                                           : Sums::template sum<Term::mismatch>(a, b, shape.stride());
}

SW_HD inline float distance_between(Shape shape, const float* a, const float* b) {
  return checked_distance(shape, sum_for<PlainSums>(shape, a, b), a, b);
}

}  // namespace shardwork::knn
