// Turns sorted edges into the arrays that users get, and counts what the summary reports.
#include "device/algorithms/atomics.hpp"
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

Slice blank(Device& device, Dtype dtype, i64 rows, i64 offset) {
  Slice slice = to_slice(Buffer<u8>::result(device, rows * size_of(dtype)), offset);
  slice.dtype = dtype;
  slice.rows = rows;
  return slice;
}

template <class T>
T* from(const Slice& slice, i64 first) {
  return static_cast<T*>(slice.data) + first;
}

}  // namespace

CsrWriter::CsrWriter(Communicator& team, Form form)
    : team_(team), form_(std::move(form)), counts_(Buffer<Counts>::zeroed(team.device(), 1).as<u64>()) {
  Device& device = team.device();
  GraphInfo& info = part_.info;
  info.shard_rows = form_.shard_rows;
  info.shard_edges = team.offsets(form_.edges);
  info.vertices = info.shard_rows.back();
  info.edges = info.shard_edges.back();
  info.weighted = form_.layout.has_weights;
  info.has_positions = form_.layout.has_positions;
  const Range rows{info.shard_rows[team.rank()], info.shard_rows[team.rank() + 1]};
  const i64 first_edge = info.shard_edges[team.rank()];
  part_.offsets = blank(device, Dtype::int64, rows.size() + 1, rows.begin);
  part_.labels = blank(device, Dtype::int64, rows.size(), rows.begin);
  part_.neighbors =
      blank(device, info.vertices <= INT32_MAX ? Dtype::int32 : Dtype::int64, form_.edges, first_edge);
  if (info.weighted) part_.weights = blank(device, form_.weight_type, form_.edges, first_edge);
  if (info.has_positions) part_.positions = blank(device, Dtype::int64, form_.edges, first_edge);
}

void CsrWriter::add_labels(const Buffer<u64>& labels) {
  flip_labels(team_.device(), labels.data(), labels.size(), from<u64>(part_.labels, labels_done_));
  labels_done_ += labels.size();
}

void CsrWriter::add_edges(const Buffer<u64>& keys, const Buffer<u64>& payload) {
  Device& device = team_.device();
  const i64 count = keys.size();
  const int bits = form_.column_bits;
  // Later keys cannot lie before a row that has begun.
  const i64 first_key_row = part_.first_row() - form_.row_of_key_0;
  const i64 rows_end = edges_done_ + count == form_.edges
                           ? part_.offsets.rows
                           : static_cast<i64>(keys.read(count - 1) >> bits) - first_key_row + 1;
  for_each(device, rows_end - offsets_done_,
           FindRowStart{keys.data(), count, bits, first_key_row + offsets_done_,
                        part_.neighbors.offset + edges_done_, from<i64>(part_.offsets, offsets_done_)});
  offsets_done_ = rows_end;

  const auto write_neighbors = [&]<class Vertex>(Vertex* neighbors) {
    for_each(device, count,
             WriteNeighbor<Vertex>{keys.data(), bits, form_.row_of_key_0, neighbors,
                                   reinterpret_cast<Counts*>(counts_.data())});
  };
  const auto write_weights = [&]<class Weight>(Weight* weights) {
    for_each(device, count, WriteWeight<Weight>{form_.layout, payload.data(), weights});
  };
  const Slice& neighbors = part_.neighbors;
  neighbors.dtype == Dtype::int32 ? write_neighbors(from<i32>(neighbors, edges_done_))
                                  : write_neighbors(from<i64>(neighbors, edges_done_));
  if (form_.layout.has_weights) {
    form_.weight_type == Dtype::float32 ? write_weights(from<float>(part_.weights, edges_done_))
                                        : write_weights(from<double>(part_.weights, edges_done_));
  }
  if (form_.layout.has_positions)
    for_each(device, count,
             WritePosition{form_.layout, payload.data(), from<i64>(part_.positions, edges_done_)});
  edges_done_ += count;
}

GraphPart CsrWriter::finish(bool by_degree) && {
  if (offsets_done_ == 0) add_edges({}, {});
  const Buffer<Counts> counts = std::move(counts_).as<Counts>();
  for_each(team_.device(), part_.labels.rows, InspectDegree{part_.csr(), by_degree, counts.data()});
  GraphInfo& info = part_.info;
  std::array<i64, 3> segments{};
  for (const Counts& shard : team_.gather(counts.read(0))) {
    info.loops += static_cast<i64>(shard.loops);
    info.max_degree = greater(info.max_degree, static_cast<i64>(shard.max_degree));
    for (int segment = 0; segment < 3; ++segment)
      segments[segment] += static_cast<i64>(shard.rows_with_at_least[segment]);
  }
  if (by_degree) info.degree_segments = segments;
  return std::move(part_);
}

GraphPart write_csr(Communicator& team, Rows rows, Dtype weight_type, bool by_degree) {
  const Edges& edges = rows.edges;
  CsrWriter writer(team, {rows.shard_rows, edges.words.size(), rows.column_bits, rows.shard_rows[team.rank()],
                          edges.layout, weight_type});
  writer.add_labels(rows.labels);
  writer.add_edges(edges.words, edges.payload);
  return std::move(writer).finish(by_degree);
}

Buffer<u32> list_edge_rows(Device& device, const GraphPart& part) {
  Buffer<u32> rows(device, part.neighbors.rows);
  for_each(device, rows.size(), ListEdgeRow{part.csr(), rows.data()});
  return rows;
}

}  // namespace shardwork::graph
