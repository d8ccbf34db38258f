// The ground under a cell, pixel by pixel, and what it holds and conveys under a surface of water.
#pragma once

#include "flow/equations/flood.hpp"
#include "flow/grid/cells.hpp"

namespace shardwork::flow {

struct Land {
  i64 pixels = 0;
  double lowest_bed = no_bed;
};

/// A plane of water over a cell. Its tilts are the rises from one pixel to the next.
template <class T>
struct Surface {
  T level = 0;  ///< at the centre, above the lowest pixel
  T tilts[2] = {};
};

/// depth^(2/3).
template <class T>
SW_INLINE T two_thirds_power(T depth) {
  T guess = scalar::guess_inverse_cube_root(depth);
  for (int round = 0; round < (sizeof(T) == 4 ? 3 : 4); ++round)
    guess *= static_cast<T>(4.0 / 3) - (static_cast<T>(1.0 / 3) * depth * guess * guess * guess);
  return depth * guess;
}

/// Depths and shares are means over the whole cell, with its NODATA.
template <class T>
struct Ground {
  const T* beds;
  const T* mannings;  ///< null where it is the same everywhere
  T uniform_manning;
  i64 pitch;
  i64 plane_size;
  int side;

  explicit Ground(const Subdomain& subdomain)
      : beds(subdomain.field<T>(fields::bed)),
        mannings(subdomain.field<T>(fields::manning)),
        uniform_manning(static_cast<T>(subdomain.settings.manning)),
        pitch(subdomain.pitch),
        plane_size(subdomain.plane_size),
        side(subdomain.settings.coarsen) {}

  SW_HD int pixels() const { return side * side; }
  /// In the planes of a record or of terrain.
  SW_HD i64 place_of(i64 at, int column, int row) const {
    return at + (((row * side) + column) * plane_size);
  }
  SW_HD static bool is_land(T bed) { return std::fabs(bed) < no_bed; }
  SW_HD T inverse_manning(i64 place) const {
    return 1 / greater(mannings == nullptr ? uniform_manning : mannings[place], static_cast<T>(1e-6));
  }
  /// In pixels.
  SW_HD T from_centre(int place) const { return static_cast<T>((2 * place) + 1 - side) / 2; }

  /// Calls visit(place, height) for each pixel of land, with its height above `base` less the surface's rise.
  template <class Visit>
  SW_INLINE void for_land(i64 at, T base, const Surface<T>& surface, const Visit& visit) const {
    for (int row = 0; row < side; ++row) {
      const T row_rise = surface.tilts[1] * from_centre(row);
      for (int column = 0; column < side; ++column, at += plane_size) {
        if (const T bed = beds[at]; is_land(bed))
          visit(at, (bed - base) - (row_rise + (surface.tilts[0] * from_centre(column))));
      }
    }
  }

  SW_HD Land land_at(i64 at) const {
    Land land;
    for_land(at, 0, {}, [&](i64 /*place*/, T bed) {
      ++land.pixels;
      land.lowest_bed = lesser<double>(land.lowest_bed, bed);
    });
    return land;
  }

  SW_HD T depth_under(i64 at, T base, T level) const {
    T sum = 0;
    for_land(at, base, {}, [&](i64 /*place*/, T height) { sum += greater<T>(level - height, 0); });
    return sum / static_cast<T>(pixels());
  }

  /// Lowers a surface that lies too high until it holds this depth, by Newton's method. Returns the wet
  /// share.
  SW_HD T settle(i64 at, T base, T depth, Surface<T>& surface) const {
    for (int wet = pixels() + 1;;) {
      int count = 0;
      T sum = 0;
      for_land(at, base, surface, [&](i64 /*place*/, T height) {
        const bool is_under = height <= surface.level;
        count += is_under ? 1 : 0;
        sum += is_under ? height : 0;
      });
      if (count == 0 || count >= wet) return static_cast<T>(lesser(wet, pixels())) / static_cast<T>(pixels());
      wet = count;
      surface.level = ((depth * static_cast<T>(pixels())) + sum) / static_cast<T>(count);
    }
  }
};

/// What a pass that changes a cell after the step must keep right. A subgrid does that by itself.
template <class T>
struct CellKeeper {
  Planes<T> state;
  Flood<Lanes<T>> equation;
  Peaks<T> peaks;
  u32* was_ever_wet;
  i64 wet_pitch;
  const Clock* clock;
  bool has_subgrid;

  CellKeeper(const Subdomain& subdomain, int copy)
      : state(subdomain, subdomain.state_plane(copy)),
        equation{{subdomain.physics<T>()}},
        peaks(peaks_of<T>(subdomain)),
        was_ever_wet(subdomain.was_ever_wet.data()),
        wet_pitch(subdomain.wet_pitch()),
        clock(subdomain.clock.data()),
        has_subgrid(subdomain.settings.has_subgrid()) {}

  /// Water arrives at rest, and leaves with its speed.
  SW_HD void set_depth(i64 column, i64 row, T h) const {
    const T before = state(column, row, depth);
    state(column, row, depth) = h;
    for (int axis = 0; !has_subgrid && h < before && axis < 2; ++axis)
      state(column, row, along + axis) = (state(column, row, along + axis) * (h / before)) + 0;
  }

  /// Returns the bits of its crossing rate.
  SW_HD u64 record(i64 column, i64 row) const {
    if (has_subgrid) return 0;
    const auto water = state.template state<3>(column, row);
    peaks.update((row * state.pitch) + column, typename Lanes<T>::Mask{{true}}, equation.primitive(water),
                 clock->time);
    u32* was_wet = was_ever_wet + (row / wet_block * wet_pitch) + (column / wet_block);
    if (water[depth][0] != 0 && peek(was_wet) == 0) atomic_store(was_wet, 1);
    return bits_as<u64>(static_cast<double>(equation.crossing_rate(water)[0]));
  }
};

}  // namespace shardwork::flow
