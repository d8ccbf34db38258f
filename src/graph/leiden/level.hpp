// One level of Leiden's method: a graph whose vertices stand for groups of the first level's. Shards hold its
// rows, and each has a copy of what is known of every vertex. Weights are integers, so their sums are exact.
// Functions that take a team are collective.
#pragma once

#include "graph/traversal/undirected.hpp"

namespace shardwork::graph {

struct Level {
  Undirected rows;        ///< a loop among them weighs nothing
  Buffer<u64> strengths;  ///< of each vertex: its edges' weights, and twice the weight inside it

  i64 vertices() const { return rows.graph.vertices; }
};

Level first_level(Communicator& team, const GraphPart& part, bool uses_weights);

/// Makes a vertex of each part. The parts are numbered below `count`.
Level aggregate(Communicator& team, const Level& level, const u32* parts, i64 count);

/// The strength of each of `count` groups.
Buffer<u64> group_strengths(const Level& level, const u32* groups, i64 count);

/// The modularity if every vertex is a community. `total` is the sum of the strengths.
double modularity_of(Communicator& team, const Level& level, u64 total, double resolution);

}  // namespace shardwork::graph
