// What one shard holds of a graph, and what the operations share. Functions that take a team are collective.
#pragma once

#include <vector>

#include "device/algorithms/id_table.hpp"
#include "graph/adjacency.hpp"
#include "shardwork/graph.hpp"
#include "team/team.hpp"

namespace shardwork::graph {

struct GraphPart {
  GraphInfo info;
  Slice offsets;  ///< one more than `labels`
  Slice labels;
  Slice neighbors;
  Slice weights;
  Slice positions;
  mutable std::optional<bool> symmetric;  ///< once it is known; ask is_symmetric

  i64 first_row() const { return labels.offset; }
  CsrView csr() const { return {static_cast<const i64*>(offsets.data), labels.rows, neighbors.offset}; }
  const i64* label_values() const { return static_cast<const i64*>(labels.data); }
  Adjacency adjacency() const {
    return {csr(),         neighbors.rows, first_row(),
            info.vertices, neighbors.data, neighbors.dtype == Dtype::int64};
  }
  Weights weight_view() const { return {weights.data, weights.dtype == Dtype::float32}; }
};

/// Unsigned order of these is signed order of labels. Its own inverse.
SW_HD inline u64 sortable(u64 label) { return label ^ (u64{1} << 63); }
/// Applies it to each. `to` may be `from`.
void flip_labels(Device& device, const void* from, i64 count, void* to);

/// int32 if all chunks are, else int64. Refuses all but one column of integers.
Dtype id_type(Communicator& team, const Source& ids, const char* name);

/// Refuses an operation whose buffers may hold these bytes, unless they fit beside the graph.
void require_scratch(Communicator& team, const GraphPart& part, i64 bytes);

/// The shard's result, as int64, from a value for each vertex of the graph.
template <class T>
Slice own_rows_of(Device& device, const GraphPart& part, const T* values);

/// The smallest sortable() label in each of `count` groups, from the group of each vertex of the graph.
template <class Group>
Buffer<u64> smallest_labels(Communicator& team, const GraphPart& part, const Group* groups, i64 count);

/// The vertex of each of a few ascending labels, which all shards give. Throws if one is missing.
std::vector<i64> require_vertices(Communicator& team, const GraphPart& part, const std::vector<i64>& labels);

/// How many rows start before each of `parts` equal shares of the edges, and then how many there are.
/// `offsets` holds the global first edge of each of this shard's rows.
std::vector<i64> balance_rows(Communicator& team, const i64* offsets, i64 rows, i64 edges, int parts);
/// The same for a finished graph, and for a count of parts that a user gave.
std::vector<i64> find_row_ranges(Communicator& team, const GraphPart& part, int parts);
void check_part_count(i64 parts);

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
