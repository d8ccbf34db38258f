#include "voxels/nanovdb/grid_bytes.hpp"

#include <algorithm>
#include <cmath>

#include "device/message.hpp"

namespace shardwork::voxels {
namespace {

std::string name_in(std::string_view bytes) {
  return std::string(bytes.substr(0, lesser<std::size_t>(bytes.find('\0'), 255)));
}
std::string name_of(const nanovdb::GridHeader& grid) { return name_in({grid.name.data(), grid.name.size()}); }

}  // namespace

void GridBytes::refuse(const std::string& cause) const { throw InputError(path_ + ": " + cause); }

void GridBytes::require(bool holds, const char* otherwise) const {
  if (!holds) refuse(otherwise);
}

Range GridBytes::promised(i64 at, i64 bytes) const {
  if (bytes <= 0 || bytes > size() - at) {
    refuse(message("the file is truncated or damaged: its header promises a grid of ", bytes, " bytes, and ",
                   greater<i64>(0, size() - at), " follow"));
  }
  return {at, at + bytes};
}

// A segment describes all its grids, and then holds them.
i64 GridBytes::list_segment(i64 at, std::vector<Entry>& grids) const {
  const auto segment = read<nanovdb::SegmentHeader>(at);
  require(segment.magic == nanovdb::file_magic || segment.magic == nanovdb::old_magic,
          at == 0 ? "this is not a NanoVDB file" : "the file is damaged: other bytes follow its grid");
  require(segment.version >> 21 == nanovdb::major_version, "only version 32 of NanoVDB can be read");
  at += sizeof segment;
  std::vector<std::pair<std::string, i64>> described;
  for (int grid = 0; grid < segment.grid_count; ++grid) {
    const auto entry = read<nanovdb::FileEntry>(at);
    at += sizeof entry;
    require(segment.codec != 0 || entry.grid_bytes == entry.stored_bytes,
            "the file is damaged: its header gives two sizes");
    described.emplace_back(name_in(grid_.substr(at, entry.name_bytes)), entry.stored_bytes);
    at += entry.name_bytes;
  }
  for (const auto& [name, bytes] : described) {
    grids.push_back({name, promised(at, bytes), segment.codec});
    at += bytes;
  }
  return at;
}

i64 GridBytes::list_bare_grid(i64 at, std::vector<Entry>& grids) const {
  const auto grid = read<nanovdb::GridHeader>(at);
  require(grid.bytes >= i64{sizeof grid}, "the file is damaged: a grid is shorter than its header");
  grids.push_back({name_of(grid), promised(at, grid.bytes), 0});
  return at + grid.bytes;
}

const GridBytes::Entry& GridBytes::choose(const std::vector<Entry>& grids, const std::string& name) const {
  require(!grids.empty(), "the file holds no grid");
  if (name.empty() && grids.size() == 1) return grids.front();
  const auto named = std::ranges::find(grids, name, &Entry::name);
  if (named != grids.end() && !name.empty()) return *named;
  constexpr std::size_t most_shown = 8;
  std::string names;
  for (std::size_t grid = 0; grid < lesser(grids.size(), most_shown); ++grid)
    names += message(grid == 0 ? "'" : ", '", grids[grid].name, "'");
  if (name.empty()) refuse(message("it holds ", grids.size(), " grids, so give the name of one: ", names));
  refuse(message("no grid has the name '", name, "'; there are: ", names));
}

GridBytes::GridBytes(const std::filesystem::path& path, const std::string& name)
    : path_(path.string()), file_(path), grid_(file_.bytes()) {
  // Older files and grids have one magic number. Where a file has a size, a first grid has its index of 0.
  const auto magic = read<u64>(0);
  const bool is_bare =
      magic == nanovdb::grid_magic ||
      (magic == nanovdb::old_magic && read<u32>(offsetof(nanovdb::GridHeader, grid_index)) == 0);
  std::vector<Entry> grids;
  for (i64 at = 0; at < size();) at = is_bare ? list_bare_grid(at, grids) : list_segment(at, grids);
  const Entry& chosen = choose(grids, name);
  if (chosen.codec != 0) {
    refuse(message("the grid is compressed with ", chosen.codec == 1 ? "ZIP" : "Blosc",
                   ", which cannot be read: save it again with no codec"));
  }
  grid_ = grid_.substr(chosen.bytes.begin, chosen.bytes.size());
  front_ = read<nanovdb::Front>(0);
  require(front_.grid.magic == nanovdb::grid_magic || front_.grid.magic == nanovdb::old_magic,
          "the file is damaged: it holds no grid");
}

GridInfo GridBytes::transform() const {
  const std::array<double, 9>& matrix = front_.grid.transform.matrix;
  GridInfo info;
  info.voxel_size = {matrix[0], matrix[4], matrix[8]};
  info.origin = front_.grid.transform.translation;
  require(
      std::ranges::count(matrix, 0.0) == 6 &&
          std::ranges::all_of(info.voxel_size, [](double size) { return std::isnormal(size) && size > 0; }) &&
          std::ranges::all_of(info.origin, [](double value) { return std::isfinite(value); }),
      "the grid is rotated or mirrored, or its transform is damaged");
  return info;
}

bool GridBytes::has_our_marks() const {
  const nanovdb::GridHeader& grid = front_.grid;
  return grid.version == nanovdb::version && grid.checksum == ~u64{0} && grid.grid_count == 1 &&
         std::ranges::any_of(nanovdb::kinds,
                             [&](const nanovdb::KindTraits& kind) { return name_of(grid) == kind.name; });
}

}  // namespace shardwork::voxels
