// What a simulation keeps: its team, and a subdomain for each shard of this process.
#pragma once

#include "flow/grid/subdomain.hpp"
#include "team/team.hpp"

namespace shardwork {

struct Simulation::State : JobState<flow::Subdomain> {
  using JobState::JobState;

  const flow::Subdomain& first() const { return parts.front(); }

  FlowOptions options;
  std::string note;
};

}  // namespace shardwork
