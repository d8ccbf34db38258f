// How much of a graph is worked on at a time. A table that is one batch stays on the device; others spill.
#pragma once

#include "team/communicator.hpp"

namespace shardwork::graph {

/// What one shard brings.
struct Sizes {
  i64 edges;               ///< mirrors included
  i64 ids;                 ///< repeats included
  i64 edge_bytes;          ///< for each edge of a batch that is worked on
  i64 waiting_edge_bytes;  ///< for each edge of a batch, while ids are worked on
};

/// The same on every shard.
struct Plan {
  i64 edges;        ///< in a batch
  i64 ids;          ///< in an id table, and in a round of numbering
  i64 staged_rows;  ///< of the input, copied at a time
};

/// Collective. Throws, with the least budget that would do.
Plan make_plan(Communicator& team, const Sizes& sizes);

/// Every plan needs more.
inline constexpr i64 below_any_plan_bytes = 32 << 10;

/// How many of these rows of the input to copy at a time, for a pass that the plan has to wait for.
i64 staged_rows_before_plan(const Device& device, i64 rows);

/// A plan leaves a GPU no room for results that outgrow a batch: this sends all further ones to the host.
inline void put_results_on_host(Device& device) { device.leave_for_scratch(INT64_MAX); }

}  // namespace shardwork::graph
