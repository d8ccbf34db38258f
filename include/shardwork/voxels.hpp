// Points to a NanoVDB sparse grid.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <vector>

#include "shardwork/array.hpp"
#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"

namespace shardwork {

enum class GridKind : std::uint8_t {
  index,    ///< NanoVDB OnIndex: numbers the active voxels from 1
  density,  ///< NanoVDB float: points per voxel, with statistics in every node
  points,   ///< NanoVDB Point: holds the points, by voxel and then in input order
};

/// How the values of a voxel's points become one. A voxel with no point gets NaN.
enum class Reduction : std::uint8_t {
  mean,
  direction,  ///< the mean row, scaled to length 1, as for normals; it stays 0 where the rows cancel
  mode,       ///< the commonest value of each column, and the smallest of those that tie; NaN is passed over
};

/// A point lies in voxel floor((p - origin) * (1 / voxel_size) + 0.5), computed in float64.
struct VoxelOptions {
  std::array<double, 3> voxel_size = {1, 1, 1};
  std::array<double, 3> origin = {0, 0, 0};  ///< the centre of voxel (0, 0, 0)
  GridKind grid = GridKind::index;
  bool skip_invalid = false;  ///< count and skip points with NaN or infinity, which are otherwise an error
  Execution execution;
};

/// The whole grid, whatever part of it this process holds.
struct GridInfo {
  GridKind kind = GridKind::index;
  std::array<double, 3> voxel_size = {1, 1, 1};
  std::array<double, 3> origin = {0, 0, 0};
  std::optional<std::int64_t> points;  ///< without the skipped; a file keeps it for Point grids only
  std::int64_t skipped = 0;
  std::int64_t voxels = 0;
  std::int64_t leaves = 0;
  std::int64_t lower_nodes = 0;
  std::int64_t upper_nodes = 0;
  std::array<std::int32_t, 3>
      lowest{};  ///< the box of the active voxels, inclusive; inverted if there are none
  std::array<std::int32_t, 3> highest{};
  std::int64_t bytes = 0;                  ///< of the NanoVDB buffer
  std::vector<std::int64_t> shard_leaves;  ///< how many leaves each shard owns
};

/// An immutable grid; copies share it. Per-voxel arrays follow NanoVDB's order: row r is OnIndex value r + 1.
class VoxelGrid {
 public:
  struct State;
  explicit VoxelGrid(std::shared_ptr<State> state);

  const GridInfo& info() const;
  const Report& report() const;
  Context context() const;
  Digest digest() const;

  /// The byte ranges of the NanoVDB buffer that this process holds, where they were built, by offset.
  std::vector<Slice> slices() const;
  /// The whole NanoVDB buffer. One shard's is not copied if it lies there. With ranks, each gets all of it.
  Slice buffer(Location location) const;

  // These call the functions below.
  void save(const std::filesystem::path& path) const;
  ShardedArray coords() const;
  ShardedArray index_of(const Source& points) const;
  ShardedArray counts(const Source& points) const;
  ShardedArray counts() const;
  ShardedArray means(const Source& points, const Source& values) const;
  ShardedArray centroids(const Source& points) const { return means(points, points); }
  ShardedArray reduce(const Source& points, const Source& values, Reduction rule) const;
  ShardedArray points() const;

  /// For the library's own operations.
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// `points` has three columns: float32 or float64 positions, or int32 voxel coordinates.
VoxelGrid voxelize(const Source& points, const VoxelOptions& options = {});

/// Writes a .nvdb file, atomically. Ranks write their own parts, so they must share the file system.
void save_grid(const VoxelGrid& grid, const std::filesystem::path& path);
/// Opens a .nvdb file that `save_grid` wrote, checking every offset in it.
VoxelGrid load_grid(const std::filesystem::path& path, const Execution& execution = {});

/// The cubic voxel size at which an active voxel holds about `points_per_voxel` points on average.
/// The size and grid kind in `options` are not read.
double choose_voxel_size(const Source& points, double points_per_voxel, const VoxelOptions& options = {});

/// The active voxels: int32, three columns.
ShardedArray voxel_coords(const VoxelGrid& grid);
/// For each point its voxel's row, or -1 if it lies in no active voxel: int64.
ShardedArray index_of(const VoxelGrid& grid, const Source& points);
/// How many of `points` lie in each voxel: int64.
ShardedArray voxel_counts(const VoxelGrid& grid, const Source& points);
/// The counts that a density or Point grid stores: int64.
ShardedArray stored_counts(const VoxelGrid& grid);
/// The points that a Point grid stores, in the precision they came in.
ShardedArray stored_points(const VoxelGrid& grid);

/// Each voxel's mean of `values`, which has a row for each point: float64, summed in fixed point.
/// It is NaN for a voxel with no point, or with a value that is not finite.
ShardedArray voxel_means(const VoxelGrid& grid, const Source& points, const Source& values);
/// As `voxel_means`, by the rule Reduction::direction.
ShardedArray voxel_directions(const VoxelGrid& grid, const Source& points, const Source& values);
/// As `voxel_means`, by the rule Reduction::mode.
ShardedArray voxel_modes(const VoxelGrid& grid, const Source& points, const Source& values);

}  // namespace shardwork
