// Saves a simulation, unless its state has turned invalid.
#include <cmath>

#include "flow/records/checkpoint.hpp"
#include "flow/simulation_state.hpp"

namespace shardwork {

void save_checkpoint(const Simulation& simulation, const std::filesystem::path& path,
                     const std::string& note) {
  simulation.state().team.run([&](Communicator& team) {
    const flow::Subdomain& subdomain = simulation.state().part_of(team);
    if (std::isinf(subdomain.now.rate)) flow::check_state(team, subdomain);
    flow::write_checkpoint(team, subdomain, path, note);
  });
}

}  // namespace shardwork
