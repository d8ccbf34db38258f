// A run of an index's ids. Each shard holds consecutive ones, and keeps them sorted by cell.
#pragma once

#include <optional>

#include "knn/search/cells.hpp"
#include "knn/spatial/tree.hpp"

namespace shardwork::knn {

class Segment {
 public:
  /// Some of this shard's rows, numbered by id. The tree is there if it was kept.
  using See = std::function<void(const CodedRows&, const SpatialTree*)>;

  /// Collective. The rows are in the order of their ids, and `own_cells` has the cell of each own one. After
  /// the last cell comes one that is empty.
  Segment(const Job& job, i64 first_id, RowTable<float> rows, Buffer<u32> own_cells, i64 cell_count);

  Range ids() const { return {first_id_, first_id_ + table_.total_rows()}; }
  Range own_ids() const { return {first_id_ + own_.begin, first_id_ + own_.end}; }
  const Buffer<u32>& own_cells() const { return own_cells_; }
  /// Where each cell starts among the rows that `visit_own` shows.
  const u32* cell_starts() const { return cell_starts_.data(); }
  i64 held_rows() const { return table_.is_resident() ? own_.size() : 0; }

  void rejoin(Communicator& team) { table_.rejoin(team); }
  /// Frees the device of the rows.
  void spill(const Job& job);

  /// With a mask, which has a byte for each id of the index, the rows that it leaves out have no number.
  void visit_own(const Job& job, const u8* mask, const See& see) const;
  /// Collective. Fills in those of these rows, which are numbered by id, that the segment has.
  void copy_to(const Job& job, const Window<float>& rows) const;

 private:
  i64 first_id_;
  RowTable<float> table_;
  Range own_;  // known between runs too, when the table has no team
  Buffer<u32> own_cells_;
  Buffer<u32> cell_starts_;
  Buffer<u32> own_places_;  // by id
  Buffer<u32> ids_;         // by place
  CodedWindow resident_;
  std::optional<SpatialTree> tree_;
};

}  // namespace shardwork::knn
