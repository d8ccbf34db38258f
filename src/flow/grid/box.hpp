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
  SW_HD Box grown(i64 margin) const {
    return {{columns.begin - margin, columns.end + margin}, {rows.begin - margin, rows.end + margin}};
  }
  SW_HD friend Box overlap(Box a, Box b) { return {overlap(a.columns, b.columns), overlap(a.rows, b.rows)}; }
};

/// The least box that holds both.
inline Box around(Box a, Box b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  const auto spanning = [](Range one, Range other) {
    return Range{lesser(one.begin, other.begin), greater(one.end, other.end)};
  };
  return {spanning(a.columns, b.columns), spanning(a.rows, b.rows)};
}

inline Box box_of(const CellBox& cells) {
  return {{cells.x_begin, cells.x_end}, {cells.y_begin, cells.y_end}};
}

/// How many cells an update looks beyond its own, and so the width of a halo.
inline constexpr int reach = 2;

}  // namespace shardwork::flow
