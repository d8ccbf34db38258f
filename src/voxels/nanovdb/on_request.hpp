// The NanoVDB buffer of a grid that may be compact. All calls are collective.
#pragma once

#include <functional>

#include "voxels/grid_part.hpp"

namespace shardwork::voxels {

/// Calls `take` with consecutive bytes until it has had this shard's share. A piece lasts until the next.
void for_each_buffer_piece(Communicator& team, const GridPart& part,
                           const std::function<void(const Slice&)>& take);

/// For a compact grid.
BufferShare write_buffer_share(Communicator& team, const GridPart& part);

/// Throws for a batch.
void require_buffer(const GridInfo& info);

}  // namespace shardwork::voxels
