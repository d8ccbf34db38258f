// Work that takes several jobs. What passes between them stays on the devices.
#pragma once

#include <array>

#include "shardwork/graph.hpp"
#include "shardwork/knn.hpp"
#include "shardwork/radius.hpp"

namespace shardwork {

/// A vertex for each row, and an edge each way between near rows, weighted by their distance. It has no
/// loops.
Graph radius_graph(const Source& vectors, const RadiusOptions& options);

/// UMAP's fuzzy weights, which scanpy calls connectivities: symmetric, float32, and without loops. They count
/// a row among its own neighbours, so k 14 gives what k 15 with `include_self` does.
Graph fuzzy_graph(const KnnGraph& neighbors);

struct ClusterOptions {
  std::int64_t k = 15;  ///< counts the row itself, as scanpy's n_neighbors does
  Metric metric = Metric::euclidean;
  bool exact = false;
  double recall = 0.99;
  double resolution = 1;  ///< a higher one gives more and smaller clusters
  std::uint64_t seed = 0;
  Execution execution;
};

struct Clusters {
  KnnGraph neighbors;
  Graph graph;
  /// A shard has the membership of the rows that it was given. The report covers all three steps.
  Communities communities;
};

/// Leiden's communities in the fuzzy graph of the k nearest neighbours.
Clusters cluster(const Source& vectors, const ClusterOptions& options = {});

struct NormalOptions {
  std::int64_t k = 16;  ///< counts the point itself
  /// Normals face this position. Without one they face up, along z.
  std::optional<std::array<double, 3>> viewpoint;
  Execution execution;
};

/// For each point the unit normal of the plane that fits its k nearest best: float64, three columns. It is 0
/// where they lie on one line. A shard has the rows that it was given.
ShardedArray estimate_normals(const Source& points, const NormalOptions& options = {});

struct OutlierOptions {
  std::int64_t k = 16;  ///< does not count the point itself
  double deviations = 2;
  Execution execution;
};

/// uint8: 1 for a point whose mean distance to its k nearest is more than `deviations` standard deviations
/// above the mean of all.
ShardedArray find_outliers(const Source& points, const OutlierOptions& options = {});

enum class TerrainSurface : std::uint8_t {
  mean,  ///< of the heights in a cell, for points on the ground
  top,
};

struct TerrainOptions {
  double cell_size = 1;        ///< in metres
  double horizontal_unit = 1;  ///< the metres in a unit of x and y
  double vertical_unit = 1;
  TerrainSurface surface = TerrainSurface::mean;
  bool fill_holes = true;
  bool skip_invalid = false;
  Execution execution;
};

/// A raster in metres, whose cells' edges lie at multiples of their size.
struct Terrain {
  /// float64, with the southernmost row first, and NaN outside the scan. Every rank has all of it.
  Slice heights;
  std::array<double, 2> origin{};  ///< the south-west corner
  std::int64_t points = 0;
  std::int64_t measured_cells = 0;
  std::int64_t filled_cells = 0;
  Digest digest;
  Report report;
};

Terrain make_terrain(const Source& points, const TerrainOptions& options = {});

}  // namespace shardwork
