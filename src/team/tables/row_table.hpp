// A table of which each shard holds consecutive rows, on its device or spilled. Work on it goes batch by
// batch, and sees the other rows block by block, so neither the split nor the budget shows in the code that
// uses it.
#pragma once

#include <memory>
#include <vector>

#include "device/spill.hpp"
#include "team/communicator.hpp"

namespace shardwork {

/// Some rows on the device, numbered globally.
template <class T>
struct Window {
  T* data = nullptr;
  Range rows;
  Buffer<T> staged;  ///< empty if the rows are the table's own
};

template <class T>
class RowTable {
 public:
  /// Shard s holds the rows [starts[s], starts[s + 1]).
  RowTable(Communicator& team, std::vector<i64> starts, i64 width, bool resident)
      : team_(&team), starts_(std::move(starts)), width_(width) {
    if (resident) {
      rows_ = Buffer<T>(team.device(), own().size() * width);
    } else {
      spill_ = std::make_unique<Spill>(team.device(), bytes_of(own().size()));
    }
  }

  /// For rows that go to the caller. A GPU that has no room for them leaves them on the host.
  static RowTable result(Communicator& team, std::vector<i64> starts, i64 width, bool resident) {
    if (team.device().is_cuda() && !resident) return RowTable(team, std::move(starts), width, false);
    RowTable table(team, std::move(starts), 0, true);
    table.width_ = width;
    table.rows_ = Buffer<T>::result(team.device(), table.own().size() * width);
    return table;
  }

  Slice to_slice() && {
    return shardwork::to_slice(spill_ ? std::move(*spill_).release().template as<T>() : std::move(rows_),
                               own().begin, width_);
  }

  /// A table that outlives a run must be given the team of each later one.
  void rejoin(Communicator& team) { team_ = &team; }

  const std::vector<i64>& starts() const { return starts_; }
  i64 width() const { return width_; }
  i64 total_rows() const { return starts_.back(); }
  bool is_resident() const { return !spill_; }
  Range own() const { return rows_of(team_->rank()); }

  /// Cuts this shard's rows into as many batches as every other's, so that each batch may visit.
  std::vector<Range> batches(i64 most_rows) const { return cut(team_->rank(), most_rows); }

  /// This shard's blocks, going round from the one that holds `first`.
  std::vector<Range> blocks_from(i64 first, i64 block_rows) const {
    std::vector<Range> blocks = batches(block_rows);
    std::ranges::rotate(blocks, std::ranges::find_if(blocks, [&](Range rows) { return first < rows.end; }));
    std::erase_if(blocks, [](Range rows) { return rows.size() == 0; });
    return blocks;
  }

  /// Uninitialised space for these rows, which `write` then keeps.
  Window<T> blank(Range rows) const {
    if (!spill_) return {rows_.data() + ((rows.begin - own().begin) * width_), rows, {}};
    Buffer<T> staged(team_->device(), rows.size() * width_);
    return {staged.data(), rows, std::move(staged)};
  }

  Window<T> read(Range rows) const {
    if (!spill_) return blank(rows);
    Buffer<T> staged = read_runs({rows});
    return {staged.data(), rows, std::move(staged)};
  }

  /// For a spilled table: these runs of rows, end to end.
  Buffer<T> read_runs(std::vector<Range> runs) const {
    return spill_->read(spilled_bytes(std::move(runs))).template as<T>();
  }
  /// Says what the next read will be, so that a GPU can copy it while it works.
  void read_ahead(std::vector<Range> runs) const {
    if (spill_) spill_->read_ahead(spilled_bytes(std::move(runs)));
  }

  void write(const Window<T>& window) {
    if (spill_)
      spill_->write(bytes_of(window.rows.begin - own().begin), window.data, bytes_of(window.rows.size()));
  }

  /// Calls see(window) on each of these blocks of this shard's rows. A GPU copies the next one meanwhile.
  template <class See>
  void read_in_turn(const std::vector<Range>& blocks, const See& see) const {
    for (std::size_t block = 0; block < blocks.size(); ++block) {
      Window<T> window = read(blocks[block]);
      if (block + 1 < blocks.size()) read_ahead({blocks[block + 1]});
      see(std::move(window));
    }
  }

  /// Collective. Calls see(window) on every block of all shards, from this shard's block that holds `first`.
  template <class See>
  void visit(i64 block_rows, i64 first, const See& see) const {
    const int shards = team_->size();
    const std::vector<Range> mine = batches(block_rows);
    read_in_turn(blocks_from(first, block_rows), see);
    for (int step = 1; step < shards; ++step) {
      const int from = (team_->rank() + step) % shards;
      const int to = (team_->rank() + shards - step) % shards;
      const std::vector<Range> theirs = cut(from, block_rows);
      for (std::size_t block = 0; block < mine.size(); ++block) {
        Buffer<T> arrived(team_->device(), theirs[block].size() * width_);
        {
          const Window<T> leaving = read(mine[block]);
          const Send send{to, leaving.data, bytes_of(leaving.rows.size())};
          const Receive receive{from, arrived.data(), arrived.bytes()};
          team_->exchange({&send, 1}, {&receive, 1});
        }
        if (theirs[block].size() > 0) see(Window<T>{arrived.data(), theirs[block], std::move(arrived)});
      }
    }
  }

 private:
  Range rows_of(int shard) const { return {starts_[shard], starts_[shard + 1]}; }
  i64 bytes_of(i64 rows) const { return rows * width_ * static_cast<i64>(sizeof(T)); }
  Spill::Parts spilled_bytes(std::vector<Range> runs) const {
    const i64 first = own().begin;
    for (Range& run : runs) run = {bytes_of(run.begin - first), bytes_of(run.end - first)};
    return runs;
  }

  std::vector<Range> cut(int shard, i64 most_rows) const {
    i64 count = 0;
    for (int each = 0; each < team_->size(); ++each)
      count = greater(count, divide_up(rows_of(each).size(), most_rows));
    std::vector<Range> pieces;
    for (i64 piece = 0; piece < count; ++piece) {
      const Range rows = even_share(rows_of(shard).size(), piece, count);
      pieces.push_back({starts_[shard] + rows.begin, starts_[shard] + rows.end});
    }
    return pieces;
  }

  Communicator* team_;
  std::vector<i64> starts_;
  i64 width_;
  Buffer<T> rows_;
  std::unique_ptr<Spill> spill_;
};

}  // namespace shardwork
