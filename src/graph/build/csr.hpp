// Turns sorted edges, all at once or in ascending pieces, into the arrays that users get.
#pragma once

#include "graph/build/rows.hpp"

namespace shardwork::graph {

class CsrWriter {
 public:
  /// Collective. This shard has so many edges.
  CsrWriter(Communicator& team, Numbering numbering, i64 edges, Payload payload, Dtype weight_type);
  void add_edges(const EdgeRecords& edges);
  /// Collective.
  GraphPart finish(bool by_degree) &&;

 private:
  Communicator& team_;
  KeyLayout keys_;
  Payload payload_;
  GraphPart part_;
  Buffer<u64> counts_;
  i64 offsets_done_ = 0;
  i64 edges_done_ = 0;
};

}  // namespace shardwork::graph
