// Gauges sample their cells after every step, and their readings lie on the line between two samples. So no
// step need end at a reading.
#pragma once

#include "flow/grid/subdomain.hpp"

namespace shardwork::flow {

/// The volume a second, from the sum of all shards' metered depths.
inline double flow_of(double metered, const Settings& settings, double dt) {
  return metered == 0 ? 0 : metered / tally_units_per_depth * settings.cell_area() / dt;
}

/// Holds the samples of one batch of steps. With nothing to read it does nothing.
class GaugeSampler {
 public:
  GaugeSampler(const Subdomain& subdomain, const Gauges& gauges);

  /// The same on every shard.
  i64 most_steps() const { return most_steps_; }
  /// Of a copy of the state, after so many steps of the batch; 0 is its start.
  void sample(i64 steps_done, int copy) const;
  /// Collective. The readings that fall within the batch's first `steps` steps.
  std::vector<GaugeReading> readings(Communicator& team, i64 steps) const;

 private:
  const Subdomain& subdomain_;
  const Gauges& gauges_;
  i64 flow_count_;
  i64 row_length_;  ///< a sample is its time, its step's length, each gauge's variables, and the metered
                    ///< depths
  i64 most_steps_;
  Buffer<i64> places_;  ///< the local column and row of each pixel, or -1 for another shard's
  Buffer<double> samples_;
};

}  // namespace shardwork::flow
