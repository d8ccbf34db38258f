// Work that takes several jobs. What passes between them stays on the devices.
#pragma once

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

}  // namespace shardwork
