// A shard's edges, as they come from the input.
#pragma once

#include "graph/build/plan.hpp"
#include "graph/graph_part.hpp"
#include "team/shard_input.hpp"
#include "team/tables/runs.hpp"

namespace shardwork::graph {

/// What travels with each edge: none, one or both of its input position and its weight, as a double's bits.
struct Payload {
  bool has_positions = false;
  bool has_weights = false;

  SW_HD int width() const { return (has_positions ? 1 : 0) + (has_weights ? 1 : 0); }
  SW_HD i64 position_at(i64 edge) const { return edge * width(); }
  SW_HD i64 weight_at(i64 edge) const { return ((edge + 1) * width()) - 1; }
};

// Until the vertices are numbered, an edge is a word that holds the slots of its ends.
SW_HD inline u32 source_slot(u64 word) { return static_cast<u32>(word); }
SW_HD inline u32 target_slot(u64 word) { return static_cast<u32>(word >> 32); }
SW_HD inline u64 join_slots(u32 source, u32 target) { return u64{target} << 32 | source; }

/// How many stored edges an input edge gives.
struct Shaping {
  bool drop_loops = false;
  bool symmetrize = false;

  bool changes_edges() const { return drop_loops || symmetrize; }
  SW_HD int most_copies() const { return symmetrize ? 2 : 1; }
  SW_HD i64 stored_edges(i64 edges, i64 loops) const {
    return (most_copies() * (edges - loops)) + (drop_loops ? 0 : loops);
  }
  SW_HD int copies(u64 word) const {
    if (source_slot(word) == target_slot(word)) return drop_loops ? 0 : 1;
    return symmetrize ? 2 : 1;
  }
};

/// Where the stored edges of each input edge lie.
struct CopyPlaces;

struct IdExtremes {
  i64 least;
  i64 greatest;  ///< below `least` if there are no ids
};

/// A shard's part of the weights and positions that come with the edges.
class PayloadReader {
 public:
  struct Columns {
    const Source& weights;
    const Source& positions;  ///< if there are none, positions count the edges
    i64 edges;                ///< of this process
    bool allows_nan;
  };

  /// Collective. Checks the columns.
  PayloadReader(Communicator& team, const Columns& columns, Range share, bool keeps_positions);

  Payload layout() const { return layout_; }
  Dtype weight_type() const { return weight_type_; }
  /// For the `stored` edges that these rows give, one each unless there are `places`. It copies
  /// `staged_rows` of the input at a time.
  Buffer<u64> read(Range rows, const CopyPlaces* places, i64 stored, i64 staged_rows);

 private:
  Device& device_;
  i64 first_position_;
  bool allows_nan_;
  std::optional<ShardInput> weights_;
  std::optional<ShardInput> positions_;
  Payload layout_;
  Dtype weight_type_;
};

/// A shard's part of an edge list. Rows count from the shard's first.
class EdgeReader {
 public:
  /// Collective. Checks the columns, and plans the build.
  EdgeReader(Communicator& team, const EdgeList& list, const GraphOptions& options);

  const Plan& plan() const { return plan_; }
  i64 rows() const { return sources_.rows(); }
  Shaping shaping() const { return {options_.drop_loops, options_.symmetrize}; }
  Payload layout() const { return payload_.layout(); }
  Dtype weight_type() const { return payload_.weight_type(); }
  /// Repeats included.
  i64 most_ids() const { return (2 * rows()) + vertices_.rows() + id_range_.size(); }

  /// Whether reading the ids copies nothing.
  bool is_resident() const {
    return sources_.is_resident() && targets_.is_resident() && vertices_.is_resident();
  }
  /// How many vertices the graph has, if its ids are kept as their numbers.
  std::optional<i64> kept_vertices() const { return kept_vertices_; }
  /// Of the further vertices, and of the ends of the first so many rows.
  IdExtremes find_extremes(i64 first_rows);

  using TakeIds = std::function<void(const IdBatch&)>;
  /// Gives these rows' sources and targets in turn, transposed as asked, a few at a time.
  void for_ends(Range rows, const TakeIds& take);
  /// Gives the further vertices, a few at a time.
  void for_vertices(const TakeIds& take);
  /// From the slots of these rows' ends: drops loops, puts each mirror after its edge, and adds the payload.
  Records stored_edges(Range rows, Buffer<u64> words);

 private:
  Sizes sizes() const;
  Range share_of_kept_ids();

  Communicator& team_;
  const GraphOptions& options_;
  ShardInput sources_;
  ShardInput targets_;
  ShardInput vertices_;
  Range id_range_;
  std::optional<i64> kept_vertices_;
  PayloadReader payload_;
  Plan plan_{};
  std::vector<Range> chunks_;  // none of which spans two of the input's, which would force a copy
};

}  // namespace shardwork::graph
