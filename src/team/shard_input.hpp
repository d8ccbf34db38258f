// A shard's part of a Source, read as packed rows on its device: in place if they lie so, else through a
// buffer.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <vector>

#include "device/side_copy.hpp"
#include "shardwork/source.hpp"
#include "team/communicator.hpp"

namespace shardwork {

/// What the chunks of all shards hold.
struct SourceFormat {
  u32 dtypes = 0;  ///< a bit for each Dtype that has rows; if there are no rows, for each that was given
  i64 columns = 0;

  bool holds_only(Dtype dtype) const { return dtypes == 1U << static_cast<int>(dtype); }
  /// Whether there are only float16, bfloat16 and float32.
  bool is_narrow_float() const {
    return dtypes != 0 &&
           count_bits(dtypes) ==
               std::ranges::count(
                   std::array{holds(Dtype::float16), holds(Dtype::bfloat16), holds(Dtype::float32)}, true);
  }
  /// The one type that all chunks have, or else `otherwise`.
  Dtype common_or(Dtype otherwise) const {
    return count_bits(dtypes) == 1 ? static_cast<Dtype>(lowest_bit(dtypes)) : otherwise;
  }
  bool holds(Dtype dtype) const { return (dtypes >> static_cast<int>(dtype) & 1U) != 0; }
};

/// Collective. Refuses chunks that are malformed or differ in their columns.
SourceFormat agree_on_format(Communicator& team, const Source& source);

/// The rows of `source` that this shard takes.
Range share_of(const Communicator& team, const Source& source);

class ShardInput {
 public:
  /// Collective. `dtype` is every chunk's own, int64, float32 or float64.
  ShardInput(Communicator& team, const Source& source, Range share, Dtype dtype, i64 columns);

  Dtype dtype() const { return dtype_; }
  i64 rows() const { return share_.size(); }
  i64 first_global_row() const { return first_global_row_; }
  i64 total_rows() const { return total_rows_; }

  /// Keeps a copy on the device if the rows lie elsewhere and take little of the budget, so replays are free.
  void keep_if_room();
  /// Whether reading copies nothing.
  bool is_resident() const;

  /// Cuts this shard's rows into batches for which `scratch_per_row` bytes, and any copy, fit the budget
  /// easily.
  std::vector<Range> batches(i64 scratch_per_row = 0) const;
  /// Valid until the next read. A GPU that must copy them copies as many more, which are likely to be next.
  const void* read(Range rows);
  /// Frees the buffers that reads go through.
  void drop_copy() {
    ahead_.reset();
    staged_ = {};
    staged_rows_ = {};
  }

  /// Such as "scan.ply: point 7".
  std::string describe(i64 row, const std::string& noun) const;

 private:
  struct Piece {
    const Source::Chunk* chunk;
    Range rows;       // of this shard
    i64 chunk_first;  // the chunk's row at rows.begin

    ArrayView view_of(Range some) const;
  };

  std::vector<Piece>::const_iterator piece_of(i64 row) const;
  bool in_place(const Piece& piece) const;
  void copy_piece(const Piece& piece, Range rows, std::byte* to);
  void stage(Range rows);
  void read_ahead(Range rows);

  Device& device_;
  Range share_;
  Dtype dtype_;
  i64 row_bytes_;
  i64 first_global_row_ = 0;
  i64 total_rows_ = 0;
  std::vector<Piece> pieces_;
  Buffer<std::byte> staged_;
  Range staged_rows_;
  std::unique_ptr<SideCopy> ahead_;
  Range ahead_rows_;
};

}  // namespace shardwork
