// Chooses the method, from the sizes and the data alone, and works until the sample shows the wanted recall.
#pragma once

#include "knn/output.hpp"

namespace shardwork::knn {

struct KnnPart {
  KnnInfo info;
  Output output;
};

/// Adds what the output says about underflow to the figures.
KnnPart part_from(KnnInfo info, Output output);

/// Collective.
KnnPart find_neighbors(Communicator& team, const Source& source, const KnnOptions& options);

}  // namespace shardwork::knn
