// Turns sorted edges into the arrays that users get, and counts what the summary reports.
#include "device/atomics.hpp"
#include "device/launch.hpp"
#include "graph/graph_part.hpp"

namespace shardwork::graph {
namespace {

struct Counts {
  u64 loops;
  u64 max_degree;
  u64 rows_with_at_least[3];  // of the segments' degrees; right only in degree order
};

template <class Vertex>
struct WriteNeighbor {
  const u64* keys;
  int column_bits;
  i64 first_row;
  Vertex* neighbors;
  Counts* counts;

  SW_HD void operator()(i64 edge) const {
    const u64 key = keys[edge];
    const u64 column = key & column_mask(column_bits);
    neighbors[edge] = static_cast<Vertex>(column);
    if (column == first_row + (key >> column_bits)) atomic_add(&counts->loops, 1);
  }
};

template <class Weight>
struct WriteWeight {
  Payload layout;
  const u64* payload;
  Weight* weights;

  SW_HD void operator()(i64 edge) const {
    const auto weight = bits_as<double>(payload[layout.weight_at(edge)]);
    // Opposite infinities sum to a NaN whose bits differ between processors.
    constexpr Weight one_nan = __builtin_nan("");
    weights[edge] = weight == weight ? static_cast<Weight>(weight) : one_nan;
  }
};

struct WritePosition {
  Payload layout;
  const u64* payload;
  i64* positions;

  SW_HD void operator()(i64 edge) const {
    positions[edge] = static_cast<i64>(payload[layout.position_at(edge)]);
  }
};

struct WriteLabel {
  const u64* keys;
  i64* labels;

  SW_HD void operator()(i64 row) const { labels[row] = static_cast<i64>(sortable(keys[row])); }
};

struct InspectDegree {
  CsrView csr;
  bool by_degree;
  Counts* counts;

  SW_HD void operator()(i64 row) const {
    const i64 degree = csr.edges_of(row).size();
    atomic_max(&counts->max_degree, degree);
    if (!by_degree) return;
    const i64 next = row + 1 < csr.rows ? csr.edges_of(row + 1).size() : 0;
    for (int segment = 0, least = 1024; segment < 3; ++segment, least /= 32) {
      if (degree >= least && next < least) counts->rows_with_at_least[segment] = row + 1;
    }
  }
};

struct ListEdgeRow {
  CsrView csr;
  u32* rows;

  SW_HD void operator()(i64 edge) const { rows[edge] = static_cast<u32>(csr.row_of(edge)); }
};

template <class Vertex>
Slice write_neighbors(const Rows& rows, i64 first_row, i64 first_edge, Counts* counts) {
  const Buffer<u64>& keys = rows.edges.words;
  auto neighbors = Buffer<Vertex>::result(keys.device(), keys.size());
  for_each(keys.device(), keys.size(),
           WriteNeighbor<Vertex>{keys.data(), rows.column_bits, first_row, neighbors.data(), counts});
  return to_slice(std::move(neighbors), first_edge);
}

template <class T, class Rule>
Slice write_column(const Edges& edges, i64 first_edge) {
  Device& device = edges.payload.device();
  auto column = Buffer<T>::result(device, edges.payload.size() / edges.layout.width());
  for_each(device, column.size(), Rule{edges.layout, edges.payload.data(), column.data()});
  return to_slice(std::move(column), first_edge);
}

void summarize(Communicator& team, GraphPart& part, const Buffer<Counts>& counts, bool by_degree) {
  for_each(team.device(), part.labels.rows, InspectDegree{part.csr(), by_degree, counts.data()});
  std::array<i64, 3> segments{};
  for (const Counts& shard : team.gather(counts.read(0))) {
    part.info.loops += static_cast<i64>(shard.loops);
    part.info.max_degree = greater(part.info.max_degree, static_cast<i64>(shard.max_degree));
    for (int segment = 0; segment < 3; ++segment)
      segments[segment] += static_cast<i64>(shard.rows_with_at_least[segment]);
  }
  if (by_degree) part.info.degree_segments = segments;
}

}  // namespace

GraphPart write_csr(Communicator& team, Rows rows, Dtype weight_type, bool by_degree) {
  Device& device = team.device();
  GraphPart part;
  GraphInfo& info = part.info;
  info.shard_rows = rows.shard_rows;
  info.shard_edges = team.offsets(rows.edges.words.size());
  info.vertices = info.shard_rows.back();
  info.edges = info.shard_edges.back();
  info.weighted = rows.edges.layout.has_weights;
  info.has_positions = rows.edges.layout.has_positions;
  const i64 first_row = info.shard_rows[team.rank()];
  const i64 first_edge = info.shard_edges[team.rank()];

  Buffer<i64> offsets = find_offsets(rows);
  if (first_edge > 0) for_each(device, offsets.size(), AddToEach{first_edge, offsets.data()});
  part.offsets = to_slice(std::move(offsets), first_row);
  const auto counts = Buffer<Counts>::zeroed(device, 1);
  part.neighbors = info.vertices <= INT32_MAX
                       ? write_neighbors<i32>(rows, first_row, first_edge, counts.data())
                       : write_neighbors<i64>(rows, first_row, first_edge, counts.data());
  rows.edges.words = {};
  auto labels = Buffer<i64>::result(device, rows.labels.size());
  for_each(device, labels.size(), WriteLabel{rows.labels.data(), labels.data()});
  part.labels = to_slice(std::move(labels), first_row);
  if (info.weighted) {
    part.weights = weight_type == Dtype::float32
                       ? write_column<float, WriteWeight<float>>(rows.edges, first_edge)
                       : write_column<double, WriteWeight<double>>(rows.edges, first_edge);
  }
  if (info.has_positions) part.positions = write_column<i64, WritePosition>(rows.edges, first_edge);
  summarize(team, part, counts, by_degree);
  return part;
}

Buffer<u32> list_edge_rows(Device& device, const GraphPart& part) {
  Buffer<u32> rows(device, part.neighbors.rows);
  for_each(device, rows.size(), ListEdgeRow{part.csr(), rows.data()});
  return rows;
}

}  // namespace shardwork::graph
