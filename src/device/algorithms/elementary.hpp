// Functions whose bits must not depend on a device's maths library. Each is good to a few roundings.
#pragma once

#include <cmath>

#include "device/portable.hpp"

namespace shardwork {

inline constexpr double two_pi = 6.283185307179586;

/// sin(2 pi turns).
SW_HD inline double sine_of_turns(double turns) {
  double part = turns - rint(turns);
  if (fabs(part) > 0.25) part = copysign(0.5, part) - part;
  const double angle = two_pi * part;
  double sum = 1;
  for (int power = 22; power > 0; power -= 2) sum = 1 - (sum * angle * angle / (power * (power + 1)));
  return angle * sum;
}

SW_HD inline double exponential(double value) {
  if (value < -700) return 0;
  const double doublings = rint(value * 1.4426950408889634);
  const double rest = fma(doublings, -2.3190468138462996e-17, fma(doublings, -0.6931471805599453, value));
  double sum = 1;
  for (int power = 14; power > 0; --power) sum = 1 + (sum * rest / power);
  return ldexp(sum, static_cast<int>(doublings));
}

/// Of a positive value.
SW_HD inline double logarithm(double value) {
  int doublings = 0;
  double mantissa = frexp(value, &doublings);
  if (mantissa < 0.7) {
    mantissa *= 2;
    --doublings;
  }
  const double ratio = (mantissa - 1) / (mantissa + 1);
  double sum = 0;
  for (int power = 23; power > 0; power -= 2) sum = (sum * ratio * ratio) + (1.0 / power);
  return (2 * ratio * sum) + (doublings * 0.6931471805599453);
}

}  // namespace shardwork
