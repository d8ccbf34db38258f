// From the cells' depths to their surfaces, the faces' sections, the pixels' records, and the next step's
// length.
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

template <class T>
struct Derivation {
  Planes<T> state;
  Ground<T> ground;
  SubgridPlanes<T> planes;
  const Clock* clock;
  bool is_in_step;

  SW_HD bool is_due() const { return !is_in_step || clock->is_stepping; }
  SW_HD i64 place_of(i64 column, i64 row) const { return (row * ground.pitch) + column; }
};

template <class T>
struct FindFlatLevel : Derivation<T> {
  SW_HD void operator()(i64 column, i64 row) const {
    if (!this->is_due()) return;
    const SubgridPlanes<T>& planes = this->planes;
    const i64 at = this->place_of(column, row);
    const T h = this->state(column, row, depth);
    Surface<T> surface;
    T wet = 1;
    if (h > 0) {
      wet = planes[Work::land][at];
      surface.level = planes[Work::mean][at] + (h / wet);
      if (surface.level < planes[Work::highest][at])
        wet = this->ground.settle(at, planes[Work::base][at], h, surface);
    }
    planes[Work::flat_level][at] = surface.level;
    planes[Work::wet][at] = wet;
  }
};

template <class T>
struct TiltSurface : Derivation<T> {
  /// The gentlest of the slopes to the level surfaces on either side, and of the bed. So still water has
  /// none.
  SW_HD T tilt_along(i64 at, int axis) const {
    // Where the fall across a cell is a small share of the depth, a level surface is as good, and is stable.
    constexpr auto least_share = static_cast<T>(0.05);
    const SubgridPlanes<T>& planes = this->planes;
    const T bed_tilt = planes.along(Work::bed_tilt, axis)[at];
    const i64 uphill = bed_tilt > 0 ? planes.stride(axis) : -planes.stride(axis);
    if (planes[Work::land][at - uphill] == 0) return 0;
    T fall = planes.fall(Work::flat_level, at, at - uphill);
    if (planes[Work::land][at + uphill] > 0)
      fall = lesser(fall, planes.fall(Work::flat_level, at + uphill, at));
    const T size =
        lesser((fall - (least_share * planes[Work::flat_level][at])) / static_cast<T>(this->ground.side),
               std::fabs(bed_tilt));
    return size > 0 ? std::copysign(size, bed_tilt) : 0;
  }

  SW_HD void operator()(i64 column, i64 row) const {
    if (!this->is_due()) return;
    const SubgridPlanes<T>& planes = this->planes;
    const i64 at = this->place_of(column, row);
    const T h = this->state(column, row, depth);
    Surface<T> surface{planes[Work::flat_level][at]};
    if (h > 0) surface = {surface.level, {tilt_along(at, 0), tilt_along(at, 1)}};
    if (surface.tilts[0] != 0 || surface.tilts[1] != 0) {
      surface.level = no_bed;
      planes[Work::wet][at] = this->ground.settle(at, planes[Work::base][at], h, surface);
    }
    planes[Work::level][at] = surface.level;
    for (int axis = 0; axis < 2; ++axis) planes.along(Work::tilt, axis)[at] = surface.tilts[axis];
  }
};

template <class T>
struct FindSections : Derivation<T> {
  SW_HD FaceSection<T> section_along(i64 at, int axis) const {
    const SubgridPlanes<T>& planes = this->planes;
    const i64 before = at - planes.stride(axis);
    const T velocity = this->state(at, 0, along + axis);
    const bool goes_forward = velocity != 0 ? velocity > 0 : planes.driving_fall(before, at) > 0;
    const i64 source = goes_forward ? before : at;
    if (!(this->state(source, 0, depth) > 0)) return {};
    const int last = this->ground.side - 1;
    return section_of(this->ground, planes[Work::base][source], planes.surface_at(source), axis, source,
                      goes_forward ? last : 0, goes_forward ? at : before, goes_forward ? 0 : last);
  }

  SW_HD void operator()(i64 column, i64 row) const {
    if (!this->is_due()) return;
    const i64 at = this->place_of(column, row);
    for (int axis = 0; axis < 2; ++axis) {
      const FaceSection<T> section = section_along(at, axis);
      this->planes.along(Work::area, axis)[at] = section.area;
      this->planes.along(Work::roughness, axis)[at] = section.roughness;
      this->planes.along(Work::head, axis)[at] = section.head;
    }
  }
};

template <class T>
struct RecordCell : Derivation<T> {
  Physics<T> physics;
  Peaks<T> peaks;
  T* max_depth_speed;

  SW_HD void record_pixels(i64 at, T speed) const {
    const Surface<T> surface = this->planes.surface_at(at);
    this->ground.for_land(at, this->planes[Work::base][at], surface, [&](i64 place, T height) {
      const T pixel_depth = surface.level - height;
      if (pixel_depth <= 0) return;
      const T deepest = peaks.max_depth[place];
      if (pixel_depth > deepest) peaks.max_depth[place] = pixel_depth;
      if (pixel_depth <= peaks.arrival_depth) return;
      if (deepest <= peaks.arrival_depth) peaks.arrival_time[place] = static_cast<T>(this->clock->time);
      if (speed > peaks.max_speed[place]) peaks.max_speed[place] = speed;
      if (max_depth_speed != nullptr && pixel_depth * speed > max_depth_speed[place])
        max_depth_speed[place] = pixel_depth * speed;
    });
  }

  SW_HD Tally operator()(i64 column, i64 row) const {
    const SubgridPlanes<T>& planes = this->planes;
    const i64 at = this->place_of(column, row);
    const T h = this->state(column, row, depth);
    T squares[2];
    T fastest[2];
    for (int axis = 0; axis < 2; ++axis) {
      const i64 after = at + planes.stride(axis);
      const T* areas = planes.along(Work::area, axis);
      const T low = this->state(at, 0, along + axis);
      const T high = this->state(after, 0, along + axis);
      const T area = areas[at] + areas[after];
      const T velocity = h > 0 && area > 0 ? ((areas[at] * low) + (areas[after] * high)) / area : 0;
      planes.along(Work::cell_velocity, axis)[at] = velocity;
      squares[axis] = velocity * velocity;
      fastest[axis] =
          std::fabs(low) + std::fabs(high) - lesser(std::fabs(low), std::fabs(high));  // which keeps a NaN
    }
    if (h == 0) return {};
    record_pixels(at, std::sqrt(squares[0] + squares[1]));
    const T carried = (fastest[0] * physics.inverse_dx) + (fastest[1] * physics.inverse_dy);
    const T waves =
        std::sqrt(physics.gravity * h / planes[Work::wet][at]) * (physics.inverse_dx + physics.inverse_dy);
    const T rate = carried + greater(waves, carried * (kinematic_share - 1));
    return {bits_as<u64>(rate < huge<T> ? static_cast<double>(rate) : double{INFINITY}), 0, 0, 0, 0};
  }
};

}  // namespace

void derive_from_state(Communicator& team, const Subdomain& subdomain, int copy, bool is_in_step) {
  Device& device = team.device();
  const Box own = subdomain.local();
  share_planes(team, subdomain, subdomain.state_plane(copy), subdomain.settings.variables());
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const Derivation<T> pass{{subdomain, subdomain.state_plane(copy)},
                             Ground<T>(subdomain),
                             SubgridPlanes<T>(subdomain),
                             subdomain.clock.data(),
                             is_in_step};
    for_cells(device, own.grown(1), FindFlatLevel<T>{pass});
    for_cells(device, own, TiltSurface<T>{pass});
    share_planes(team, subdomain, plane_of(subdomain, Work::level), most_subgrid_halo_planes);
    for_cells(device, own.grown(1), FindSections<T>{pass});
    tally_cells(subdomain, own, is_in_step ? pass.clock : nullptr,
                RecordCell<T>{pass, subdomain.physics<T>(), peaks_of<T>(subdomain),
                              subdomain.field<T>(fields::max_depth_speed)});
  });
}

}  // namespace shardwork::flow
