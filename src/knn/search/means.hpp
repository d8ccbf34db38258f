// The step of k-means that moves each centre to the mean of its rows. Sums are integers, so that their order
// does not matter.
#pragma once

#include "knn/vectors/vectors.hpp"

namespace shardwork::knn {

/// Dot products are compared with centres of one length. This gives it to them.
void level_centres(const Job& job, const Window<float>& centres);

/// Collective. `nearest` holds the key of its centre for each of this shard's rows. An empty cell keeps its
/// centre.
void move_centres(const Job& job, const RowTable<float>& rows, const Key* nearest,
                  const Window<float>& centres);

}  // namespace shardwork::knn
