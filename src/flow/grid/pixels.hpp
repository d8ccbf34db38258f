// A flood's water, pixel by pixel.
#pragma once

#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {

template <class T>
struct PixelWater {
  i64 place;  ///< in the planes of a record or of terrain
  T h;
  T discharges[2];
};

template <class T>
struct PixelReader {
  Planes<T> state;
  Ground<T> ground;
  SubgridPlanes<T> subgrid;

  PixelReader(const Subdomain& subdomain, int copy)
      : state(subdomain, subdomain.state_plane(copy)), ground(subdomain), subgrid(subdomain) {}

  /// Pixels count from the shard's first. All of a cell's have its velocity.
  SW_HD PixelWater<T> operator()(i64 column, i64 row) const {
    const i64 at = (row / ground.side * ground.pitch) + (column / ground.side);
    if (subgrid.first == nullptr)
      return {at, state(at, 0, depth), {state(at, 0, along), state(at, 0, across)}};
    const auto right = static_cast<int>(column % ground.side);
    const auto up = static_cast<int>(row % ground.side);
    const i64 place = ground.place_of(at, right, up);
    const Surface<T> surface = subgrid.surface_at(at);
    const T rise =
        (surface.tilts[1] * ground.from_centre(up)) + (surface.tilts[0] * ground.from_centre(right));
    const T under = surface.level - ((ground.beds[place] - subgrid[Work::base][at]) - rise);
    const T h = Ground<T>::is_land(ground.beds[place]) && under > 0 ? under : 0;
    return {place,
            h,
            {(h * subgrid.along(Work::cell_velocity, 0)[at]) + 0,
             (h * subgrid.along(Work::cell_velocity, 1)[at]) + 0}};
  }
};

}  // namespace shardwork::flow
