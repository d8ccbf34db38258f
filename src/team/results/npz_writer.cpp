#include "team/results/npz_writer.hpp"

#include <optional>

#include "device/buffer.hpp"
#include "device/cpu/heartbeat.hpp"
#include "io/npz/crc32.hpp"
#include "io/npz/npy.hpp"
#include "io/npz/zip.hpp"
#include "team/shared_file.hpp"

namespace shardwork {
namespace {

using Piece = NpzWriter::Piece;

constexpr i64 step_bytes = i64{16} << 20;
constexpr i64 most_padding_factor = 16;
constexpr i64 few_letters = i64{1} << 20;
constexpr i64 strings_per_heartbeat = 4096;

Piece piece_of(const Slice& slice) { return {slice.data, slice.bytes(), slice.location}; }

i64 bytes_in(const std::vector<Piece>& pieces) {
  i64 bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.bytes;
  return bytes;
}

/// The letters that each string is padded to, or nothing if they are better packed.
std::optional<i64> padded_width(Communicator& team, const Strings& strings) {
  i64 letters = 0;
  i64 longest = 1;
  int ends_in_nul = 0;
  for (i64 row = 0; row < strings.size(); ++row) {
    if (row % strings_per_heartbeat == 0) Heartbeat::beat_if_due();
    const i64 length = std::ssize(code_points_of(strings[row]));
    letters += length;
    longest = greater(longest, length);
    if (strings[row].ends_with('\0')) ends_in_nul = 1;
  }
  const i64 width = team.max(longest);
  const i64 most_letters = greater(most_padding_factor * team.sum(letters), few_letters);
  const i64 rows = team.sum(strings.size());
  if (team.max(ends_in_nul) == 1 || rows > most_letters / width) return std::nullopt;
  return width;
}

/// Writes a shard's pieces a step at a time, and takes their checksum while they are on the host.
class PieceWriter {
 public:
  PieceWriter(Communicator& team, AtomicFile& file, i64 file_bytes)
      : team_(team), file_(file), file_bytes_(file_bytes) {}

  Crc32 write(const std::vector<Piece>& pieces, i64 offset) {
    Crc32 checksum;
    for (const Piece& piece : pieces) {
      for (const Range step : pieces_of({0, piece.bytes}, step_bytes)) {
        const i64 at = offset + checksum.bytes;
        team_.report("writing", static_cast<double>(at) / static_cast<double>(file_bytes_));
        const std::byte* data = on_host(piece, step);
        file_.write(at, data, step.size());
        checksum.append(Crc32::of(data, step.size(), team_.device().threads()));
      }
    }
    return checksum;
  }

 private:
  const std::byte* on_host(const Piece& piece, Range step) {
    const std::byte* data = static_cast<const std::byte*>(piece.data) + step.begin;
    if (!piece.location.is_cuda()) return data;
    if (!staging_) staging_.emplace(pinned_blocks(), step_bytes);
    team_.device().download(staging_->data(), data, step.size());
    return staging_->data();
  }

  Communicator& team_;
  AtomicFile& file_;
  i64 file_bytes_;
  std::optional<Block> staging_;
};

}  // namespace

template <class Values>
Piece NpzWriter::keep(Values values) {
  const auto kept = std::make_shared<Values>(std::move(values));
  kept_.push_back(kept);
  return {kept->data(), static_cast<i64>(kept->size() * sizeof(typename Values::value_type)),
          Location::host()};
}

void NpzWriter::add_column(const std::string& name, const std::string& type, i64 rows,
                           std::vector<Piece> pieces) {
  arrays_.push_back({name, npy_header(type, {team_.sum(rows)}), std::move(pieces)});
}

void NpzWriter::add_column(const std::string& name, const Slice& rows) {
  add_column(name, npy_type(rows.dtype), rows.rows, {piece_of(rows)});
}

void NpzWriter::add_table(const std::string& name, const Slice& rows) {
  arrays_.push_back(
      {name, npy_header(npy_type(rows.dtype), {team_.sum(rows.rows), rows.columns}), {piece_of(rows)}});
}

bool NpzWriter::add_padded_or_packed(const std::string& name, const Strings& strings) {
  if (const std::optional<i64> width = padded_width(team_, strings)) {
    std::u32string padded;
    padded.reserve(strings.size() * *width);
    for (i64 row = 0; row < strings.size(); ++row) {
      if (row % strings_per_heartbeat == 0) Heartbeat::beat_if_due();
      padded.append(code_points_of(strings[row])).resize((row + 1) * *width);
    }
    add_column(name, "<U" + std::to_string(*width), strings.size(), {keep(std::move(padded))});
    return true;
  }
  const i64 first = strings.offsets.front();
  const i64 bytes = strings.offsets.back() - first;
  add_column(name + ".bytes", npy_type(Dtype::uint8), bytes,
             {{strings.bytes.data() + first, bytes, Location::host()}});
  const i64 shift = team_.offsets(bytes)[team_.rank()] - first;
  std::vector<i64> offsets(strings.offsets.begin() + (team_.rank() == 0 ? 0 : 1), strings.offsets.end());
  for (i64& offset : offsets) offset += shift;
  const i64 rows = std::ssize(offsets);
  add_column(name + ".offsets", npy_type(Dtype::int64), rows, {keep(std::move(offsets))});
  return false;
}

void NpzWriter::add_whole(const std::string& name, const std::string& type, const std::vector<i64>& shape,
                          std::string bytes) {
  if (team_.rank() > 0) bytes.clear();
  arrays_.push_back({name, npy_header(type, shape), {keep(std::move(bytes))}});
}

void NpzWriter::write(const std::filesystem::path& path, const Figures& figures) {
  const std::u32string json = code_points_of(figures.json());
  add_whole("shardwork", "<U" + std::to_string(json.size()), {},
            {reinterpret_cast<const char*>(json.data()), json.size() * sizeof(char32_t)});

  std::vector<ZipMember> members;
  std::vector<i64> own_offsets;
  i64 end = 0;
  for (const Array& array : arrays_) {
    if (!team_.all_equal(std::hash<std::string>()(array.name + array.header)))
      throw InputError("the ranks were given different names or types for " + array.name);
    const std::vector<i64> starts = team_.offsets(bytes_in(array.pieces));
    ZipMember member{
        .name = array.name + ".npy", .header_at = end, .bytes = std::ssize(array.header) + starts.back()};
    member.data_at = end + std::ssize(zip_header(member));
    own_offsets.push_back(member.data_at + std::ssize(array.header) + starts[team_.rank()]);
    end = member.data_at + member.bytes;
    members.push_back(member);
  }

  write_shared_file(team_, path, [&](AtomicFile& file) {
    PieceWriter writer(team_, file, end);
    std::vector<Crc32> own;
    own.reserve(arrays_.size());
    for (const Array& array : arrays_) own.push_back(writer.write(array.pieces, own_offsets[own.size()]));
    const std::vector<Crc32> all = team_.gather_all(own);
    if (team_.rank() > 0) return;
    for (std::size_t number = 0; number < members.size(); ++number) {
      const std::string& header = arrays_[number].header;
      Crc32 checksum = Crc32::of(header.data(), std::ssize(header));
      for (std::size_t part = number; part < all.size(); part += own.size()) checksum.append(all[part]);
      members[number].checksum = checksum.value;
      const std::string headers = zip_header(members[number]) + header;
      file.write(members[number].header_at, headers.data(), std::ssize(headers));
    }
    const std::string directory = zip_directory(members, end);
    file.write(end, directory.data(), std::ssize(directory));
  });
}

}  // namespace shardwork
