// The integrals of the conserved variables, and a flood's ledger of volumes and its flows.
#include "flow/records/gauges.hpp"
#include "flow/simulation_state.hpp"

namespace shardwork {

using namespace flow;

std::vector<double> conserved_totals(const Simulation& simulation) {
  Simulation::State& state = simulation.state();
  return state.team
      .collect([&](Communicator& team) {
        std::vector<double> totals;
        for (const Field& variable : state.first().settings.fields_of(Role::variable))
          totals.push_back(total_of(team, state.part_of(team), variable));
        return totals;
      })
      .front();
}

std::optional<VolumeLedger> volume_ledger(const Simulation& simulation) {
  const Subdomain& first = simulation.state().first();
  if (first.settings.model != Model::flood) return std::nullopt;
  const double area = first.settings.cell_area();
  VolumeLedger ledger{first.initial_volume,
                      first.now.entered * area,
                      first.now.left * area,
                      conserved_totals(simulation).front(),
                      0,
                      first.now.rain * area,
                      first.now.lost * area};
  ledger.error = ledger.stored - (ledger.initial + ledger.entered - ledger.left - ledger.lost);
  return ledger;
}

std::vector<double> flows(const Simulation& simulation) {
  Simulation::State& state = simulation.state();
  return state.team
      .collect([&](Communicator& team) {
        const Subdomain& subdomain = state.part_of(team);
        const Buffer<i64>& metered = subdomain.forcing.structures.metered;
        std::vector<double> found(metered.size());
        if (found.empty()) return found;
        for (std::size_t place = 0; const i64 part : team.gather_all(metered.to_vector()))
          found[place++ % found.size()] += static_cast<double>(part);
        for (double& each : found) each = flow_of(each, subdomain.settings, subdomain.now.dt);
        return found;
      })
      .front();
}

}  // namespace shardwork
