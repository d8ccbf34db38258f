// Out-degrees.
#include "device/launch.hpp"
#include "graph/graph_part.hpp"

namespace shardwork {

ShardedArray degrees(const Graph& graph) {
  Graph::State& state = graph.state();
  return state.team.collect_slices([&](Communicator& team) {
    const graph::CsrView csr = state.part_of(team).csr();
    auto result = Buffer<i64>::result(team.device(), csr.rows);
    for_each(team.device(), csr.rows, graph::WriteDegree{csr, result.data()});
    return to_slice(std::move(result), 0);
  });
}

}  // namespace shardwork
