// The graph among some vertices. Each shard cuts its own rows, and graph_from_csr balances them anew.
#include "device/algorithms/atomics.hpp"
#include "device/algorithms/selection.hpp"
#include "device/message.hpp"
#include "graph/graph_part.hpp"
#include "graph/traversal/edge_loops.hpp"
#include "team/exchange/all_reduce.hpp"
#include "team/shard_input.hpp"

namespace shardwork {
namespace {

using namespace graph;

struct MarkVertex {
  const i64* vertices;
  u32* bitmap;
  u64* inverted_first_unknown;

  SW_HD void operator()(i64 index) const {
    const i64 vertex = vertices[index];
    if (vertex < 0) return atomic_max(inverted_first_unknown, ~static_cast<u64>(index));
    set_bit(bitmap, vertex);
  }
};

// `vertices` are those of this shard's share of the labels.
Selection choose_vertices(Communicator& team, const GraphPart& part, const Source& labels,
                          const Slice& vertices) {
  Device& device = team.device();
  ShardInput input(team, labels, share_of(team, labels), Dtype::int64, 1);
  const auto bitmap = Buffer<u32>::zeroed(device, bitmap_words(part.info.vertices));
  const auto inverted_first_unknown = Buffer<u64>::zeroed(device, 1);
  for_each(device, vertices.rows,
           MarkVertex{static_cast<const i64*>(vertices.data), bitmap.data(), inverted_first_unknown.data()});
  if (const u64 unknown = inverted_first_unknown.read(0); unknown != 0) {
    const auto row = static_cast<i64>(~unknown);
    const i64 label = download_one(device, static_cast<const i64*>(input.read({row, row + 1})));
    throw InputError(message("the graph has no vertex with the label ", label));
  }
  all_reduce(team, bitmap.data(), bitmap.size(), BitwiseOr{});
  return {bitmap, part.info.vertices};
}

struct MarkEdge {
  Adjacency graph;
  SelectionView vertices;
  u8* marks;

  SW_HD void operator()(i64 row, i64 edge) const {
    marks[edge] = vertices.has(graph.first_row + row) && vertices.has(graph.neighbor(edge)) ? 1 : 0;
  }
};

struct HasRow {
  SelectionView vertices;
  i64 first_row;

  SW_HD bool operator()(i64 row) const { return vertices.has(first_row + row); }
};

struct WriteOffset {
  CsrView csr;
  const i64* rows;
  SelectionView edges;
  i64 first_edge;
  i64* offsets;

  SW_HD void operator()(i64 index) const {
    offsets[index] = first_edge + edges.rank(csr.offsets[rows[index]] - csr.first_edge);
  }
};

struct WriteNeighbor {
  Adjacency graph;
  SelectionView vertices;
  SelectionView edges;
  i64* neighbors;

  SW_HD void operator()(i64 edge) const {
    if (edges.has(edge)) neighbors[edges.rank(edge)] = vertices.rank(graph.neighbor(edge));
  }
};

// On the host, where the copy leaves the budget to the new graph, unless there is none to keep.
template <class T>
Slice handed_over(const Buffer<T>& values) {
  Device& device = values.device();
  if (!device.has_explicit_budget()) return to_slice(result_from<T>(values), 0);
  auto copy = Buffer<T>::result(*Device::open(Location::host()), values.size());
  device.download(copy.data(), values.data(), values.bytes());
  return to_slice(std::move(copy), 0);
}

template <class T>
Slice keep(const Selection& chosen, const Slice& column) {
  return handed_over(chosen.keep(static_cast<const T*>(column.data)));
}

// Only its arrays are filled in.
GraphPart cut_rows(Communicator& team, const GraphPart& part, const Source& labels,
                   const Slice& label_vertices) {
  Device& device = team.device();
  const Adjacency graph = part.adjacency();
  require_scratch(team, part,
                  (8 * label_vertices.rows) + graph.vertices + (17 * graph.csr.rows) + (10 * graph.edges));
  const Selection vertices = choose_vertices(team, part, labels, label_vertices);
  const Selection rows = Selection::of(device, graph.csr.rows, HasRow{vertices.view(), graph.first_row});
  const Buffer<u8> marks(device, graph.edges);
  for_each_edge(device, graph, MarkEdge{graph, vertices.view(), marks.data()});
  const Selection edges = Selection::of(device, graph.edges, IsMarked{marks.data()});

  GraphPart cut;
  const Buffer<i64> offsets(device,
                            rows.size() + (team.in_process().rank + 1 == team.in_process().size ? 1 : 0));
  for_each(device, offsets.size(),
           WriteOffset{graph.csr, rows.indices().data(), edges.view(),
                       team.offsets(edges.size())[team.rank()], offsets.data()});
  cut.offsets = handed_over(offsets);
  cut.labels = keep<i64>(rows, part.labels);
  if (part.info.has_positions) cut.positions = keep<i64>(edges, part.positions);
  if (part.info.weighted) {
    cut.weights = part.weights.dtype == Dtype::float32 ? keep<float>(edges, part.weights)
                                                       : keep<double>(edges, part.weights);
  }
  const Buffer<i64> neighbors(device, edges.size());
  for_each(device, graph.edges, WriteNeighbor{graph, vertices.view(), edges.view(), neighbors.data()});
  cut.neighbors = handed_over(neighbors);
  return cut;
}

}  // namespace

Graph subgraph(const Graph& graph, const Source& labels) {
  Graph::State& state = graph.state();
  const ShardedArray vertices = vertex_of(graph, labels);
  const std::vector<GraphPart> parts = state.team.collect([&](Communicator& team) {
    return cut_rows(team, state.part_of(team), labels, vertices.slices[team.in_process().rank]);
  });
  CsrArrays arrays;
  ShardedArray kept_labels;
  for (const GraphPart& part : parts) {
    arrays.offsets.add(part.offsets.view());
    arrays.neighbors.add(part.neighbors.view());
    arrays.labels.add(part.labels.view());
    kept_labels.slices.push_back(part.labels);
    if (graph.info().weighted) arrays.weights.add(part.weights.view());
    if (graph.info().has_positions) arrays.positions.add(part.positions.view());
  }
  // The dictionary enters the digest, so it must hold the kept strings alone.
  Dictionary::Encoded encoded;
  if (state.names) {
    const Strings names = state.names->decode(kept_labels.to_vector<i64>());
    encoded = Dictionary::encode(std::array{&names}, graph.context().ranks());
    arrays.names = encoded.dictionary;
    arrays.labels = encoded.codes.front().view();
  }
  return graph_from_csr(arrays, {.allows_nan = true, .execution = state.team.execution_for_results()});
}

}  // namespace shardwork
