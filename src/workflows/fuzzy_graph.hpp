// The step of `cluster` that is also public.
#pragma once

#include "shardwork/workflows.hpp"

namespace shardwork::workflows {

/// `reports` gets one for each job that it runs.
Graph fuzzy_graph(const KnnGraph& neighbors, std::vector<Report>& reports);

}  // namespace shardwork::workflows
