// Changes between two calls of `advance`.
#include "flow/records/checkpoint.hpp"
#include "flow/simulation_state.hpp"

namespace shardwork {

using namespace flow;

void set_state(Simulation& simulation, const std::vector<ArrayView>& state) {
  Simulation::State& own = simulation.state();
  own.team.run([&](Communicator& team) { replace_state(team, own.parts[team.in_process().rank], state); });
}

void set_forcing(Simulation& simulation, const FlowOptions& options) {
  Simulation::State& state = simulation.state();
  state.team.run([&](Communicator& team) {
    Subdomain& subdomain = state.parts[team.in_process().rank];
    Settings settings = with_forcing(subdomain.settings, options);
    require_agreement(team, settings);
    History history = history_of(subdomain);
    std::vector<u8> running(settings.pumps.size());
    for (std::size_t pump = 0; pump < running.size(); ++pump) {
      const std::vector<Pump>& earlier = subdomain.settings.pumps;
      const auto same = std::ranges::find(earlier, settings.pumps[pump].name, &Pump::name);
      if (same != earlier.end()) running[pump] = history.running_pumps[same - earlier.begin()];
    }
    history.running_pumps = std::move(running);

    std::swap(subdomain.settings, settings);
    try {
      Forcing forcing = prepare_forcing(team, subdomain, &history);
      team.barrier();  // so that no shard changes unless all can
      subdomain.forcing = std::move(forcing);
    } catch (...) {
      std::swap(subdomain.settings, settings);
      throw;
    }
  });
  state.options = state.first().settings.given_options();
}

}  // namespace shardwork
