// Core numbers by peeling: remove the vertices of the least degree k, and those whose degree falls to k,
// until none is left.
#include "graph/traversal/backlog.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "graph/traversal/undirected.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork {
namespace {

using namespace graph;

struct CountEdges {
  CsrView csr;
  u32* own_degrees;

  SW_HD void operator()(i64 row) const { own_degrees[row] = static_cast<u32>(csr.edges_of(row).size()); }
};

struct DiscountRepeat {
  Adjacency graph;
  u32* own_degrees;

  SW_HD void operator()(i64 row, i64 edge) const {
    if (!graph.is_simple(row, edge)) atomic_add(own_degrees + row, -1U);
  }
};

struct Peel {
  i64 first_row;
  u32* degrees;  // for another shard's vertex, the edges that it has lost here in this step
  u32* cores;
  i64 peeled_up_to;
  u32 core;

  SW_HD u64 key_of(i64 row) const {
    return degrees[first_row + row] > peeled_up_to ? degrees[first_row + row] : not_waiting;
  }
  SW_HD void start(i64 row) const { cores[first_row + row] = core; }

  SW_HD void follow(u32 step, i64 row, i64 edge, const ActiveQueue& next) const {
    if (!next.graph.is_simple(row, edge)) return;
    const i64 vertex = next.graph.neighbor(edge);
    if (next.graph.owns(vertex)) return receive(step, vertex, 1, next);
    if (atomic_add(degrees + vertex, 1) == 0) next.add(vertex);
  }
  SW_HD u64 message(i64 vertex) const { return atomic_exchange(degrees + vertex, 0); }
  SW_HD void receive(u32 /*step*/, i64 vertex, u64 lost, const ActiveQueue& next) const {
    if (peek(degrees + vertex) <= core) return;
    const u32 before = atomic_add(degrees + vertex, -static_cast<u32>(lost));
    if (before <= core || before - lost > core) return;
    cores[vertex] = core;
    next.add(vertex);
  }
};

Slice find_cores(Communicator& team, const GraphPart& part) {
  Device& device = team.device();
  const i64 vertices = part.info.vertices;
  const UndirectedSize size = undirected_size(team, part, "finding cores");
  require_scratch(
      team, part,
      size.bytes_to_make + (28 * vertices) + Frontier::most_bytes(team, vertices, size.edges, vertices));
  const Undirected undirected = make_undirected(team, part);
  const Adjacency& graph = undirected.graph;
  const auto degrees = Buffer<u32>::zeroed(device, vertices);
  for_each(device, graph.csr.rows, CountEdges{graph.csr, degrees.data() + graph.first_row});
  for_each_edge(device, graph, DiscountRepeat{graph, degrees.data() + graph.first_row});

  const auto cores = Buffer<u32>::zeroed(device, vertices);
  Frontier frontier(team, graph, undirected.shard_rows);
  Backlog backlog(team, graph.csr.rows, Backlog::Start::with_all_rows);
  Peel peel{graph.first_row, degrees.data(), cores.data(), -1, 0};
  for (u64 least = backlog.least_key(peel); least != not_waiting; least = backlog.least_key(peel)) {
    peel.core = static_cast<u32>(least);
    backlog.release(peel, least, frontier);
    frontier.spread(peel, "finding cores");
    peel.peeled_up_to = peel.core;
  }
  all_reduce(team, cores.data(), vertices, Plus{});
  return own_rows_of(device, part, cores.data());
}

}  // namespace

ShardedArray core_numbers(const Graph& graph) {
  Graph::State& state = graph.state();
  return state.team.collect_slices([&](Communicator& team) { return find_cores(team, state.part_of(team)); });
}

}  // namespace shardwork
