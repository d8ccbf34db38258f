// The exact neighbours of points in space, which normals and outliers start from.
#pragma once

#include "device/message.hpp"
#include "shardwork/knn.hpp"

namespace shardwork::workflows {

inline KnnGraph nearest_points(const Source& points, std::int64_t k, bool include_self,
                               const Execution& execution) {
  for (const Source::Chunk& chunk : points.chunks()) {
    if (chunk.array.columns != 3)
      throw InputError(message("points need 3 columns (x, y, z), not ", chunk.array.columns));
  }
  KnnOptions search;
  search.k = k;
  search.exact = true;
  search.include_self = include_self;
  search.execution = execution;
  return knn_graph(points, search);
}

}  // namespace shardwork::workflows
