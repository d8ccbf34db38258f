// The units that a state is kept in. A gas may come in any, such as 1e-24 for a density, where products leave
// the range of float32. So it is kept in powers of two near its own values, which changes no rounding.
#pragma once

#include <cmath>

#include "flow/fields.hpp"

namespace shardwork::flow {

struct Units {
  static constexpr int most_exponent = 320;
  i32 density_exponent = 0;
  i32 speed_exponent = 0;

  double speed() const { return std::ldexp(1.0, speed_exponent); }
  double of(const Field& field) const {
    return std::ldexp(1.0, density_exponent + (field.speed_power * speed_exponent));
  }
};

}  // namespace shardwork::flow
