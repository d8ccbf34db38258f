// Cuts the rows into ranges with equally many edges.
#include "graph/graph_part.hpp"

namespace shardwork {

std::vector<i64> row_ranges(const Graph& graph, int parts) {
  Graph::State& state = graph.state();
  const auto find = [&](Communicator& team) {
    return graph::find_row_ranges(team, state.part_of(team), parts);
  };
  return state.team.collect(find).front();
}

}  // namespace shardwork
