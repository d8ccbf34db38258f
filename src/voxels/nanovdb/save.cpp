// Writes a .nvdb file: a header, the grid's name, and each shard's slices at their offsets.
#include <algorithm>
#include <string_view>

#include "team/shared_file.hpp"
#include "voxels/nanovdb/on_request.hpp"

namespace shardwork {
namespace {

using namespace voxels;

// NanoVDB finds a grid in a file by this hash of its name.
u64 name_hash(std::string_view name) {
  u64 hash = 0;
  for (const unsigned char letter : name) hash = (hash * 67) + (hash >> 56) + letter;
  return hash;
}

std::string file_preamble(const nanovdb::Front& front, NvdbMagic magic) {
  const nanovdb::GridHeader& grid = front.grid;
  const std::string name(grid.name.begin(), std::ranges::find(grid.name, '\0'));
  const nanovdb::SegmentHeader segment{magic == NvdbMagic::old ? nanovdb::old_magic : nanovdb::file_magic,
                                       grid.version, 1, 0};
  nanovdb::FileEntry header{};
  header.grid_version = grid.version;
  header.grid_bytes = header.stored_bytes = grid.bytes;
  header.name_hash = name_hash(name);
  header.voxels = front.tree.voxels;
  header.grid_type = grid.grid_type;
  header.grid_class = grid.grid_class;
  header.world_box = grid.world_box;
  header.box = front.root.box;
  header.voxel_size = grid.voxel_size;
  header.name_bytes = name.size() + 1;
  header.node_counts = {front.tree.node_counts[0], front.tree.node_counts[1], front.tree.node_counts[2], 1};
  header.tile_counts = front.tree.tile_counts;
  header.blind_count = grid.blind_count;
  return std::string(reinterpret_cast<const char*>(&segment), sizeof segment) +
         std::string(reinterpret_cast<const char*>(&header), sizeof header) + name + '\0';
}

}  // namespace

void save_grid(const VoxelGrid& grid, const std::filesystem::path& path, NvdbMagic magic) {
  require_buffer(grid.info());
  grid.state().team.run([&](Communicator& team) {
    const GridPart& part = grid.state().part_of(team);
    const std::string preamble = file_preamble(part.front, magic);
    write_shared_file(team, path, [&](AtomicFile& file) {
      for_each_buffer_piece(team, part, [&](const Slice& piece) {
        write_part(team, file,
                   {std::ssize(preamble) + piece.offset, piece.data, piece.bytes(), piece.location});
      });
      if (team.rank() != 0) return;
      file.write(0, preamble.data(), std::ssize(preamble));
      if (magic == NvdbMagic::old)
        file.write(std::ssize(preamble), &nanovdb::old_magic, sizeof nanovdb::old_magic);
    });
  });
}

}  // namespace shardwork
