#include "shardwork/workflows.hpp"
#include "workflows/sources.hpp"

namespace shardwork {

Graph radius_graph(const Source& vectors, const RadiusOptions& options) {
  const NearPairs pairs = near_pairs(vectors, options);
  GraphOptions building;
  building.order = VertexOrder::keep;
  building.symmetrize = true;
  building.duplicates = Duplicates::keep;  // there are none to look for
  building.execution = pairs.execution;
  building.execution.progress = options.execution.progress;
  return build_graph({workflows::source_of(pairs.lower_rows),
                      workflows::source_of(pairs.upper_rows),
                      workflows::source_of(pairs.distances),
                      {},
                      {0, pairs.vectors},
                      {}},
                     building);
}

}  // namespace shardwork
