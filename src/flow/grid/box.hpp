// A rectangle of cells.
#pragma once

#include "device/portable.hpp"
#include "shardwork/flow.hpp"

namespace shardwork::flow {

struct Box {
  Range columns;
  Range rows;

  SW_HD i64 size() const { return columns.size() * rows.size(); }
  SW_HD bool contains(i64 column, i64 row) const { return columns.contains(column) && rows.contains(row); }
  SW_HD Box moved(i64 right, i64 up) const {
    return {{columns.begin + right, columns.end + right}, {rows.begin + up, rows.end + up}};
  }
  SW_HD friend Box overlap(Box a, Box b) { return {overlap(a.columns, b.columns), overlap(a.rows, b.rows)}; }
};

inline Box box_of(const CellBox& cells) {
  return {{cells.x_begin, cells.x_end}, {cells.y_begin, cells.y_end}};
}

/// How many cells an update looks beyond its own, and so the width of a halo.
inline constexpr int reach = 2;

}  // namespace shardwork::flow
