#include "graph/traversal/undirected.hpp"

#include "device/algorithms/reduce_by_key.hpp"
#include "device/message.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "team/exchange/all_reduce.hpp"
#include "team/exchange/splitters.hpp"

namespace shardwork::graph {
namespace {

// An edge's term cancels its mirror's.
struct HashDirection {
  Adjacency graph;
  Weights weights;

  SW_HD u64 operator()(i64 row, i64 edge) const {
    const i64 source = graph.first_row + row;
    const i64 target = graph.neighbor(edge);
    if (source == target) return 0;
    const u64 ends = mix_bits(lesser(source, target) + 1) + greater(source, target);
    const u64 hash = mix_bits(mix_bits(ends) + bits_as<u64>(weights[edge]));
    return source < target ? hash : -hash;
  }
};

struct WriteBothWays {
  Adjacency graph;
  EdgeKeys layout;
  const u64* weights;
  u64* keys;
  u64* doubled_weights;

  SW_HD void operator()(i64 row, i64 edge) const {
    keys[edge] = layout.key(graph.first_row + row, graph.neighbor(edge));
    keys[graph.edges + edge] = layout.key(graph.neighbor(edge), graph.first_row + row);
    if (doubled_weights != nullptr)
      doubled_weights[edge] = doubled_weights[graph.edges + edge] = weights == nullptr ? 1 : weights[edge];
  }
};

struct IsNoLoop {
  EdgeKeys layout;
  const u64* keys;

  SW_HD bool operator()(i64 edge) const { return layout.row_of(keys[edge]) != layout.column_of(keys[edge]); }
};

struct FindRowStart {
  EdgeKeys layout;
  const u64* keys;
  i64 edges;
  i64 first_row;
  i64* offsets;

  SW_HD void operator()(i64 row) const {
    offsets[row] = lower_bound(keys, {0, edges}, layout.key(first_row + row, 0));
  }
};

struct WriteColumn {
  EdgeKeys layout;
  const u64* keys;
  i32* neighbors;

  SW_HD void operator()(i64 edge) const { neighbors[edge] = static_cast<i32>(layout.column_of(keys[edge])); }
};

void drop_loops(Device& device, Records& edges, EdgeKeys layout) {
  const Selection kept = Selection::of(device, edges.keys.size(), IsNoLoop{layout, edges.keys.data()});
  edges.keys = kept.keep(edges.keys.data());
  if (edges.payload.size() > 0) edges.payload = kept.keep(edges.payload.data());
}

void merge_parallel(Records& edges, EdgeKeys layout) {
  sort_records(edges, 2 * layout.column_bits);
  reduce_by_key(edges.keys, edges.payload, Plus{});
}

}  // namespace

bool is_symmetric(Communicator& team, const GraphPart& part) {
  if (team.min(part.symmetric ? 1 : 0) == 1) return part.symmetric.value_or(false);
  require_scratch(team, part, edge_loop_bytes(part.neighbors.rows));
  const Adjacency graph = part.adjacency();
  u64 sum = 0;
  for (const u64 term :
       team.gather(add_up_edges(team.device(), graph, HashDirection{graph, part.weight_view()})))
    sum += term;
  part.symmetric = sum == 0;
  return sum == 0;
}

UndirectedSize undirected_size(Communicator& team, const GraphPart& part, const char* operation) {
  const GraphInfo& info = part.info;
  if (info.vertices > INT32_MAX)
    throw InputError(message(operation, " takes up to ", INT32_MAX, " vertices, not ", info.vertices));
  const i64 copies = is_symmetric(team, part) ? 1 : 2;
  // Splitters give a shard up to twice its share, and it gets the whole of its first row from every shard.
  const i64 all = copies * info.edges;
  const i64 most_arrivals = lesser(all, (2 * all / team.size()) + (team.size() * info.vertices));
  const i64 edges = greater(copies * part.neighbors.rows, most_arrivals);
  return {edges, copies == 1 ? 0 : (17 * edges) + (8 * info.vertices)};
}

EdgeKeys::EdgeKeys(i64 vertices) : column_bits(bits_below(vertices)) {}

Undirected merge_into_rows(Communicator& team, Records edges, i64 vertices, bool has_weights) {
  Device& device = team.device();
  const EdgeKeys layout(vertices);
  drop_loops(device, edges, layout);
  merge_parallel(edges, layout);
  std::vector<i64> shard_rows{0};
  if (team.size() > 1) {
    Splitters splitters = balanced_splitters(team, edges.keys.data(), edges.keys.size());
    for (u64& splitter : splitters) {
      shard_rows.push_back(static_cast<i64>(layout.row_of(splitter)));
      splitter = layout.key(shard_rows.back(), 0);
    }
    const AllToAll to_owners(team, find_boundaries(device, edges.keys.data(), edges.keys.size(), splitters));
    edges.keys = to_owners.send(edges.keys.data());
    if (has_weights) edges.payload = to_owners.send(edges.payload.data());
    merge_parallel(edges, layout);
  }
  shard_rows.push_back(vertices);

  const Range rows{shard_rows[team.rank()], shard_rows[team.rank() + 1]};
  const i64 count = edges.keys.size();
  Buffer<i64> offsets(device, rows.size() + 1);
  for_each(device, offsets.size(),
           FindRowStart{layout, edges.keys.data(), count, rows.begin, offsets.data()});
  Buffer<i32> neighbors(device, count);
  for_each(device, count, WriteColumn{layout, edges.keys.data(), neighbors.data()});
  const Adjacency graph{
      {offsets.data(), rows.size(), 0}, count, rows.begin, vertices, neighbors.data(), false};
  return {graph, std::move(shard_rows), std::move(edges.payload), std::move(offsets), std::move(neighbors)};
}

Undirected make_undirected(Communicator& team, const GraphPart& part, bool has_weights, Buffer<u64> weights) {
  const Adjacency graph = part.adjacency();
  if (is_symmetric(team, part)) return {graph, part.info.shard_rows, std::move(weights)};
  team.report("mirroring edges", 0);
  Device& device = team.device();
  Records edges{{device, 2 * graph.edges}, {device, has_weights ? 2 * graph.edges : 0}};
  for_each_edge(device, graph,
                WriteBothWays{graph, EdgeKeys(graph.vertices), weights.data(), edges.keys.data(),
                              edges.payload.data()});
  weights = {};
  return merge_into_rows(team, std::move(edges), graph.vertices, has_weights);
}

}  // namespace shardwork::graph
