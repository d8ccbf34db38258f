// Points and meshes to a sparse grid, which becomes a NanoVDB buffer on request.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shardwork/array.hpp"
#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"

namespace shardwork {

inline constexpr std::int64_t max_clouds = 1 << 24;  ///< in a batch
inline constexpr std::int64_t max_dilation = 128;
inline constexpr std::int64_t max_coarsening = 1 << 20;
inline constexpr std::int64_t max_refinement = 64;
inline constexpr std::int64_t max_kernel_size = 15;

enum class GridKind : std::uint8_t {
  index,    ///< NanoVDB OnIndex: numbers the active voxels from 1
  density,  ///< NanoVDB float: points per voxel, with statistics in every node
  points,   ///< NanoVDB Point: holds the points, by voxel and then in input order
};

/// How the values of a voxel's points become one. A voxel with no point gets NaN, or the sum 0.
enum class Reduction : std::uint8_t {
  mean,
  direction,  ///< the mean row, scaled to length 1, as for normals; it stays 0 where the rows cancel
  mode,       ///< the commonest value of each column, and the smallest of those that tie; NaN is passed over
  min,        ///< NaN is passed over
  max,        ///< NaN is passed over
  sum,
};

/// A point lies in voxel floor((p - origin) * (1 / voxel_size) + 0.5), computed in float64.
struct VoxelOptions {
  std::array<double, 3> voxel_size = {1, 1, 1};
  std::array<double, 3> origin = {0, 0, 0};  ///< the centre of voxel (0, 0, 0)
  GridKind grid = GridKind::index;
  bool skip_invalid = false;  ///< count and skip points with NaN or infinity, which are otherwise an error
  Execution execution;
  /// An integer for each point: the number of its cloud, from 0. The clouds of such a batch share no voxel.
  Source batch{};
  /// Writes an index grid's NanoVDB buffer at once, which is quicker than asking for it afterwards.
  bool with_buffer = false;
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
  std::int64_t bytes = 0;                  ///< of the NanoVDB buffer; 0 for a batch, which has none
  std::vector<std::int64_t> shard_leaves;  ///< how many leaves each shard owns
  std::optional<std::int64_t> clouds;      ///< of a batch
};

/// An immutable grid; copies share it. Per-voxel arrays follow NanoVDB's order: row r is OnIndex value r + 1.
/// In a batch the clouds follow one another.
class VoxelGrid {
 public:
  struct State;
  explicit VoxelGrid(std::shared_ptr<State> state);

  const GridInfo& info() const;
  const Report& report() const;
  Context context() const;
  Digest digest() const;

  /// The byte ranges of the NanoVDB buffer that this process holds, where they were built, by offset.
  /// An index grid writes them when they are first asked for, which is collective.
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
  State& state() const;
  /// For those that need no leaves, which `state` may first have to write.
  State& state_as_built() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

/// `points` has three columns: float32 or float64 positions, or int32 voxel coordinates.
VoxelGrid voxelize(const Source& points, const VoxelOptions& options = {});

/// The voxels that a surface touches. `faces` has three columns of rows of `vertices`.
VoxelGrid voxelize_mesh(const Source& vertices, const Source& faces, const VoxelOptions& options = {});

enum class NvdbMagic : std::uint8_t {
  current,
  old,  ///< "NanoVDB0", the only one that the tools of OpenVDB 10 accept
};

/// Writes a .nvdb file, atomically. Ranks write their own parts, so they must share the file system.
void save_grid(const VoxelGrid& grid, const std::filesystem::path& path,
               NvdbMagic magic = NvdbMagic::current);
/// Opens a .nvdb file, checking every offset in it. One that `save_grid` wrote comes back whole, and any
/// other as an index grid of its active voxels. `name` picks among several grids.
VoxelGrid load_grid(const std::filesystem::path& path, const Execution& execution = {},
                    const std::string& name = "");

/// The cubic voxel size at which an active voxel holds about `points_per_voxel` points on average.
/// The size and grid kind in `options` are not read.
double choose_voxel_size(const Source& points, double points_per_voxel, const VoxelOptions& options = {});

/// The active voxels: int32, three columns.
ShardedArray voxel_coords(const VoxelGrid& grid);
/// The first row of each cloud, and then the number of voxels: int64. Every rank gets all of it.
Slice batch_offsets(const VoxelGrid& grid);
/// For each voxel the rows of the size^3 voxels around it, x-major, with -1 for one that is not active:
/// int64.
ShardedArray neighbor_table(const VoxelGrid& grid, std::int64_t size = 3);

// These make an index grid in the same context.

/// Every voxel within `radius` of an active one along all three axes.
VoxelGrid dilate(const VoxelGrid& grid, std::int64_t radius = 1);
/// Voxel v becomes floor(v / factor). The size and the origin change so that it covers its children.
VoxelGrid coarsen(const VoxelGrid& grid, std::int64_t factor = 2);
/// Each voxel becomes the factor^3 that fill it.
VoxelGrid refine(const VoxelGrid& grid, std::int64_t factor = 2);
/// `mask` is uint8, with a row for each voxel of this process. Those that are not 0 stay.
VoxelGrid select_voxels(const VoxelGrid& grid, const Source& mask);
/// One cloud of a batch, as a grid of its own.
VoxelGrid select_cloud(const VoxelGrid& grid, std::int64_t cloud);
/// The two must have one context, one voxel size and one origin.
VoxelGrid grid_union(const VoxelGrid& first, const VoxelGrid& second);
VoxelGrid grid_intersection(const VoxelGrid& first, const VoxelGrid& second);

// Where the grid is a batch, the calls that take points need their `batch` too.

/// For each point its voxel's row, or -1 if it lies in no active voxel: int64.
ShardedArray index_of(const VoxelGrid& grid, const Source& points, const Source& batch = {});
/// How many of `points` lie in each voxel: int64.
ShardedArray voxel_counts(const VoxelGrid& grid, const Source& points, const Source& batch = {});
/// For each voxel the row of the point nearest its centroid, the first of those that tie, or -1: int64.
ShardedArray voxel_representatives(const VoxelGrid& grid, const Source& points, const Source& batch = {});
/// The counts that a density or Point grid stores: int64.
ShardedArray stored_counts(const VoxelGrid& grid);
/// The points that a Point grid stores, in the precision they came in.
ShardedArray stored_points(const VoxelGrid& grid);

/// One row of float64 for each voxel from `values`, which has a row for each point. Means and sums are added
/// up in fixed point, and are NaN where a value is not finite.
ShardedArray reduce_voxels(const VoxelGrid& grid, const Source& points, const Source& values, Reduction rule,
                           const Source& batch = {});
/// `reduce_voxels` by the rule Reduction::mean.
ShardedArray voxel_means(const VoxelGrid& grid, const Source& points, const Source& values);
/// As `voxel_means`, by the rule Reduction::direction.
ShardedArray voxel_directions(const VoxelGrid& grid, const Source& points, const Source& values);
/// As `voxel_means`, by the rule Reduction::mode.
ShardedArray voxel_modes(const VoxelGrid& grid, const Source& points, const Source& values);

}  // namespace shardwork
