#pragma once

#include "team/communicator.hpp"

namespace shardwork::workflows {

/// Heights, row by row, with NaN where there is none.
struct Raster {
  double* heights;
  i64 columns;
  i64 rows;

  SW_HD i64 cells() const { return columns * rows; }
};

inline constexpr i64 bytes_to_fill_cell = 17;

/// Gives a height to the cells that lie between others, and returns how many those are. A plane comes out as
/// it is, and no height leaves the range of those around its hole.
i64 fill_holes(Communicator& team, const Raster& raster);

}  // namespace shardwork::workflows
