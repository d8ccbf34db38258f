// Answers a call's queries. How many cells they scan depends on the index and the queries, never on the
// split.
#pragma once

#include "knn/index/index_part.hpp"
#include "knn/method.hpp"

namespace shardwork::knn {

/// Collective.
KnnPart answer_queries(Communicator& team, const IndexPart& part, const Source& source,
                       const SearchOptions& options);

}  // namespace shardwork::knn
