#include "graph/build/csr.hpp"

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"

namespace shardwork::graph {
namespace {

struct Counts {
  u64 loops;
  u64 max_degree;
  u64 rows_with_at_least[3];  // of the segments' degrees; right only in degree order
};

// Writes `first_edge` plus the count of keys before the shard's row `first_row + index`.
struct FindRowStart {
  const u64* keys;
  i64 edges;
  KeyLayout layout;
  i64 first_row;
  i64 first_edge;
  i64* offsets;

  SW_HD void operator()(i64 index) const {
    offsets[index] = first_edge + layout.keys_before(keys, edges, first_row + index);
  }
};

template <class Vertex>
struct WriteNeighbor {
  const u64* keys;
  KeyLayout layout;
  Vertex* neighbors;
  Counts* counts;

  SW_HD void operator()(i64 edge) const {
    const u64 key = keys[edge];
    const u64 column = layout.column_of(key);
    neighbors[edge] = static_cast<Vertex>(column);
    if (column == layout.row_of(key)) atomic_add(&counts->loops, 1);
  }
};

template <class Weight>
struct WriteWeight {
  Payload layout;
  u32* payload;
  Weight* weights;

  SW_HD void operator()(i64 edge) const {
    const double weight =
        layout.is_narrow ? layout.last_of<float>(payload, edge) : layout.last_of<double>(payload, edge);
    // Opposite infinities sum to a NaN whose bits differ between processors.
    constexpr Weight one_nan = __builtin_nan("");
    weights[edge] = weight == weight ? static_cast<Weight>(weight) : one_nan;
  }
};

struct WritePosition {
  Payload layout;
  u32* payload;
  i64* positions;

  SW_HD void operator()(i64 edge) const { positions[edge] = layout.first_of<i64>(payload, edge); }
};

struct InspectDegree {
  CsrView csr;
  bool by_degree;
  Counts* counts;

  SW_HD void operator()(i64 row) const {
    const i64 degree = csr.edges_of(row).size();
    const i64 next = row + 1 < csr.rows ? csr.edges_of(row + 1).size() : 0;
    if (degree > next) atomic_max(&counts->max_degree, degree);  // few rows, where they are in degree order
    if (!by_degree) return;
    for (int segment = 0, least = 1024; segment < 3; ++segment, least /= 32) {
      if (degree >= least && next < least) counts->rows_with_at_least[segment] = row + 1;
    }
  }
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

CsrWriter::CsrWriter(Communicator& team, Numbering numbering, i64 edges, Payload payload, Dtype weight_type)
    : team_(team),
      keys_(KeyLayout::of(team, numbering.shard_rows)),
      payload_(payload),
      counts_(Buffer<Counts>::zeroed(team.device(), 1).as<u64>()) {
  Device& device = team.device();
  GraphInfo& info = part_.info;
  info.shard_rows = std::move(numbering.shard_rows);
  info.shard_edges = team.offsets(edges);
  info.vertices = info.shard_rows.back();
  info.edges = info.shard_edges.back();
  info.weighted = payload.has_weights;
  info.has_positions = payload.has_positions;
  const i64 first_edge = info.shard_edges[team.rank()];
  part_.offsets = blank(device, Dtype::int64, numbering.labels.size() + 1, keys_.first_row);
  // The labels were made before it was known whether the edges would stay on the GPU.
  if (numbering.labels.location() != part_.offsets.location)
    numbering.labels = result_from<i64>(numbering.labels);
  part_.labels = to_slice(std::move(numbering.labels), keys_.first_row);
  part_.neighbors =
      blank(device, info.vertices <= INT32_MAX ? Dtype::int32 : Dtype::int64, edges, first_edge);
  if (info.weighted) part_.weights = blank(device, weight_type, edges, first_edge);
  if (info.has_positions) part_.positions = blank(device, Dtype::int64, edges, first_edge);
}

void CsrWriter::add_edges(const EdgeRecords& edges) {
  Device& device = team_.device();
  const u64* keys = edges.keys.data();
  u32* payload = edges.payload.data();
  const i64 count = edges.keys.size();
  // Later keys cannot lie before a row that has begun.
  const i64 rows_end = edges_done_ + count == part_.neighbors.rows
                           ? part_.offsets.rows
                           : static_cast<i64>(edges.keys.read(count - 1) >> keys_.column_bits) + 1;
  for_each(device, rows_end - offsets_done_,
           FindRowStart{keys, count, keys_, offsets_done_, part_.neighbors.offset + edges_done_,
                        from<i64>(part_.offsets, offsets_done_)});
  offsets_done_ = rows_end;

  const auto write_neighbors = [&]<class Vertex>(Vertex* neighbors) {
    for_each(device, count,
             WriteNeighbor<Vertex>{keys, keys_, neighbors, reinterpret_cast<Counts*>(counts_.data())});
  };
  const auto write_weights = [&]<class Weight>(Weight* weights) {
    for_each(device, count, WriteWeight<Weight>{payload_, payload, weights});
  };
  const Slice& neighbors = part_.neighbors;
  if (neighbors.dtype == Dtype::int32) {
    write_neighbors(from<i32>(neighbors, edges_done_));
  } else {
    write_neighbors(from<i64>(neighbors, edges_done_));
  }
  if (payload_.has_weights) {
    if (part_.weights.dtype == Dtype::float32) {
      write_weights(from<float>(part_.weights, edges_done_));
    } else {
      write_weights(from<double>(part_.weights, edges_done_));
    }
  }
  if (payload_.has_positions)
    for_each(device, count, WritePosition{payload_, payload, from<i64>(part_.positions, edges_done_)});
  edges_done_ += count;
}

GraphPart CsrWriter::finish(bool by_degree) && {
  if (offsets_done_ == 0) add_edges({});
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

}  // namespace shardwork::graph
