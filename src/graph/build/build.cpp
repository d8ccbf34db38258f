// Builds a graph, for one shard of N: give ids slots, number the vertices, sort the edges into rows, merge.
#include "graph/build/numbering.hpp"
#include "graph/build/passes.hpp"
#include "graph/graph_part.hpp"

namespace shardwork {
namespace {

using namespace graph;

Duplicates check_options(Communicator& team, const EdgeList& list, const GraphOptions& options) {
  const Duplicates rule = options.duplicate_rule();
  if (options.order > VertexOrder::keep || rule > Duplicates::sum)
    throw InputError("unknown order or duplicate rule");
  if (options.order == VertexOrder::keep && list.names)
    throw InputError("string ids cannot be kept as vertex numbers");
  const std::array<i64, 8> settings{static_cast<i64>(options.order),
                                    static_cast<i64>(rule),
                                    options.symmetrize,
                                    options.drop_loops,
                                    options.transpose,
                                    options.positions,
                                    list.vertex_range.first,
                                    list.vertex_range.second};
  if (!team.all_equal(settings)) throw InputError("the ranks were given different graph options");
  return rule;
}

bool is_lopsided(Communicator& team, i64 my_edges) {
  return team.max(my_edges) > team.sum(my_edges) / team.size() * 21 / 20;
}

GraphPart build_part(Communicator& team, const EdgeList& list, const GraphOptions& options) {
  const Duplicates rule = check_options(team, list, options);
  const bool by_degree = options.order == VertexOrder::degree;
  const bool merges = rule != Duplicates::keep;

  InputEdges input = read_edges(team, list, options);
  Numbering numbering = number_vertices(team, input.edges, std::move(input.ids), by_degree && !merges);
  Rows rows = sort_into_rows(team, std::move(input.edges), std::move(numbering));
  const bool shrank = team.sum(merge_duplicates(rows.edges, rule)) > 0;
  // Degrees are known only now, so an order or a balance that rests on them needs a second round.
  if ((by_degree && merges) || (shrank && is_lopsided(team, rows.edges.words.size()))) {
    numbering = renumber_rows(team, rows, by_degree);
    rows = sort_into_rows(team, std::move(rows.edges), std::move(numbering));
  }
  return write_csr(team, std::move(rows), input.weight_type, by_degree);
}

}  // namespace

Graph build_graph(const EdgeList& edges, const GraphOptions& options) {
  auto state = std::make_shared<Graph::State>(options.execution, edges.sources);
  state->names = edges.names;
  state->build([&](Communicator& team) { return build_part(team, edges, options); },
               [&](Communicator& team) {
                 return build_in_passes(team, edges, options, check_options(team, edges, options));
               });
  return Graph(std::move(state));
}

}  // namespace shardwork
