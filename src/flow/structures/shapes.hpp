// Where a point, a line or an area lies on the grid.
#pragma once

#include "flow/settings.hpp"

namespace shardwork::flow {

struct ShapeCell {
  i64 column;
  i64 row;
  double length;  ///< of the line, or of the area's outline, within it; for a point the cell's width
};

/// Each once, by row and then by column. An area has the cells whose centres it holds, or else its outline's.
std::vector<ShapeCell> cells_of(const Shape& shape, const Settings& settings);
std::vector<ShapeCell> cells_of_outline(const Shape& shape, const Settings& settings);
/// The cells that hold these pixels.
std::vector<ShapeCell> cells_of(Box pixels, const Settings& settings);

/// The west or the south face of a cell, which may be the one after the last.
struct LineFace {
  i64 column;
  i64 row;
  int axis;
  int sign;      ///< 1 if flow along the axis goes to the line's left
  double share;  ///< the length of line that it stands for, over its own
  double place;  ///< along the line, where 1 is its second point
};

/// The staircase of faces that parts the centres on the left of the line from those on its right.
std::vector<LineFace> faces_of(const std::vector<MapPoint>& line, const Settings& settings);

}  // namespace shardwork::flow
