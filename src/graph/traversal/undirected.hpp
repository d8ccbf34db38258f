// A graph without its directions, for the operations that ignore them. Functions that take a team are
// collective.
#pragma once

#include "graph/graph_part.hpp"
#include "team/tables/runs.hpp"

namespace shardwork::graph {

/// Whether every edge has a mirror of the same weight. It compares 64-bit hashes, once for a graph.
bool is_symmetric(Communicator& team, const GraphPart& part);

/// A shard's rows of a symmetric graph.
struct Undirected {
  Adjacency graph;
  std::vector<i64> shard_rows;
  Buffer<u64> weights;      ///< none if every edge weighs 1
  Buffer<i64> offsets{};    ///< none if `graph` views another graph's rows
  Buffer<i32> neighbors{};  ///< the same
};

/// What a shard may hold of an undirected graph, and of any that merging its vertices makes.
struct UndirectedSize {
  i64 edges;
  i64 bytes_to_make;  ///< without weights; 0 for a symmetric graph
};

/// Refuses a graph with too many vertices for this operation.
UndirectedSize undirected_size(Communicator& team, const GraphPart& part, const char* operation);

/// The graph's own rows if it is symmetric. Otherwise each edge gets a mirror, loops are dropped, and
/// parallel edges are merged. If it `has_weights`, those are added up; without `weights` each edge weighs 1.
Undirected make_undirected(Communicator& team, const GraphPart& part, bool has_weights = false,
                           Buffer<u64> weights = {});

struct EdgeKeys {
  int column_bits;

  explicit EdgeKeys(i64 vertices);
  SW_HD u64 key(u64 row, u64 column) const { return row << column_bits | column; }
  SW_HD u64 row_of(u64 key) const { return key >> column_bits; }
  SW_HD u64 column_of(u64 key) const { return key & ((u64{1} << column_bits) - 1); }
};

/// From any shard's EdgeKeys, to rows that are balanced by edges. It drops loops, and merges parallel edges.
Undirected merge_into_rows(Communicator& team, Records edges, i64 vertices, bool has_weights);

}  // namespace shardwork::graph
