// Weak components by union-find (after Afforest). Two edges of each vertex find most of the largest
// component, whose other edges a symmetric graph can then skip.
#include <algorithm>

#include "device/algorithms/add_up.hpp"
#include "graph/traversal/frontier.hpp"
#include "graph/traversal/undirected.hpp"
#include "team/exchange/forest.hpp"

namespace shardwork {
namespace {

using namespace graph;

constexpr i64 sampled_vertices = 1024;

template <class Vertex>
struct PointAtFirstNeighbor {
  Adjacency graph;
  Vertex* parents;

  SW_HD void operator()(i64 vertex) const {
    const Range edges = graph.owns(vertex) ? graph.csr.edges_of(vertex - graph.first_row) : Range{};
    parents[vertex] =
        static_cast<Vertex>(edges.size() > 0 ? lesser(vertex, graph.neighbor(edges.begin)) : vertex);
  }
};

template <class Vertex>
struct UniteWithSecondNeighbor {
  Adjacency graph;
  Forest<Vertex> forest;

  SW_HD void operator()(i64 row) const {
    const Range edges = graph.csr.edges_of(row);
    if (edges.size() > 1) forest.unite(graph.first_row + row, graph.neighbor(edges.begin + 1));
  }
};

template <class Vertex>
struct SampleRoot {
  const Vertex* roots;
  i64 vertices;
  i64* samples;

  SW_HD void operator()(i64 index) const {
    samples[index] = static_cast<i64>(roots[mix_bits(index) % vertices]);
  }
};

template <class Vertex>
struct UniteTheRest : SendsNothing {
  Forest<Vertex> forest;
  i64 skipped_root;
  ActiveQueue queue;

  SW_HD void operator()(i64 row) const {
    const i64 vertex = queue.graph.first_row + row;
    if (static_cast<i64>(forest.parents[vertex]) != skipped_root) queue.add(vertex);
  }
  SW_HD void follow(u32 /*step*/, i64 row, i64 edge, const ActiveQueue& next) const {
    forest.unite(next.graph.first_row + row, next.graph.neighbor(edge));
  }
};

template <class Vertex>
struct IsRoot {
  const Vertex* roots;

  SW_HD u64 operator()(i64 vertex) const { return static_cast<i64>(roots[vertex]) == vertex ? 1 : 0; }
};

template <class Vertex>
struct WriteLabel {
  const Vertex* own_roots;
  const u64* smallest;
  i64* labels;

  SW_HD void operator()(i64 row) const { labels[row] = static_cast<i64>(sortable(smallest[own_roots[row]])); }
};

template <class Vertex>
i64 commonest_root(const Buffer<Vertex>& roots) {
  const Buffer<i64> samples(roots.device(), lesser(roots.size(), sampled_vertices));
  for_each(roots.device(), samples.size(), SampleRoot<Vertex>{roots.data(), roots.size(), samples.data()});
  std::vector<i64> found = samples.to_vector();
  std::ranges::sort(found);
  const auto frequency = [&](i64 root) { return std::ranges::equal_range(found, root).size(); };
  return found.empty() ? -1 : std::ranges::max(found, {}, frequency);
}

template <class Vertex>
Buffer<Vertex> find_roots(Communicator& team, const GraphPart& part) {
  Device& device = team.device();
  const Adjacency graph = part.adjacency();
  const bool may_skip = is_symmetric(team, part);
  Buffer<Vertex> parents(device, graph.vertices);
  const Forest<Vertex> forest{parents.data()};
  for_each(device, graph.vertices, PointAtFirstNeighbor<Vertex>{graph, parents.data()});
  for_each(device, graph.vertices, Flatten<Vertex>{forest});
  for_each(device, graph.csr.rows, UniteWithSecondNeighbor<Vertex>{graph, forest});
  join_forests(team, parents);

  Frontier frontier(team, graph, part.info.shard_rows);
  const UniteTheRest<Vertex> rest{{}, forest, may_skip ? commonest_root(parents) : -1, frontier.queue()};
  for_each(device, graph.csr.rows, rest);
  frontier.spread(rest, "finding components");
  join_forests(team, parents);
  return parents;
}

template <class Vertex>
Slice find_components(Communicator& team, const GraphPart& part, i64& count) {
  Device& device = team.device();
  const i64 rows = part.labels.rows;
  const i64 vertices = part.info.vertices;
  const i64 for_labels = (team.size() == 1 ? 8 : 16) * vertices;
  require_scratch(
      team, part,
      (2 * i64{sizeof(Vertex)} * vertices) +
          greater(for_labels + (8 * rows), Frontier::most_bytes(team, rows, part.neighbors.rows, vertices)));
  const Buffer<Vertex> roots = find_roots<Vertex>(team, part);
  const Vertex* own_roots = roots.data() + part.first_row();
  const Buffer<u64> smallest = smallest_labels(team, part, roots.data(), vertices);
  auto labels = Buffer<i64>::result(device, rows);
  for_each(device, rows, WriteLabel<Vertex>{own_roots, smallest.data(), labels.data()});
  count = static_cast<i64>(add_up(device, vertices, IsRoot<Vertex>{roots.data()}));
  return to_slice(std::move(labels), 0);
}

}  // namespace

Components weak_components(const Graph& graph) {
  Graph::State& state = graph.state();
  Components components;
  components.labels = state.team.collect_slices([&](Communicator& team) {
    const GraphPart& part = state.part_of(team);
    i64 count = 0;
    Slice labels = part.neighbors.dtype == Dtype::int32 ? find_components<u32>(team, part, count)
                                                        : find_components<u64>(team, part, count);
    if (team.in_process().rank == 0) components.count = count;
    return labels;
  });
  return components;
}

}  // namespace shardwork
