// The labels of one vertex's neighbours.
#include "device/launch.hpp"
#include "graph/graph_part.hpp"
#include "team/exchange/collectives.hpp"
#include "team/exchange/rendezvous.hpp"

namespace shardwork {
namespace {

using namespace graph;

struct CopyNeighbor {
  Adjacency graph;
  i64 first_edge;
  u64* vertices;

  SW_HD void operator()(i64 index) const { vertices[index] = graph.neighbor(first_edge + index); }
};

Slice find_neighbors(Communicator& team, const GraphPart& part, i64 label) {
  if (!team.all_equal(label)) throw InputError("the ranks were given different labels");
  Device& device = team.device();
  const Adjacency graph = part.adjacency();
  const i64 vertex = require_vertices(team, part, {label}).front();
  Range edges;
  if (graph.owns(vertex)) {
    const i64* offsets = graph.csr.offsets + (vertex - graph.first_row);
    edges = {download_one(device, offsets), download_one(device, offsets + 1)};
  }
  require_scratch(team, part, 40 * team.sum(edges.size()));
  Buffer<u64> vertices(device, edges.size());
  for_each(device, edges.size(), CopyNeighbor{graph, edges.begin - graph.csr.first_edge, vertices.data()});
  const Buffer<i64> labels =
      Rendezvous::by_row(team, std::move(vertices), part.info.shard_rows).pull(part.label_values());
  return to_slice(result_from<i64>(all_gather(team, labels.data(), labels.size())), 0);
}

}  // namespace

Slice neighbors_of(const Graph& graph, i64 label) {
  Graph::State& state = graph.state();
  return state.team
      .collect([&](Communicator& team) { return find_neighbors(team, state.part_of(team), label); })
      .front();
}

}  // namespace shardwork
