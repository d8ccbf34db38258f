// Numbers the vertices. No shard sees all labels: each owns one range of them, and numbers that.
#pragma once

#include <vector>

#include "graph/build/rows.hpp"

namespace shardwork::graph {

/// Collective. `ids` is the label of each slot. Degrees are those of `edges`, before any merging.
Numbering number_vertices(Communicator& team, const Edges& edges, Buffer<u64> ids, bool by_degree);

/// Collective. Numbers and balances merged rows anew, and turns their edges back into pairs of slots.
Numbering renumber_rows(Communicator& team, Rows& rows, bool by_degree);

/// Collective. `offsets` holds the global first edge of each of this shard's rows.
std::vector<i64> balance_rows(Communicator& team, const i64* offsets, i64 rows, i64 edges, int parts);

}  // namespace shardwork::graph
