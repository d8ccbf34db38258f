// A subgrid's step, on a staggered grid as in Stelling and Duinmeijer (2003): first the velocities from the
// levels, and then the depths from those velocities.
#include <numbers>

#include "flow/fluxes/weir.hpp"
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

/// The whole grid along one axis, in local cells.
struct Extent {
  Range cells;  ///< endless between periodic sides
  SideKind kinds[2];
  int last_edge;  ///< the last line of pixels in the last cell
  const double* far_fields[2];
  i64 first;  ///< the global number of local cell 0
  i64 count;

  Extent(const Subdomain& subdomain, int axis)
      : kinds{subdomain.settings.sides[2 * axis].kind, subdomain.settings.sides[(2 * axis) + 1].kind},
        last_edge(static_cast<int>((subdomain.settings.pixels[axis] - 1) % subdomain.settings.coarsen)),
        far_fields{subdomain.far_field_of(2 * axis), subdomain.far_field_of((2 * axis) + 1)},
        first(axis == 0 ? subdomain.box.columns.begin : subdomain.box.rows.begin),
        count(subdomain.settings.cells[axis]) {
    cells = kinds[0] == SideKind::periodic ? Range{INT32_MIN, INT32_MAX} : Range{-first, count - first};
  }
};

template <class T>
struct Pass {
  Planes<T> from;
  SubgridPlanes<T> planes;
  Extent x;
  Extent y;
  const Clock* clock;

  SW_HD T ratio(int axis) const { return static_cast<T>(axis == 0 ? clock->x_ratio : clock->y_ratio); }
};

template <class T>
struct Accelerate : Pass<T> {
  using Pass<T>::from;
  using Pass<T>::planes;
  using Pass<T>::ratio;
  Ground<T> ground;
  Box own;
  T gravity;
  const T* weirs;

  SW_HD T velocity(int axis, i64 at) const { return from(at, 0, along + axis); }
  SW_HD T area(int axis, i64 at) const { return planes.along(Work::area, axis)[at]; }
  SW_HD T discharge(int axis, i64 at) const { return area(axis, at) * velocity(axis, at); }

  /// How much faster a neighbouring face is. Friction makes deep water faster than shallow, and to carry that
  /// difference across would brake a river that slants over the grid. So what it explains is left out.
  SW_HD T excess_velocity(int axis, i64 at, i64 neighbor) const {
    constexpr auto smoothest = static_cast<T>(0.005);
    const T* roughness = planes.along(Work::roughness, axis);
    const T scale = greater(roughness[neighbor], smoothest) / greater(roughness[at], smoothest);
    const T difference = velocity(axis, neighbor) - velocity(axis, at);
    const T unexplained = (velocity(axis, neighbor) * scale) - velocity(axis, at);
    return greater(lesser<T>(difference, 0), lesser(unexplained, greater<T>(difference, 0)));
  }

  /// What the water that flows in round a face does to its velocity. A dry bank takes no momentum.
  SW_HD T advected(int axis, i64 at) const {
    const i64 step = planes.stride(axis);
    const i64 aside = planes.stride(1 - axis);
    T arrived[2] = {};
    T brought[2] = {};
    for (int side = 0; side < 2; ++side) {
      const auto add = [&](i64 neighbor, T discharges, T dt_over_dx) {
        const T inflow = (side == 0 ? T{0.5} : T{-0.5}) * discharges * dt_over_dx;
        if (!(inflow > 0 && area(axis, neighbor) > 0)) return;
        arrived[side] += inflow;
        brought[side] += inflow * excess_velocity(axis, at, neighbor);
      };
      const i64 in_line = side == 0 ? at - step : at + step;
      const i64 between = at + (side * aside);
      add(in_line, discharge(axis, in_line) + discharge(axis, at), ratio(axis));
      add(side == 0 ? at - aside : at + aside,
          discharge(1 - axis, between) + discharge(1 - axis, between - step), ratio(1 - axis));
    }
    const T held = (from(at, 0, depth) + from(at - step, 0, depth)) / 2;
    return (brought[0] + brought[1]) / greater(greater(held, arrived[0] + arrived[1]), least_divisor<T>);
  }

  /// Velocity times roughness is the same at every depth of a uniform flow, so it can be taken from other
  /// faces.
  SW_HD T crosswise_flow(int axis, i64 at) const {
    T sums[2] = {};
    T areas[2] = {};
    for (int side = 0; side < 2; ++side) {
      for (const i64 cell : {at, at - planes.stride(axis)}) {
        const i64 face = cell + (side * planes.stride(1 - axis));
        sums[side] += discharge(1 - axis, face) * planes.along(Work::roughness, 1 - axis)[face];
        areas[side] += area(1 - axis, face);
      }
    }
    return std::fabs(sums[0] + sums[1]) / greater(areas[0] + areas[1], least_divisor<T>);
  }

  /// Solves s (1 + drag sqrt(s^2 + crosswise^2)) = free, by Newton's steps from above.
  SW_HD static T after_friction(T free, T drag, T crosswise) {
    T speed = lesser(free / (T{0.5} + std::sqrt(T{0.25} + (drag * free))), free / (1 + (drag * crosswise)));
    for (int round = 0; round < 2 && crosswise > 0; ++round) {
      const T whole = scalar::root((speed * speed) + (crosswise * crosswise));
      speed -= ((speed * (1 + (drag * whole))) - free) / (1 + (drag * (whole + (speed * speed / whole))));
    }
    return speed;
  }

  /// No more can cross a face than the critical flow of the energy that comes to it, and no faster than if
  /// all of that were speed.
  SW_HD T speed_limit(T head, T approach, T fall) const {
    const T energy = head + fall + (approach > 0 ? approach * approach / (2 * gravity) : 0);
    return std::sqrt(gravity * energy) *
           lesser(static_cast<T>(critical_share) * energy / head, std::numbers::sqrt2_v<T>);
  }

  SW_HD T limited(int axis, i64 at, T wanted) const {
    const i64 step = planes.stride(axis);
    const i64 source = wanted > 0 ? at - step : at;
    const i64 upstream = wanted > 0 ? at - step : at + step;
    const T approach = area(axis, upstream) > 0 ? std::copysign(T{1}, wanted) * velocity(axis, upstream) : 0;
    const T fall_before =
        approach > 0 ? planes.fall(Work::level, wanted > 0 ? source - step : source + step, source) : 0;
    const T fall =
        greater(std::fabs(planes.along(Work::tilt, axis)[source]) * static_cast<T>(ground.side), fall_before);
    return std::copysign(
        lesser(std::fabs(wanted), speed_limit(planes.along(Work::head, axis)[at], approach, fall)), wanted);
  }

  SW_HD T over_weir(int axis, i64 at, T crest, T coefficient) const {
    using R = Lanes<T>;
    const i64 step = planes.stride(axis);
    const T right = planes[Work::flat_level][at] - crest;
    const T left = right + planes.fall(Work::flat_level, at - step, at);
    const WeirSides<R> sides{left, right, (discharge(axis, at - step) + discharge(axis, at + step)) / 2};
    return weir_discharge<R>(sides, coefficient, gravity, ratio(axis))[0] / area(axis, at);
  }

  SW_HD T inner_velocity(int axis, i64 at) const {
    const i64 before = at - planes.stride(axis);
    const i64 weir = at + (2 * planes.plane_size * axis);
    if (weirs != nullptr && weirs[weir + planes.plane_size] > 0)
      return limited(axis, at, over_weir(axis, at, weirs[weir], weirs[weir + planes.plane_size]));
    // A cell that a channel only grazes fills too fast for the step. More inertia there changes no steady
    // flow.
    const T stiffness = gravity * area(axis, at) * ratio(axis) * ratio(axis) *
                        ((1 / planes[Work::wet][before]) + (1 / planes[Work::wet][at]));
    const T slowing = 1 / greater<T>(stiffness, 1);
    const T free =
        velocity(axis, at) +
        (slowing * (advected(axis, at) + (gravity * ratio(axis) * planes.driving_fall(before, at))));
    const T roughness = planes.along(Work::roughness, axis)[at];
    const T drag = slowing * gravity * static_cast<T>(this->clock->dt) * roughness * roughness;
    return limited(
        axis, at,
        std::copysign(after_friction(std::fabs(free), drag, crosswise_flow(axis, at) / roughness), free));
  }

  /// A side keeps no velocity. It has that of the water that it is compared with, and a wave's for the
  /// difference in level. `position` is the cell's along the side, in the whole grid.
  SW_HD T outward_discharge(int axis, const Extent& extent, int side, i64 at, i64 position) const {
    if (extent.kinds[side] == SideKind::wall || planes[Work::land][at] == 0) return 0;
    const T outward = side == 0 ? -1 : 1;
    const T base = planes[Work::base][at];
    const i64 inner_face = side == 0 ? at + planes.stride(axis) : at;
    const T approach = area(axis, inner_face) > 0 ? outward * velocity(axis, inner_face) : 0;
    T outside = 0;
    T reference = approach;
    if (extent.kinds[side] == SideKind::level)
      outside = static_cast<T>(this->clock->levels[(2 * axis) + side] - base);
    if (const double* far = extent.far_fields[side]; far != nullptr && far[3 * position] > 0) {
      outside = static_cast<T>(far[3 * position]);
      reference = outward * static_cast<T>(far[(3 * position) + along + axis] / far[3 * position]);
    }
    const int edge = side == 0 ? 0 : extent.last_edge;
    const Surface<T> surface = planes.surface_at(at);
    const FaceSection<T> leaving = section_of(ground, base, surface, axis, at, edge, at, edge);
    const FaceSection<T> entering = section_of<T>(ground, base, {outside}, axis, at, edge, at, edge);
    const T most_leaving = leaving.area > 0 ? leaving.area * speed_limit(leaving.head, approach, 0) : 0;
    if (entering.area == 0) return most_leaving;

    const T widest = greater(leaving.area, entering.area);
    const T response = lesser(std::sqrt(gravity / greater(leaving.head, entering.head)),
                              planes[Work::wet][at] / (2 * widest * ratio(axis)));
    const T wanted = reference + (response * (surface.level - outside));
    if (wanted > 0) return lesser(leaving.area * wanted, most_leaving);
    return entering.area * greater(wanted, -std::sqrt(gravity * entering.head));
  }

  SW_HD void cross(int axis, const Extent& extent, i64 place, const Extent& other, i64 other_place, i64 at,
                   bool is_own) const {
    T new_velocity = 0;
    T new_discharge = 0;
    if (place == extent.cells.begin || place == extent.cells.end) {
      if (!other.cells.contains(other_place)) return;
      const i64 position = (other.first + other_place + other.count) % other.count;
      new_discharge = place == extent.cells.end
                          ? outward_discharge(axis, extent, 1, at - planes.stride(axis), position)
                          : -outward_discharge(axis, extent, 0, at, position);
    } else if (!is_own) {
      return;
    } else if (area(axis, at) > 0) {
      new_velocity = inner_velocity(axis, at);
      new_discharge = area(axis, at) * new_velocity;
    }
    planes.along(Work::new_velocity, axis)[at] = new_velocity;
    planes.along(Work::transfer, axis)[at] = new_discharge * ratio(axis);
  }

  /// It runs on the cells round the shard's own too, for the sides of the domain alone.
  SW_HD void operator()(i64 column, i64 row) const {
    if (!this->clock->is_stepping) return;
    const i64 at = (row * planes.pitch) + column;
    cross(0, this->x, column, this->y, row, at, own.contains(column, row));
    cross(1, this->y, row, this->x, column, at, own.contains(column, row));
  }
};

template <class T>
struct MoveWater : Pass<T> {
  using Pass<T>::from;
  using Pass<T>::planes;
  Planes<T> to;
  const WaterSource* rain;
  FacePlanes<T> faces;

  /// The share of what would leave a cell that it has to give.
  SW_HD T affordable(i64 at) const {
    T leaving[2];
    for (int axis = 0; axis < 2; ++axis) {
      const T* transfers = planes.along(Work::transfer, axis);
      leaving[axis] = greater<T>(-transfers[at], 0) + greater<T>(transfers[at + planes.stride(axis)], 0);
    }
    const T wanted = leaving[0] + leaving[1];
    return wanted > from(at, 0, depth) ? from(at, 0, depth) / wanted : 1;
  }

  /// Returns the depth that the cell gains along this axis.
  SW_HD T move_along(int axis, Range cells, i64 place, i64 at, T own_share, bool is_watched,
                     Tally& tally) const {
    const i64 step = planes.stride(axis);
    T crossed[2];
    for (int side = 0; side < 2; ++side) {
      const T wanted = planes.along(Work::transfer, axis)[at + (side * step)];
      const bool enters = side == 0 ? wanted > 0 : wanted < 0;
      const bool is_side = !cells.contains(place + (2 * side) - 1);
      const T share = !enters ? own_share : is_side ? 1 : affordable(side == 0 ? at - step : at + step);
      crossed[side] = wanted * share;
      if (side == 0) to(at, 0, along + axis) = (planes.along(Work::new_velocity, axis)[at] * share) + 0;
      if (is_watched) faces.crossed[at + (((2 * axis) + side) * planes.plane_size)] = crossed[side];
      const i64 units = is_side ? tally_units(std::fabs(crossed[side])) : 0;
      tally.entered += enters ? units : 0;
      tally.left += enters ? 0 : units;
    }
    return crossed[0] - crossed[1];
  }

  SW_HD Tally operator()(i64 column, i64 row) const {
    const i64 at = (row * planes.pitch) + column;
    const T own_share = affordable(at);
    const bool is_watched = faces.crossed != nullptr && faces.watched.contains(column, row);
    Tally tally{};
    const T along_x = move_along(0, this->x.cells, column, at, own_share, is_watched, tally);
    const T along_y = move_along(1, this->y.cells, row, at, own_share, is_watched, tally);
    const T moved = from(at, 0, depth) + (along_x + along_y);
    const T h = (moved < 0 ? 0 : moved) + (static_cast<T>(rain->step_depth) * planes[Work::land][at]);
    const bool swallows = planes[Work::is_outlet][at] != 0;
    if (swallows) tally.left += tally_units(h);
    to(at, 0, depth) = swallows ? 0 : h;
    return tally;
  }
};

}  // namespace

void step_subgrid(Communicator& team, const Subdomain& subdomain, int from) {
  const Box own = subdomain.local();
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const Pass<T> pass{{subdomain, subdomain.state_plane(from)},
                       SubgridPlanes<T>(subdomain),
                       {subdomain, 0},
                       {subdomain, 1},
                       subdomain.clock.data()};
    const FacePlanes<T> faces = subdomain.face_planes<T>();
    for_cells(team.device(), own.grown(1),
              Accelerate<T>{pass, Ground<T>(subdomain), own, subdomain.physics<T>().gravity, faces.weirs});
    share_planes(team, subdomain, plane_of(subdomain, Work::transfer), 2);
    tally_cells(
        subdomain, own, pass.clock,
        MoveWater<T>{
            pass, {subdomain, subdomain.state_plane(1 - from)}, subdomain.forcing.sources.data(), faces});
  });
}

}  // namespace shardwork::flow
