#include "flow/stepping/tick.hpp"

namespace shardwork::flow {

Tick next_tick(const Subdomain& subdomain, double until, i64 last_step) {
  const Settings& settings = subdomain.settings;
  const Forcing& forcing = subdomain.forcing;
  const Buffer<Tally>& tallies = subdomain.tallies.size() > 0 ? subdomain.tallies : subdomain.tally;
  return {.clock = subdomain.clock.data(),
          .own = subdomain.tally.data(),
          .tallies = tallies.data(),
          .shards = static_cast<int>(tallies.size()),
          .until = until,
          .last_step = last_step,
          .courant = settings.courant,
          .dx = settings.cell_size[0],
          .dy = settings.cell_size[1],
          .gravity = settings.gravity_value,
          .speed_unit = subdomain.units.speed(),
          .least_rate = forcing.least_rate,
          .sources = forcing.sources.data(),
          .source_count = forcing.sources.size(),
          .poured_count = 1 + forcing.poured_inflows,
          .sides = {forcing.levels[0], forcing.levels[1], forcing.levels[2], forcing.levels[3]},
          .held_levels = forcing.structures.held_levels.data(),
          .held_count = forcing.structures.held_levels.size()};
}

void tick(const Subdomain& subdomain, double until, i64 last_step) {
  for_each(subdomain.device(), 1, next_tick(subdomain, until, last_step));
}

}  // namespace shardwork::flow
