// A shard's edges, as they come from the input.
#pragma once

#include "graph/build/plan.hpp"
#include "graph/graph_part.hpp"
#include "team/shard_input.hpp"
#include "team/tables/runs.hpp"

namespace shardwork::graph {

using EdgeRecords = RecordsOf<u32>;
using EdgeRuns = RunsOf<u32>;

/// What travels with each edge: none, one or both of its input position and its weight, in that order.
struct Payload {
  bool has_positions = false;
  bool has_weights = false;
  bool is_narrow = false;  ///< whether it is a float32 weight alone. Other weights travel as float64.

  SW_HD int width() const { return is_narrow ? 1 : (has_positions ? 2 : 0) + (has_weights ? 2 : 0); }
  i64 bytes() const { return width() * i64{sizeof(u32)}; }

  template <class T>
  SW_HD T& first_of(u32* payload, i64 edge) const {
    return *reinterpret_cast<T*>(payload + (edge * width()));
  }
  template <class T>
  SW_HD T& last_of(u32* payload, i64 edge) const {
    return reinterpret_cast<T*>(payload + ((edge + 1) * width()))[-1];
  }
};

/// Until the vertices are numbered, an edge is a word that holds its source's slot above its target's.
struct WordLayout {
  int target_bits = 32;

  SW_HD u32 source_of(u64 word) const { return static_cast<u32>(word >> target_bits); }
  SW_HD u32 target_of(u64 word) const { return static_cast<u32>(word & ((u64{1} << target_bits) - 1)); }
  SW_HD bool is_loop(u64 word) const { return source_of(word) == target_of(word); }
  SW_HD u64 join(u32 source, u32 target) const { return u64{source} << target_bits | target; }
};

/// How many stored edges an input edge gives.
struct Shaping {
  int edge_copies = 1;
  int loop_copies = 1;

  bool changes_edges() const { return edge_copies != 1 || loop_copies != 1; }
  SW_HD i64 stored_edges(i64 edges, i64 loops) const {
    return (edge_copies * (edges - loops)) + (loop_copies * loops);
  }
  SW_HD int copies(bool is_loop) const { return is_loop ? loop_copies : edge_copies; }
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
    bool sums_weights = false;
  };

  /// Collective. Checks the columns.
  PayloadReader(Communicator& team, const Columns& columns, Range share, bool keeps_positions);

  Payload layout() const { return layout_; }
  Dtype weight_type() const { return weight_type_; }
  /// For the `stored` edges that these rows give, one each unless there are `places`. It copies
  /// `staged_rows` of the input at a time.
  Buffer<u32> read(Range rows, const CopyPlaces* places, i64 stored, i64 staged_rows);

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
  Shaping shaping() const;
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
  /// Gives these rows' targets and sources in turn, transposed as asked, a few at a time.
  void for_ends(Range rows, const TakeIds& take);
  /// Gives the further vertices, a few at a time.
  void for_vertices(const TakeIds& take);
  /// From the slots of these rows' ends: drops loops, puts each mirror after its edge, and adds the payload.
  EdgeRecords stored_edges(Range rows, Buffer<u64> words, WordLayout layout);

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
