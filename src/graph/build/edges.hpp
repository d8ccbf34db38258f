// A shard's edges on their way from the input to the rows.
#pragma once

#include "device/buffer.hpp"
#include "graph/build/id_table.hpp"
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

/// For scatter_add: the out-degree of each slot.
template <class Count>
struct CountSource {
  const u64* words;

  SW_HD u32 place(i64 edge) const { return source_slot(words[edge]); }
  SW_HD static Count amount(i64 /*edge*/) { return 1; }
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
  /// For the `stored` edges that these rows give; `starts` says where each row's begin, unless each gives
  /// one. It copies `staged_rows` of the input at a time.
  Buffer<u64> read(Range rows, const i64* starts, i64 stored, i64 staged_rows);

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
  /// Collective. Checks the columns.
  EdgeReader(Communicator& team, const EdgeList& list, const GraphOptions& options);

  i64 rows() const { return sources_.rows(); }
  Payload layout() const { return payload_.layout(); }
  Dtype weight_type() const { return payload_.weight_type(); }
  /// Repeats included.
  i64 most_ids() const { return (2 * rows()) + vertices_.rows() + id_range_.size(); }

  /// Batches whose copies fit the budget easily.
  std::vector<Range> batches() const;
  /// Sources and targets in turn, transposed as asked. Valid until the next call.
  IdBatch ends(Range rows);
  /// From the slots of those ends: drops loops and mirrors as asked, and attaches the payload.
  Edges finish(Range rows, Buffer<u64> words);
  /// The further vertices, at most `most` at a time if they must be copied.
  void for_vertices(i64 most, const std::function<void(const IdBatch&)>& take);
  void drop_copies();

 private:
  const GraphOptions& options_;
  ShardInput sources_;
  ShardInput targets_;
  ShardInput vertices_;
  Range id_range_;
  PayloadReader payload_;
};

/// Collective. This shard's part of the ids from 0 to the greatest of any shard. Refuses a negative one.
IdBatch kept_ids(Communicator& team, i64 least, i64 greatest);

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
