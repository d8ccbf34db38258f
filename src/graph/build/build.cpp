// Builds a graph, for one shard of N: plan, give ids slots, number the vertices, sort the edges into rows,
// merge. Each stage works on tables that are resident or spilled, as the plan allows.
#include "graph/build/csr.hpp"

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

// The edges go round again with their vertex numbers for ids. Those ascend with the labels, so ties fall
// right.
Rows renumber(Communicator& team, const Plan& plan, Rows rows, Payload layout, bool by_degree) {
  Column<u32> payload(team.device());
  SlottedEdges slotted = slot_rows(team, plan, rows, by_degree, payload);
  Numbering numbering = number_vertices(team, plan, slotted, by_degree);
  restore_labels(team, plan, std::move(rows.numbering), numbering.labels);
  return sort_into_rows(team, plan, std::move(slotted), std::move(numbering), layout,
                        [&](Range edges, Buffer<u64> words, WordLayout /*as_it_stays*/) {
                          return EdgeRecords{std::move(words), payload.take({edges.begin * layout.width(),
                                                                             edges.end * layout.width()})};
                        });
}

GraphPart build_part(Communicator& team, const EdgeList& list, const GraphOptions& options) {
  const Duplicates rule = check_options(team, list, options);
  const bool by_degree = options.order == VertexOrder::degree;
  const bool merges = rule != Duplicates::keep;
  EdgeReader reader(team, list, options);
  const Plan& plan = reader.plan();
  const Payload layout = reader.layout();

  SlottedEdges slotted = slot_input(team, reader, by_degree && !merges);
  Numbering numbering = number_vertices(team, plan, slotted, by_degree && !merges);
  Rows rows = sort_into_rows(team, plan, std::move(slotted), std::move(numbering), layout,
                             [&](Range edges, Buffer<u64> words, WordLayout word_layout) {
                               return reader.stored_edges(edges, std::move(words), word_layout);
                             });
  const bool shrank = team.sum(merge_duplicates(team, plan, rows, layout, rule)) > 0;
  // Degrees are known only now, so an order or a balance that rests on them needs a second round.
  if ((by_degree && merges) || (shrank && is_lopsided(team, rows.edges.size())))
    rows = renumber(team, plan, std::move(rows), layout, by_degree);

  if (!rows.edges.is_resident()) put_results_on_host(team.device());
  CsrWriter writer(team, std::move(rows.numbering), rows.edges.size(), layout, reader.weight_type());
  std::move(rows.edges).for_chunks(plan.edges, 1, [&](const EdgeRecords& chunk) {
    team.report("writing rows", 0);
    writer.add_edges(chunk);
  });
  GraphPart part = std::move(writer).finish(by_degree);
  if (options.symmetrize) part.symmetric = true;
  return part;
}

}  // namespace

Graph build_graph(const EdgeList& edges, const GraphOptions& options) {
  auto state = std::make_shared<Graph::State>(options.execution, edges.sources);
  state->names = edges.names;
  state->build([&](Communicator& team) { return build_part(team, edges, options); });
  return Graph(std::move(state));
}

}  // namespace shardwork
