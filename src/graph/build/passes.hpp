// Builds a graph that does not fit the budget, with everything that grows with it spilled.
//
// Edges get their slots in epochs: an id table fills up, is spilled, and starts again. Sorting all epochs'
// ids by label numbers the vertices, and sorting those numbers back by slot lets each epoch turn its edges
// into keys.
#pragma once

#include <optional>

#include "graph/graph_part.hpp"
#include "team/tables/runs.hpp"

namespace shardwork::graph {

/// What the budget has room for at a time; the same on every shard.
struct Room {
  i64 ids;
  i64 edges;
};

/// Collective. `id_count` bounds the ids that this shard will meet. Throws, with the least budget that would
/// do.
Room room_for(Communicator& team, i64 id_count, Payload layout);

/// A shard's edges, as pairs of slots that each mean something within their epoch.
class Epochs {
 public:
  Epochs(Communicator& team, Room room, Payload layout);

  /// The most edges that one call of `slots_of` takes.
  i64 batch_edges() const { return lesser<i64>(room_.ids / 8, 1 << 24); }
  /// The slots of alternating sources and targets. Hand these edges to `keep` before the next call.
  Buffer<u64> slots_of(const IdBatch& ends);
  void keep(const Edges& edges);
  void add_vertices(IdBatch ids);
  /// Ends the present epoch. Returns the least and the greatest id so far.
  std::pair<i64, i64> close();

  /// Labels that stand in for the ids, if those are the vertex numbers of an earlier round.
  struct Relabelling {
    std::vector<i64> shard_rows;
    const Spill* labels;
  };

  struct Sorted {
    std::vector<i64> shard_rows;
    int column_bits;
    Runs labels;  ///< sortable(), by vertex
    Runs edges;   ///< a key is the row above `column_bits` of the neighbour
  };

  /// Collective. Numbers the vertices, and gives each shard its rows' labels and edges.
  Sorted sort(bool by_degree, const std::optional<Relabelling>& relabelling) &&;

 private:
  IdTable& table_with_room(i64 ids);

  Communicator& team_;
  Room room_;
  Payload layout_;
  std::optional<IdTable> table_;
  Buffer<u64> degrees_;
  std::pair<i64, i64> extremes_{std::numeric_limits<i64>::max(), std::numeric_limits<i64>::min()};
  std::vector<i64> slot_starts_{0};
  std::vector<i64> edge_starts_{0};
  Spill words_;
  Spill payload_;
  Runs ids_;  // sortable(); the payload is the out-degree, and where the slot is
};

/// A slot among all shards' epochs is its shard above this many bits of its number there.
inline constexpr int slot_bits = 48;

struct SpilledNumbering {
  i64 vertices;
  Runs labels;   ///< by vertex
  Runs numbers;  ///< by slot
};

/// Collective. `ids` are as Epochs keeps them, dealt by label. With `labels`, these replace the distinct ids
/// in turn.
SpilledNumbering number_spilled(Communicator& team, const Runs& ids, i64 most, bool by_degree,
                                const Spill* labels);

/// Collective.
GraphPart build_in_passes(Communicator& team, const EdgeList& list, const GraphOptions& options,
                          Duplicates rule);

}  // namespace shardwork::graph
