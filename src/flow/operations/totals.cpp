// The integrals of the conserved variables, and a flood's ledger of volumes.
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
  const double area = first.settings.cell_size[0] * first.settings.cell_size[1];
  VolumeLedger ledger{first.initial_volume, first.now.entered * area, first.now.left * area,
                      conserved_totals(simulation).front()};
  ledger.error = ledger.stored - (ledger.initial + ledger.entered - ledger.left);
  return ledger;
}

}  // namespace shardwork
