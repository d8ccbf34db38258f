// What an operation must know of the weights before it uses them.
#pragma once

#include "graph/graph_part.hpp"

namespace shardwork::graph {

struct WeightRange {
  double largest = 1;
  double typical = 1;  ///< roughly the geometric mean of those that are positive and finite
};

enum class Infinity : u8 { allowed, refused };

/// Collective. Refuses a weight that is negative or NaN, in the operation's name.
WeightRange check_weights(Communicator& team, const GraphPart& part, const char* operation,
                          Infinity infinity);

}  // namespace shardwork::graph
