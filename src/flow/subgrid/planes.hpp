// A subgrid's planes, for kernels.
#pragma once

#include "flow/grid/ground.hpp"
#include "flow/subgrid/subgrid.hpp"

namespace shardwork::flow {

template <class T>
struct SubgridPlanes {
  T* first;  ///< null if there is no subgrid
  i64 pitch;
  i64 plane_size;

  explicit SubgridPlanes(const Subdomain& subdomain)
      : first(subdomain.settings.has_subgrid() ? subdomain.plane<T>(plane_of(subdomain, Work::base))
                                               : nullptr),
        pitch(subdomain.pitch),
        plane_size(subdomain.plane_size) {}

  SW_HD T* operator[](Work work) const { return along(work, 0); }
  SW_HD T* along(Work work, int axis) const { return first + ((static_cast<int>(work) + axis) * plane_size); }
  SW_HD i64 stride(int axis) const { return axis == 0 ? 1 : pitch; }

  SW_HD Surface<T> surface_at(i64 at) const {
    return {(*this)[Work::level][at], {along(Work::tilt, 0)[at], along(Work::tilt, 1)[at]}};
  }
  /// How far the level of one cell lies above another's.
  SW_HD T fall(Work level, i64 from, i64 to) const {
    return ((*this)[Work::base][from] - (*this)[Work::base][to]) +
           ((*this)[level][from] - (*this)[level][to]);
  }
  /// The same, where an outlet is a cliff.
  SW_HD T driving_fall(i64 from, i64 to) const {
    constexpr T cliff = 1000;
    const T outlets = (*this)[Work::is_outlet][to] - (*this)[Work::is_outlet][from];
    return outlets != 0 ? outlets * cliff : fall(Work::level, from, to);
  }
};

/// A face as the water that comes to it sees it.
template <class T>
struct FaceSection {
  T area = 0;
  T roughness = 0;
  T head = 0;
};

/// Through the line of pixels `edge` of the cell `at`, and then through the line `next_edge` of the cell
/// `next`.
template <class T>
SW_HD FaceSection<T> section_of(const Ground<T>& ground, T base, const Surface<T>& surface, int axis, i64 at,
                                int edge, i64 next, int next_edge) {
  const T middle =
      surface.level + ((axis == 0 ? surface.tilts[0] : surface.tilts[1]) * ground.from_centre(edge));
  const T tilt = axis == 0 ? surface.tilts[1] : surface.tilts[0];
  T area = 0;
  T conveyance = 0;
  int wet = 0;
  for (int pixel = 0; pixel < ground.side; ++pixel) {
    const auto place_in = [&](i64 cell, int line) {
      return axis == 0 ? ground.place_of(cell, line, pixel) : ground.place_of(cell, pixel, line);
    };
    const i64 place = place_in(at, edge);
    const T bed = greater(ground.beds[place], ground.beds[place_in(next, next_edge)]);
    const T pixel_depth = middle + (tilt * ground.from_centre(pixel)) - (bed - base);
    if (!(pixel_depth > dry_depth) || !Ground<T>::is_land(ground.beds[place])) continue;
    area += pixel_depth;
    conveyance += pixel_depth * two_thirds_power(pixel_depth) * ground.inverse_manning(place);
    ++wet;
  }
  if (wet == 0) return {};
  return {area / static_cast<T>(ground.side), area / conveyance, area / static_cast<T>(wet)};
}

}  // namespace shardwork::flow
