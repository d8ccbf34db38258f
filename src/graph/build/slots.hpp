// Turns a shard's edges into pairs of slots, and lists the id and the out-degree of each slot. When the id
// table is full, its epoch ends and an empty one takes over; most graphs have one epoch.
#pragma once

#include <optional>
#include <vector>

#include "graph/build/edges.hpp"

namespace shardwork::graph {

/// Edges whose slots are those of one table.
struct Epoch {
  Range edges;
  Range ids;  ///< among the records of all epochs
};

struct SlottedEdges {
  std::vector<Epoch> epochs;
  i64 batch_edges;  ///< few enough for a batch, once they are mirrored
  Column<u64> words;
  WordLayout word_layout;
  /// A record for each slot of each epoch: its sortable() id, and its degree, which numbering replaces by its
  /// vertex. If they are resident they are in the order of the slots.
  Runs ids;
  Column<u32> slots;  ///< of the records, if those are spilled
  int id_bits;        ///< that the ids must be sorted on
  bool has_degrees;
  i64 degree_sum = 0;
  bool words_are_keys = false;

  SlottedEdges(Device& device, i64 batch_edges, int id_bits, bool has_degrees);
  /// Once they are numbered: the vertex of each slot.
  Buffer<u64> take_vertices(const Epoch& epoch);
};

/// Collective. Reads the ids of this shard's part of the input, once.
SlottedEdges slot_input(Communicator& team, EdgeReader& reader, bool by_degree);

struct Rows;

/// Collective. The same for rows that were merged, whose vertex numbers serve as ids. It moves their edges'
/// payload to `payload`.
SlottedEdges slot_rows(Communicator& team, const Plan& plan, Rows& rows, bool by_degree,
                       Column<u32>& payload);

}  // namespace shardwork::graph
