// A shard's edges on their way from the input to the rows.
#pragma once

#include "device/buffer.hpp"
#include "shardwork/graph.hpp"
#include "team/shard_input.hpp"

namespace shardwork::graph {

/// What travels with each edge: none, one or both of its input position and its weight, as a double's bits.
struct Payload {
  bool has_positions = false;
  bool has_weights = false;

  SW_HD int width() const { return (has_positions ? 1 : 0) + (has_weights ? 1 : 0); }
  SW_HD i64 position_at(i64 edge) const { return edge * width(); }
  SW_HD i64 weight_at(i64 edge) const { return ((edge + 1) * width()) - 1; }
};

struct Edges {
  /// At first the slots of the two ends, the source's in the low half. In the end sort keys: see Rows.
  Buffer<u64> words;
  Payload layout;
  Buffer<u64> payload;
};

SW_HD inline u32 source_slot(u64 word) { return static_cast<u32>(word); }
SW_HD inline u32 target_slot(u64 word) { return static_cast<u32>(word >> 32); }
SW_HD inline u64 join_slots(u32 source, u32 target) { return u64{target} << 32 | source; }

struct InputEdges {
  Edges edges;  ///< transposed, without loops and mirrored as asked; in global order, a mirror after its edge
  Buffer<u64> ids;  ///< the label of each slot
  Dtype weight_type;
};

/// Collective. Reads this shard's part of the input, once.
InputEdges read_edges(Communicator& team, const EdgeList& list, const GraphOptions& options);

/// Collective. int32 if all chunks are, else int64. Refuses all but one column of integers.
Dtype id_type(Communicator& team, const Source& ids, const char* name);

}  // namespace shardwork::graph
