// Numbers the vertices. No shard sees all labels: each owns one range of them at a time, and numbers that.
#pragma once

#include <vector>

#include "graph/build/slots.hpp"

namespace shardwork::graph {

struct Numbering {
  std::vector<i64> shard_rows;  ///< each shard's first row, and then the vertex count
  Buffer<i64> labels;           ///< of this shard's rows; a result
};

/// Collective. Gives each slot its vertex, and cuts the rows so that shards get equally many edges.
Numbering number_vertices(Communicator& team, const Plan& plan, SlottedEdges& slotted, bool by_degree);

/// Collective. Replaces labels that are the vertices of an earlier numbering by their labels there.
void restore_labels(Communicator& team, const Plan& plan, Numbering earlier, Buffer<i64>& labels);

}  // namespace shardwork::graph
