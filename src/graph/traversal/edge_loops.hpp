// Loops over all edges of a shard. Work is cut by edges, so no degree is a cliff.
#pragma once

#include "device/algorithms/add_up.hpp"
#include "graph/adjacency.hpp"

namespace shardwork::graph {

/// A GPU's threads find their rows between those of every so many edges.
inline constexpr i64 edges_per_landmark = 128;

inline i64 edge_loop_bytes(i64 edges) { return 4 * ((edges / edges_per_landmark) + 2); }

struct FindLandmark {
  CsrView csr;
  u32* rows;

  SW_HD void operator()(i64 index) const {
    rows[index] = static_cast<u32>(csr.row_of(index * edges_per_landmark));
  }
};

template <class Rule>
struct WithRow {
  CsrView csr;
  const u32* landmarks;
  Rule rule;

  SW_HD auto operator()(i64 edge) const {
    const u32* around = landmarks + (edge / edges_per_landmark);
    return rule(csr.row_among({around[0], i64{around[1]} + 1}, edge), edge);
  }
};

inline Buffer<u32> find_landmarks(Device& device, const Adjacency& graph) {
  Buffer<u32> landmarks(device, edge_loop_bytes(graph.edges) / 4);
  for_each(device, landmarks.size(), FindLandmark{graph.csr, landmarks.data()});
  return landmarks;
}

inline constexpr i64 edges_per_cpu_task = 1 << 16;

template <class Visit>
void walk_edges(const CsrView& csr, Range edges, const Visit& visit) {
  for (i64 row = csr.row_of(edges.begin), edge = edges.begin; edge < edges.end; ++row) {
    for (const i64 end = lesser(edges.end, csr.edges_of(row).end); edge < end; ++edge) visit(row, edge);
  }
}

/// Calls rule(row, edge) for each edge, in any order.
template <class Rule>
void for_each_edge(Device& device, const Adjacency& graph, const Rule& rule) {
  if (graph.edges == 0) return;
  if (device.is_cuda())
    return for_each(device, graph.edges,
                    WithRow<Rule>{graph.csr, find_landmarks(device, graph).data(), rule});
  parallel_ranges(device.threads(), graph.edges, edges_per_cpu_task,
                  [&](Range edges) { walk_edges(graph.csr, edges, Rule(rule)); });
}

/// The sum of rule(row, edge) over all edges, modulo 2^64.
template <class Rule>
u64 add_up_edges(Device& device, const Adjacency& graph, const Rule& rule) {
  if (graph.edges == 0) return 0;
  if (device.is_cuda())
    return add_up(device, graph.edges, WithRow<Rule>{graph.csr, find_landmarks(device, graph).data(), rule});
  u64 total = 0;
  parallel_ranges(device.threads(), graph.edges, edges_per_cpu_task, [&](Range edges) {
    u64 sum = 0;
    walk_edges(graph.csr, edges, [&](i64 row, i64 edge) { sum += rule(row, edge); });
    atomic_add(&total, sum);
  });
  return total;
}

}  // namespace shardwork::graph
