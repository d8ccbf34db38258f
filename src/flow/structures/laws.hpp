// The discharge through a culvert, and over a rating curve. Each is implicit in the levels that it changes,
// so two ponds come to rest without ringing however long the step is.
#pragma once

#include "flow/grid/ground.hpp"

namespace shardwork::flow {

struct Pool {
  double level;
  double response;  ///< how far its level moves in this step for each unit of discharge
};

/// Of an angle from 0 to pi, by halving it until its series is short.
SW_HD inline double arc_cosine(double cosine) {
  constexpr int halvings = 5;
  for (int step = 0; step < halvings; ++step) cosine = sqrt((1 + cosine) / 2);
  const double square = (1 - cosine) * (1 + cosine);
  return (1 << halvings) * sqrt(square) *
         (1 + (square * ((1.0 / 6) + (square * ((3.0 / 40) + (square * (15.0 / 336)))))));
}

struct WetSection {
  double area;
  double perimeter;
};

SW_HD inline WetSection section_of(const Barrel& barrel, double depth) {
  depth = lesser(depth, barrel.height);
  if (!barrel.is_round) {
    // The roof is wetted over the last twentieth, so that the flow does not jump as the barrel fills.
    const double roof = greater(0.0, (20 * depth / barrel.height) - 19);
    return {barrel.width * depth, (barrel.width * (1 + roof)) + (2 * depth)};
  }
  const double radius = barrel.width / 2;
  const double half_angle = arc_cosine(1 - (depth / radius));
  const double half_width = sqrt(depth * (barrel.height - depth));
  return {greater(0.0, (half_angle * radius * radius) - (half_width * (radius - depth))),
          2 * half_angle * radius};
}

/// Critical flow through the inlet while it is open, and flow through an orifice once that is less.
SW_HD inline double inlet_discharge(const Barrel& barrel, double head, double gravity) {
  constexpr double contraction = 0.6;
  const double critical_depth = lesser(head * (barrel.is_round ? 0.73 : 2.0 / 3), barrel.height);
  const double as_weir =
      section_of(barrel, critical_depth).area * sqrt(2 * gravity * (head - critical_depth));
  if (head <= barrel.height) return as_weir;
  const double full_area = section_of(barrel, barrel.height).area;
  return lesser(as_weir, contraction * full_area * sqrt(2 * gravity * (head - (barrel.height / 2))));
}

/// From the higher pool, which is at end `inlet`.
SW_HD inline double culvert_discharge(const Barrel& barrel, int inlet, Pool high, Pool low, double gravity) {
  const double sill = greater(barrel.inverts[0], barrel.inverts[1]);
  if (high.level - sill <= dry_depth) return 0;
  const double head = high.level - barrel.inverts[inlet];
  const WetSection wet = section_of(barrel, high.level - sill);
  if (wet.area <= 0) return 0;
  // Water that falls from the outlet stands at about its critical depth there.
  const double outlet = barrel.inverts[1 - inlet];
  const double brink = outlet + lesser((high.level - sill) * 2 / 3, barrel.height * 0.85);
  const double fall = high.level - greater(low.level, brink);

  const double radius_power = two_thirds_power(greater(wet.area / wet.perimeter, 1e-9));
  const double losses = barrel.local_losses + (barrel.friction / (radius_power * radius_power));
  const double squared_capacity = barrel.count * barrel.count * wet.area * wet.area * 2 * gravity / losses;
  const double damping = squared_capacity * (high.response + (low.level > brink ? low.response : 0)) / 2;
  const double through_barrel =
      squared_capacity * fall / (damping + sqrt((damping * damping) + (squared_capacity * fall)));
  const double levelling = (high.level - low.level) / (high.response + low.response);
  const double discharge = lesser(through_barrel, levelling);
  // The inlet's own draw lowers its head.
  constexpr int rounds = 3;
  double through_inlet = barrel.count * inlet_discharge(barrel, head, gravity);
  for (int round = 0; round < rounds; ++round) {
    const double drawn = lesser(lesser(through_inlet, discharge) * high.response, head / 2);
    through_inlet = barrel.count * inlet_discharge(barrel, head - drawn, gravity);
  }
  return lesser(discharge, through_inlet);
}

/// `curve` has levels for times.
SW_HD inline double rated_discharge(const Series& curve, Pool pool) {
  const auto level_before = [&](i64 row) { return curve.times[row] + (curve.values[row] * pool.response); };
  if (pool.level <= level_before(0)) return greater(0.0, (pool.level - curve.times[0]) / pool.response);
  i64 row = 1;
  while (row + 1 < curve.size && level_before(row) < pool.level) ++row;
  const double share = (pool.level - level_before(row - 1)) / (level_before(row) - level_before(row - 1));
  return curve.values[row - 1] + (share * (curve.values[row] - curve.values[row - 1]));
}

}  // namespace shardwork::flow
