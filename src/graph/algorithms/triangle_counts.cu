// Triangles at each vertex. Every edge is kept only at its end of lower degree, which leaves no row longer
// than sqrt(2 E), and each triangle is then found once, as a common neighbour of an edge's ends. Each shard's
// kept rows visit the others in turn.
#include "device/algorithms/select.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "graph/traversal/undirected.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork {
namespace {

using namespace graph;

struct MarkUpward {
  Adjacency graph;
  const i64* degrees;
  u8* is_upward;

  SW_HD void operator()(i64 row, i64 edge) const {
    const i64 source = graph.first_row + row;
    const i64 target = graph.neighbor(edge);
    const bool rises =
        degrees[source] < degrees[target] || (degrees[source] == degrees[target] && source < target);
    is_upward[edge] = rises && graph.is_simple(row, edge) ? 1 : 0;
  }
};

struct KeptRowStart {
  CsrView csr;
  SelectionView kept;
  i64* offsets;

  SW_HD void operator()(i64 row) const { offsets[row] = kept.rank(csr.offsets[row] - csr.first_edge); }
};

struct UpwardRows {
  Range vertices;
  Buffer<i64> offsets;
  Buffer<i32> neighbors;

  Adjacency view() const {
    return {
        {offsets.data(), vertices.size(), 0}, neighbors.size(), vertices.begin, 0, neighbors.data(), false};
  }
};

UpwardRows keep_upward_edges(Communicator& team, const Undirected& undirected) {
  Device& device = team.device();
  const Adjacency& graph = undirected.graph;
  const auto degrees = Buffer<i64>::zeroed(device, graph.vertices);
  for_each(device, graph.csr.rows, WriteDegree{graph.csr, degrees.data() + graph.first_row});
  all_reduce(team, degrees.data(), degrees.size(), Plus{});
  const Buffer<u8> is_upward(device, graph.edges);
  for_each_edge(device, graph, MarkUpward{graph, degrees.data(), is_upward.data()});
  const Selection kept = Selection::of(device, graph.edges, IsMarked{is_upward.data()});
  Buffer<i64> offsets(device, graph.csr.rows + 1);
  for_each(device, offsets.size(), KeptRowStart{graph.csr, kept.view(), offsets.data()});
  return {{graph.first_row, graph.first_row + graph.csr.rows},
          std::move(offsets),
          kept.keep(static_cast<const i32*>(graph.neighbors))};
}

// The rows of the shard that lies `distance` before this one.
UpwardRows fetch_rows(Communicator& team, const UpwardRows& own, int distance) {
  const int to = (team.rank() + distance) % team.size();
  const int from = (team.rank() + team.size() - distance) % team.size();
  const Range vertices = team.gather(own.vertices)[from];
  UpwardRows other{vertices,
                   {team.device(), vertices.size() + 1},
                   {team.device(), team.gather(own.neighbors.size())[from]}};
  const std::array sends{Send{to, own.offsets.data(), own.offsets.bytes()},
                         Send{to, own.neighbors.data(), own.neighbors.bytes()}};
  const std::array receives{Receive{from, other.offsets.data(), other.offsets.bytes()},
                            Receive{from, other.neighbors.data(), other.neighbors.bytes()}};
  team.exchange(sends, receives);
  return other;
}

struct CloseTriangles {
  Adjacency own;
  Adjacency other;
  i64 first_edge;
  u64* counts;

  SW_HD void operator()(i64 index) const {
    const auto* own_neighbors = static_cast<const i32*>(own.neighbors);
    const auto* other_neighbors = static_cast<const i32*>(other.neighbors);
    const i64 middle = own_neighbors[first_edge + index];
    if (!other.owns(middle)) return;
    const i64 row = own.csr.row_of(first_edge + index);
    Range left = own.csr.edges_of(row);
    Range right = other.csr.edges_of(middle - other.first_row);
    u64 found = 0;
    while (left.size() > 0 && right.size() > 0) {
      const i32 from_left = own_neighbors[left.begin];
      const i32 from_right = other_neighbors[right.begin];
      if (from_left == from_right) {
        atomic_add(counts + from_left, 1);
        ++found;
      }
      left.begin += from_left <= from_right ? 1 : 0;
      right.begin += from_right <= from_left ? 1 : 0;
    }
    if (found == 0) return;
    atomic_add(counts + own.first_row + row, found);
    atomic_add(counts + middle, found);
  }
};

// An edge can take thousands of steps, so Ctrl-C needs short batches.
void close_triangles(Communicator& team, const UpwardRows& own, const UpwardRows& other, u64* counts) {
  Device& device = team.device();
  const i64 edges = own.neighbors.size();
  for (const Range batch : pieces_of({0, edges}, device.is_cuda() ? 1 << 23 : 1 << 18)) {
    team.report("counting triangles", static_cast<double>(batch.begin) / static_cast<double>(edges));
    for_each(device, batch.size(), CloseTriangles{own.view(), other.view(), batch.begin, counts});
    device.synchronize();
  }
}

Slice count_triangles(Communicator& team, const GraphPart& part) {
  const i64 vertices = part.info.vertices;
  const UndirectedSize size = undirected_size(team, part, "counting triangles");
  require_scratch(team, part, size.bytes_to_make + (32 * vertices) + (8 * team.max(size.edges)));
  const UpwardRows own = keep_upward_edges(team, make_undirected(team, part));
  const auto counts = Buffer<u64>::zeroed(team.device(), vertices);
  close_triangles(team, own, own, counts.data());
  for (int distance = 1; distance < team.size(); ++distance)
    close_triangles(team, own, fetch_rows(team, own, distance), counts.data());
  all_reduce(team, counts.data(), vertices, Plus{});
  return own_rows_of(team.device(), part, counts.data());
}

}  // namespace

ShardedArray triangle_counts(const Graph& graph) {
  Graph::State& state = graph.state();
  return state.team.collect_slices(
      [&](Communicator& team) { return count_triangles(team, state.part_of(team)); });
}

}  // namespace shardwork
