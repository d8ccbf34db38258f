// The strips along the edges of a subdomain, inside and outside.
#pragma once

#include "flow/grid/subdomain.hpp"

namespace shardwork::flow {

/// Up to eight boxes, numbered through.
struct BoxList {
  Box boxes[8];
  i64 starts[9] = {};
  int count = 0;

  void add(Box box) {
    boxes[count] = box;
    starts[count + 1] = starts[count] + box.size();
    ++count;
  }

  struct Place {
    int box;
    i64 within;
    i64 column;
    i64 row;
  };

  SW_HD Place place_of(i64 index) const {
    Place place{};
    for (int box = 0; box < 8; ++box) {
      if (box >= count || index < starts[box] || index >= starts[box + 1]) continue;
      const i64 within = index - starts[box];
      const i64 row = within / boxes[box].columns.size();
      place = {box, within, boxes[box].columns.begin + within - (row * boxes[box].columns.size()),
               boxes[box].rows.begin + row};
    }
    return place;
  }
};

/// The cells of an axis that lie next to its end `towards` (-1 or 1), inside or outside; for 0 all of it.
inline Range rim_of(i64 size, int towards, bool outside) {
  if (towards == 0) return {0, size};
  const i64 begin = towards < 0 ? (outside ? -reach : 0) : (outside ? size : size - reach);
  return {begin, begin + reach};
}

inline Box rim_of(const Subdomain& subdomain, int right, int up, bool outside) {
  return {rim_of(subdomain.box.columns.size(), right, outside),
          rim_of(subdomain.box.rows.size(), up, outside)};
}

template <class Visit>
void for_directions(const Visit& visit) {
  for (int direction = 0; direction < 9; ++direction) {
    if (direction != 4) visit((direction % 3) - 1, (direction / 3) - 1);
  }
}

}  // namespace shardwork::flow
