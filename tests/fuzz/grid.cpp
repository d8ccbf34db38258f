// .nvdb files: whatever loads must answer look-ups as its own list of voxels says.
#include <numeric>

#include "edits.hpp"
#include "shardwork/voxels.hpp"
#include "support.hpp"

namespace {

using namespace shardwork;
using fuzz::check;

// Two leaves under one lower node, and one under another.
constexpr std::array<float, 15> positions{1, 2, 3, 1, 2, 3, 7, 7, 7, 9, 0, 0, 130, 5, 5};

std::vector<fuzz::Original> make_originals() {
  std::vector<fuzz::Original> originals;
  for (const GridKind kind : {GridKind::index, GridKind::density, GridKind::points}) {
    for (const int points : {5, 0}) {
      VoxelOptions options;
      options.grid = kind;
      const VoxelGrid grid = voxelize(view_of(positions.data(), points, 3), options);
      originals.emplace_back(fuzz::saved_by([&](const auto& path) { grid.save(path); }));
    }
  }
  return originals;
}

void check_answers(const VoxelGrid& grid) {
  const GridInfo& info = grid.info();
  const auto coords = grid.coords().to_vector<std::int32_t>();
  check(std::ssize(coords) == 3 * info.voxels, "the count of voxels is wrong");
  for (std::size_t at = 0; at < coords.size(); ++at)
    check(coords[at] >= info.lowest[at % 3] && coords[at] <= info.highest[at % 3],
          "a voxel is out of bounds");
  std::vector<std::int64_t> rows(info.voxels);
  std::iota(rows.begin(), rows.end(), 0);
  check(grid.index_of(view_of(coords.data(), info.voxels, 3)).to_vector<std::int64_t>() == rows,
        "a voxel is not found in its own row");
  if (info.kind != GridKind::index) {
    for (const std::int64_t count : grid.counts().to_vector<std::int64_t>())
      check(count > 0, "a voxel is empty");
  }
  if (info.kind == GridKind::points) grid.points().joined(Location::host());
  grid.digest();
  fuzz::accepts([&] { grid.centroids(view_of(positions.data(), 5, 3)); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<fuzz::Original> originals = make_originals();
  if (size == 0) return 0;
  fuzz::set_file(originals[data[0] % originals.size()].edited({data + 1, size - 1}));
  const Execution execution = fuzz::execution_for(data[0]);
  std::optional<VoxelGrid> grid;
  fuzz::accepts([&] { grid = load_grid("file", execution); });
  if (grid) check_answers(*grid);
  return 0;
}
