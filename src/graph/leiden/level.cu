#include "graph/leiden/level.hpp"

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/scatter_add.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "graph/traversal/row_sums.hpp"
#include "graph/traversal/weight_range.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::graph {
namespace {

// Dividing by the largest weight takes out the unit.
struct ScaleWeight {
  Adjacency graph;
  Weights weights;
  double largest;
  double unit;
  u64* scaled;
  u64* loops;

  SW_HD void operator()(i64 row, i64 edge) const {
    const auto weight = static_cast<u64>(rint(weights[edge] / largest * unit));
    const bool is_loop = graph.neighbor(edge) == graph.first_row + row;
    if (is_loop) atomic_add(loops + graph.first_row + row, 2 * weight);
    scaled[edge] = is_loop ? 0 : weight;
  }
};

struct AddValue {
  const u64* values;
  u64* totals;

  SW_HD void operator()(i64 index) const { totals[index] += values[index]; }
};

struct WriteCoarseEdge {
  Adjacency graph;
  ValueAt weight_of;
  const u32* parts;
  EdgeKeys layout;
  u64* keys;
  u64* weights;

  SW_HD void operator()(i64 row, i64 edge) const {
    keys[edge] = layout.key(parts[graph.first_row + row], parts[graph.neighbor(edge)]);
    weights[edge] = weight_of(edge);
  }
};

struct AddStrength {
  const u32* groups;
  const u64* strengths;

  SW_HD u32 place(i64 vertex) const { return groups[vertex]; }
  SW_HD u64 amount(i64 vertex) const { return strengths[vertex]; }
};

struct SquaredShare {
  const u64* strengths;
  double total;

  SW_HD u64 operator()(i64 vertex) const {
    const double share = static_cast<double>(strengths[vertex]) / total;
    return to_fixed(share * share);
  }
};

}  // namespace

Level first_level(Communicator& team, const GraphPart& part, bool uses_weights) {
  Device& device = team.device();
  const Adjacency stored = part.adjacency();
  auto strengths = Buffer<u64>::zeroed(device, stored.vertices);
  Buffer<u64> weights;
  if (uses_weights || part.info.loops > 0) {
    const double largest = uses_weights ? check_weights(team, part, "Leiden", Infinity::refused).largest : 1;
    // The sum of all strengths stays within 2^62. Equal weights give the same choices as none.
    const auto unit = static_cast<double>(u64{1} << (61 - bits_below(part.info.edges)));
    weights = {device, stored.edges};
    for_each_edge(device, stored,
                  ScaleWeight{stored, uses_weights ? part.weight_view() : Weights{}, largest, unit,
                              weights.data(), strengths.data()});
  }
  Undirected rows = make_undirected(team, part, true, std::move(weights));
  const Adjacency& graph = rows.graph;
  const Buffer<u64> sums(device, graph.csr.rows);
  RowSums(device, graph.csr, graph.edges).add_up(ValueAt{rows.weights.data()}, sums.data());
  for_each(device, sums.size(), AddValue{sums.data(), strengths.data() + graph.first_row});
  all_reduce(team, strengths.data(), strengths.size(), Plus{});
  return {std::move(rows), std::move(strengths)};
}

Buffer<u64> group_strengths(const Level& level, const u32* groups, i64 count) {
  Device& device = level.strengths.device();
  auto totals = Buffer<u64>::zeroed(device, count);
  scatter_add(device, level.vertices(), AddStrength{groups, level.strengths.data()}, totals.data());
  return totals;
}

Level aggregate(Communicator& team, const Level& level, const u32* parts, i64 count) {
  Device& device = team.device();
  const Adjacency& graph = level.rows.graph;
  Records edges{{device, graph.edges}, {device, graph.edges}};
  for_each_edge(device, graph,
                WriteCoarseEdge{graph,
                                {level.rows.weights.data()},
                                parts,
                                EdgeKeys(count),
                                edges.keys.data(),
                                edges.payload.data()});
  return {merge_into_rows(team, std::move(edges), count, true), group_strengths(level, parts, count)};
}

double modularity_of(Communicator& team, const Level& level, u64 total, double resolution) {
  if (total == 0) return 0;
  Device& device = team.device();
  const auto all = static_cast<double>(total);
  const i64 between =
      team.sum(static_cast<i64>(add_up(device, level.rows.graph.edges, ValueAt{level.rows.weights.data()})));
  const double expected =
      from_fixed(add_up(device, level.vertices(), SquaredShare{level.strengths.data(), all}));
  return (static_cast<double>(total - between) / all) - (resolution * expected);
}

}  // namespace shardwork::graph
