// Work on a table can say which rows it will read, so that only those need come from the host or another
// shard.
#pragma once

#include <functional>

#include "device/algorithms/bitmap.hpp"
#include "knn/job.hpp"
#include "team/tables/row_table.hpp"

namespace shardwork::knn {

struct Wishes {
  u32* bitmap;
  i64 rows;

  /// A number past the last row is passed over.
  SW_HD void add(i64 row) const {
    if (row < rows) set_bit(bitmap, row);
  }
};

/// An empty one wishes for every row.
using MakeWishes = std::function<void(Wishes)>;

MakeWishes wish_for_listed(Device& device, const u32* listed, i64 count);

/// The wished rows of a spilled table, whose rows are `width` words.
class WishedRuns {
 public:
  WishedRuns(Device& device, i64 rows, i64 width, const MakeWishes& make_wishes);

  /// Runs that hold the block's wished rows, and others where to skip them would not pay.
  std::vector<Range> within(Range block) const;
  /// Puts the rows of those runs in their places in the block. Its other rows are 0.
  Buffer<u64> spread(Buffer<u64> packed, const std::vector<Range>& runs, Range block) const;

 private:
  Device& device_;
  i64 width_;
  std::vector<u32> bitmap_;
};

/// As RowTable::visit, but `see` may read only the rows that are wished for. It is called at least once.
template <class T, class See>
void visit_wished(const Job& job, const RowTable<T>& table, i64 block_rows, i64 first,
                  const MakeWishes& make_wishes, const See& see) {
  if (table.is_resident() || job.team.size() > 1 || !make_wishes) return table.visit(block_rows, first, see);
  const WishedRuns wished(job.device(), table.total_rows(), table.width() * i64{sizeof(T)} / 8, make_wishes);
  const std::vector<Range> blocks = table.blocks_from(first, block_rows);
  std::vector<Range> coming = wished.within(blocks.front());
  for (std::size_t block = 0; block < blocks.size(); ++block) {
    const bool is_last = block + 1 == blocks.size();
    const std::vector<Range> runs =
        std::exchange(coming, wished.within(is_last ? Range{} : blocks[block + 1]));
    Buffer<u64> packed = table.read_runs(runs).template as<u64>();
    table.read_ahead(coming);
    if (runs.empty() && block > 0) continue;
    Buffer<T> rows = wished.spread(std::move(packed), runs, blocks[block]).template as<T>();
    see(Window<T>{rows.data(), blocks[block], std::move(rows)});
  }
}

}  // namespace shardwork::knn
