#include "team/shard_input.hpp"

#include <algorithm>
#include <limits>

#include "device/algorithms/pack.hpp"
#include "device/message.hpp"

namespace shardwork {
namespace {

// A batch ends within a second or so, which is how soon a job can be stopped.
constexpr i64 most_cpu_rows = i64{1} << 24;
constexpr i64 most_gpu_rows = i64{1} << 30;
// Batches this small fit any device, so the driver need not be asked.
constexpr i64 small_bytes = i64{16} << 20;

void check_chunk(const Source::Chunk& chunk) {
  const ArrayView& array = chunk.array;
  const i64 item_bytes = size_of(array.dtype);
  if (array.rows < 0 || array.columns < 1 ||
      array.rows > std::numeric_limits<i64>::max() / 64 / array.columns) {
    throw InputError(message("an array cannot have ", array.rows, " rows and ", array.columns, " columns"));
  }
  if (array.rows == 0 || chunk.reader) return;
  if (array.data == nullptr) throw InputError("an array has rows but no data");
  if (reinterpret_cast<std::uintptr_t>(array.data) % item_bytes != 0) {
    throw InputError("an array is not aligned for " + name_of(array.dtype));
  }
}

void check_same_columns(i64& agreed, i64 columns) {
  if (agreed != 0 && columns != 0 && agreed != columns) {
    throw InputError(message("parts of the input have ", agreed, " and ", columns, " columns"));
  }
  agreed = std::max(agreed, columns);
}

}  // namespace

Source& Source::add(const ArrayView& array, Provenance provenance) {
  chunks_.push_back({array, nullptr, std::move(provenance)});
  return *this;
}

Source& Source::add(Dtype dtype, i64 rows, i64 columns, Reader reader, Provenance provenance) {
  chunks_.push_back({{nullptr, dtype, rows, columns, columns, 1, Location::host()},
                     std::move(reader),
                     std::move(provenance)});
  return *this;
}

i64 Source::rows() const {
  i64 total = 0;
  for (const Chunk& chunk : chunks_) total += chunk.array.rows;
  return total;
}

SourceFormat agree_on_format(Communicator& team, const Source& source) {
  struct Seen {
    u32 with_rows = 0;
    u32 given = 0;
    i64 columns = 0;
  } mine;
  for (const Source::Chunk& chunk : source.chunks()) {
    check_chunk(chunk);
    check_same_columns(mine.columns, chunk.array.columns);
    const u32 bit = 1U << static_cast<int>(chunk.array.dtype);
    mine.given |= bit;
    if (chunk.array.rows > 0) mine.with_rows |= bit;
  }
  Seen all;
  for (const Seen& seen : team.gather(mine)) {
    check_same_columns(all.columns, seen.columns);
    all.with_rows |= seen.with_rows;
    all.given |= seen.given;
  }
  return {all.with_rows != 0 ? all.with_rows : all.given, all.columns};
}

Range share_of(const Communicator& team, const Source& source) {
  const auto [shard, shards] = team.in_process();
  if (std::ssize(source.chunks()) != shards) return even_share(source.rows(), shard, shards);
  Range rows;
  for (int chunk = 0; chunk <= shard; ++chunk)
    rows = {rows.end, rows.end + source.chunks()[chunk].array.rows};
  return rows;
}

ShardInput::ShardInput(Communicator& team, const Source& source, Range share, Dtype dtype, i64 columns)
    : device_(team.device()), share_(share), dtype_(dtype), row_bytes_(columns * size_of(dtype)) {
  const std::vector<i64> starts = team.offsets(rows());
  first_global_row_ = starts[team.rank()];
  total_rows_ = starts.back();
  Range chunk_rows;
  for (const Source::Chunk& chunk : source.chunks()) {
    chunk_rows = {chunk_rows.end, chunk_rows.end + chunk.array.rows};
    const Range mine = overlap(chunk_rows, share);
    if (mine.size() == 0) continue;
    pieces_.push_back(
        {&chunk, {mine.begin - share.begin, mine.end - share.begin}, mine.begin - chunk_rows.begin});
    if (chunk.array.location.is_cuda()) wait_for_producer(device_, chunk.array);
  }
}

ArrayView ShardInput::Piece::view_of(Range some) const {
  const i64 first = chunk_first + some.begin - rows.begin;
  return rows_of(chunk->array, {first, first + some.size()});
}

std::vector<ShardInput::Piece>::const_iterator ShardInput::piece_of(i64 row) const {
  return std::ranges::partition_point(pieces_, [&](const Piece& each) { return each.rows.end <= row; });
}

bool ShardInput::in_place(const Piece& piece) const {
  const ArrayView& array = piece.chunk->array;
  return !piece.chunk->reader && array.location == device_.location() && is_packed(array, dtype_);
}

bool ShardInput::is_resident() const {
  return staged_rows_.size() == rows() ||
         std::ranges::all_of(pieces_, [&](const Piece& piece) { return in_place(piece); });
}

void ShardInput::keep_if_room() {
  if (device_.is_cuda() && !is_resident() && device_.budget_allows(4 * rows() * row_bytes_))
    read({0, rows()});
}

std::vector<Range> ShardInput::batches(i64 scratch_per_row) const {
  const i64 bytes_per_row = scratch_per_row + (is_resident() ? 0 : row_bytes_);
  i64 length = device_.is_cuda() ? most_gpu_rows : most_cpu_rows;
  if (bytes_per_row > 0 && (device_.has_explicit_budget() || rows() * bytes_per_row > small_bytes)) {
    length = std::clamp<i64>(device_.budget() / 8 / bytes_per_row, 256, length);
  }
  std::vector<Range> ranges;
  for (const Piece& piece : pieces_) {
    for (i64 row = piece.rows.begin; row < piece.rows.end; row += length) {
      ranges.push_back({row, std::min(piece.rows.end, row + length)});
    }
  }
  return ranges;
}

void ShardInput::copy_piece(const Piece& piece, Range rows, std::byte* to) {
  const Source::Chunk& chunk = *piece.chunk;
  const i64 shift = piece.chunk_first - piece.rows.begin;
  if (!chunk.reader) return pack_rows(device_, piece.view_of(rows), dtype_, to);
  ArrayView part = chunk.array;
  const i64 read_row_bytes = part.columns * size_of(part.dtype);
  const i64 length = std::min(rows.size(), divide_up(small_bytes, read_row_bytes));
  const Block block(device_.is_cuda() ? pinned_blocks() : host_blocks(), length * read_row_bytes);
  part.data = block.data();
  for (i64 row = rows.begin; row < rows.end; row += length) {
    part.rows = std::min(length, rows.end - row);
    chunk.reader(row + shift, part.rows, block.data());
    pack_rows(device_, part, dtype_, to + ((row - rows.begin) * row_bytes_));
  }
}

void ShardInput::stage(Range rows) {
  staged_rows_ = {};
  if (ahead_ && overlap(ahead_rows_, rows) == rows) {
    staged_ = {};
    staged_ = std::exchange(ahead_, nullptr)->finish().as<std::byte>();
    if (staged_.size() > 0) {
      staged_rows_ = ahead_rows_;
      return;
    }
  }
  ahead_.reset();
  if (staged_.size() < rows.size() * row_bytes_) {
    staged_ = {};
    staged_ = Buffer<std::byte>(device_, rows.size() * row_bytes_);
  }
  for (auto piece = piece_of(rows.begin); piece != pieces_.end() && piece->rows.begin < rows.end; ++piece) {
    const Range part = overlap(piece->rows, rows);
    copy_piece(*piece, part, staged_.data() + ((part.begin - rows.begin) * row_bytes_));
  }
  staged_rows_ = rows;
}

// A reader is the caller's code, and is left to the caller's own thread.
void ShardInput::read_ahead(Range rows) {
  const auto piece = piece_of(rows.begin);
  if (piece == pieces_.end() || piece->chunk->reader || piece->chunk->array.location.is_cuda()) return;
  ahead_rows_ = overlap(piece->rows, rows);
  ahead_ = SideCopy::read_ahead(device_, ahead_rows_.size() * row_bytes_,
                                [view = piece->view_of(ahead_rows_), dtype = dtype_](Device& lane, u8* to) {
                                  pack_rows(lane, view, dtype, to);
                                });
}

const void* ShardInput::read(Range rows) {
  if (rows.size() == 0) return nullptr;
  if (overlap(staged_rows_, rows) != rows) {
    const Piece& piece = *piece_of(rows.begin);
    if (rows.end <= piece.rows.end && in_place(piece)) return piece.view_of(rows).data;
    stage(rows);
    read_ahead({rows.end, rows.end + rows.size()});
  }
  return staged_.data() + ((rows.begin - staged_rows_.begin) * row_bytes_);
}

std::string ShardInput::describe(i64 row, const std::string& noun) const {
  const Piece& piece = *piece_of(row);
  const Provenance& from = piece.chunk->provenance;
  if (from.name.empty()) return message(noun, ' ', first_global_row_ + row);
  return message(from.name, ": ", noun, ' ', from.first_row + piece.chunk_first + row - piece.rows.begin);
}

}  // namespace shardwork
