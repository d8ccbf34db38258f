// The two phases of a level. Both are synchronous, so that no order of work shows in the result: a sweep has
// a few sub-rounds, a hash picks each vertex's, and the vertices of a sub-round all choose before any moves.
// Both are collective.
#pragma once

#include "graph/leiden/choose.hpp"

namespace shardwork::graph {

struct SweepSettings {
  double penalty;  ///< the resolution over the sum of the strengths
  u64 seed;        ///< of this level
};

/// Moves vertices between communities while that gains modularity. The communities come numbered below the
/// count of vertices, and leave numbered below twice that.
void move_vertices(Communicator& team, const Level& level, const Chooser& chooser, SweepSettings settings,
                   Buffer<u32>& communities);

/// Cuts each community into connected parts. A part has the number of one of its vertices.
Buffer<u32> refine(Communicator& team, const Level& level, const Chooser& chooser, SweepSettings settings,
                   const Buffer<u32>& communities);

}  // namespace shardwork::graph
