// What one shard holds of a graph, and what it contributes to each call. Those that take a team are
// collective.
#pragma once

#include <vector>

#include "graph/build/id_table.hpp"
#include "graph/build/rows.hpp"
#include "team/team.hpp"

namespace shardwork::graph {

/// A shard's CSR, for kernels. Rows and edges are numbered from the shard's first.
struct CsrView {
  const i64* offsets;
  i64 rows;
  i64 first_edge;

  SW_HD Range edges_of(i64 row) const { return {offsets[row] - first_edge, offsets[row + 1] - first_edge}; }
  SW_HD i64 row_of(i64 edge) const { return lower_bound(offsets, {0, rows}, first_edge + edge + 1) - 1; }
};

struct GraphPart {
  GraphInfo info;
  Slice offsets;  ///< one more than `labels`
  Slice labels;
  Slice neighbors;
  Slice weights;
  Slice positions;

  i64 first_row() const { return labels.offset; }
  CsrView csr() const { return {static_cast<const i64*>(offsets.data), labels.rows, neighbors.offset}; }
  const u64* label_words() const { return static_cast<const u64*>(labels.data); }
  IdBatch neighbor_ids() const {
    return {neighbors.data, nullptr, neighbors.dtype == Dtype::int32, neighbors.rows};
  }
};

/// Turns sorted edges, all at once or in ascending pieces, into the arrays that users get.
class CsrWriter {
 public:
  struct Form {
    std::vector<i64> shard_rows;
    i64 edges;  ///< of this shard
    int column_bits;
    i64 row_of_key_0;
    Payload layout;
    Dtype weight_type;
  };

  /// Collective.
  CsrWriter(Communicator& team, Form form);
  /// They are sortable().
  void add_labels(const Buffer<u64>& labels);
  void add_edges(const Buffer<u64>& keys, const Buffer<u64>& payload);
  /// Collective.
  GraphPart finish(bool by_degree) &&;

 private:
  Communicator& team_;
  Form form_;
  GraphPart part_;
  Buffer<u64> counts_;
  i64 labels_done_ = 0;
  i64 offsets_done_ = 0;
  i64 edges_done_ = 0;
};

GraphPart write_csr(Communicator& team, Rows rows, Dtype weight_type, bool by_degree);
/// The row, within the shard, of each edge.
Buffer<u32> list_edge_rows(Device& device, const GraphPart& part);

/// The vertex of each of a few ascending labels, which all shards give. Throws if one is missing.
std::vector<i64> require_vertices(Communicator& team, const GraphPart& part, const std::vector<i64>& labels);

/// A copy that counts as a result.
template <class T, class From>
Buffer<T> result_from(const Buffer<From>& values) {
  Device& device = values.device();
  auto copy = Buffer<T>::result(device, values.bytes() / i64{sizeof(T)});
  device.copy_in(copy.data(), values.data(), device.location(), values.bytes());
  return copy;
}

}  // namespace shardwork::graph

namespace shardwork {

struct Graph::State : JobState<graph::GraphPart> {
  using JobState::JobState;
  std::shared_ptr<const Dictionary> names;
};

}  // namespace shardwork
