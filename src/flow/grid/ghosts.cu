// The cells round a subdomain that lie beyond the sides of the domain.
#include "flow/equations/flood.hpp"
#include "flow/grid/cells.hpp"
#include "flow/grid/rims.hpp"
#include "flow/stepping/tick.hpp"

namespace shardwork::flow {
namespace {

/// Where a ghost takes its value from, along one axis.
struct GhostSource {
  i64 cell;
  bool is_mirrored;
  int side;  ///< 0 or 1 if it lies beyond that side, which is no wall and not periodic; else -1
};

struct Axis {
  i64 size;
  SideKind kinds[2];
  bool has_neighbor[2];

  SW_HD GhostSource source_of(i64 cell) const {
    GhostSource source{cell, false, -1};
    while (source.cell < 0 || source.cell >= size) {
      const int side = source.cell < 0 ? 0 : 1;
      if (side == 0 ? has_neighbor[0] : has_neighbor[1]) break;
      const SideKind kind = side == 0 ? kinds[0] : kinds[1];
      if (kind == SideKind::periodic) {
        source.cell += side == 0 ? size : -size;
      } else if (kind == SideKind::wall) {
        source = {(side == 0 ? -1 : (2 * size) - 1) - source.cell, !source.is_mirrored, -1};
      } else {
        source = {side == 0 ? 0 : size - 1, source.is_mirrored, side};
      }
    }
    return source;
  }
};

/// The ghosts of a subdomain. None is the source of another, so one pass fills them.
struct Ghosts {
  BoxList list;
  Axis axes[2];

  explicit Ghosts(const Subdomain& subdomain) {
    const auto has_neighbor = [&](int right, int up) { return subdomain.neighbor(right, up) >= 0; };
    const auto& sides = subdomain.settings.sides;
    axes[0] = {subdomain.box.columns.size(),
               {sides[0].kind, sides[1].kind},
               {has_neighbor(-1, 0), has_neighbor(1, 0)}};
    axes[1] = {
        subdomain.box.rows.size(), {sides[2].kind, sides[3].kind}, {has_neighbor(0, -1), has_neighbor(0, 1)}};
    for_directions([&](int right, int up) {
      if (!has_neighbor(right, up)) list.add(rim_of(subdomain, right, up, true));
    });
  }

  i64 size() const { return list.starts[list.count]; }
};

template <class T>
struct FillState {
  using R = Lanes<T>;
  Ghosts ghosts;
  Planes<T> state;
  int variables;
  T fixed[4][most_variables];
  Physics<T> physics;
  const T* bed;
  const Clock* clock;
  const double* far_fields[4];  // null for a side that has none
  i64 first_cells[2];
  i64 all_cells[2];

  // The wave that leaves keeps its Riemann invariant, and water enters no faster than critically.
  SW_HD void impose_level(T (&cell)[most_variables], int axis, int side, T elevation) const {
    const ShallowWater<R> equation{physics};
    const auto inside = equation.primitive({{cell[depth], cell[along + axis], cell[across - axis]}});
    const T above_bed = static_cast<T>(clock->levels[(2 * axis) + side] - elevation);
    const T h = any(is_nodata(R(elevation))) ? 0 : greater(above_bed, T{0});
    const T sound = equation.wave_speed(h)[0];
    const T inward = side == 0 ? 1 : -1;
    const T speed =
        lesser((inward * inside[along][0]) + (2 * (sound - equation.sound_speed(inside)[0])), sound);
    cell[depth] = h;
    cell[along + axis] = h * inward * speed;
    cell[across - axis] = h * inside[across][0];
  }

  SW_HD void operator()(i64 index) const {
    const BoxList::Place place = ghosts.list.place_of(index);
    const GhostSource sources[2] = {ghosts.axes[0].source_of(place.column),
                                    ghosts.axes[1].source_of(place.row)};
    T cell[most_variables] = {};
    for (int variable = 0; variable < most_variables; ++variable) {
      if (variable < variables) cell[variable] = state(sources[0].cell, sources[1].cell, variable);
    }
    for (int axis = 0; axis < 2; ++axis) {
      for (int side = 0; side < 2; ++side) {
        if (sources[axis].side != side) continue;
        if (ghosts.axes[axis].kinds[side] == SideKind::level) {
          impose_level(cell, axis, side, bed[(sources[1].cell * state.pitch) + sources[0].cell]);
        } else if (const double* far = far_fields[(2 * axis) + side]) {
          const i64 position =
              (first_cells[1 - axis] + sources[1 - axis].cell + all_cells[1 - axis]) % all_cells[1 - axis];
          for (int variable = 0; variable < 3; ++variable)
            cell[variable] = static_cast<T>(far[(3 * position) + variable]);
        } else if (ghosts.axes[axis].kinds[side] != SideKind::outflow) {
          for (int variable = 0; variable < most_variables; ++variable)
            cell[variable] = fixed[(2 * axis) + side][variable];
        }
      }
    }
    for (int axis = 0; axis < 2; ++axis)
      cell[along + axis] = sources[axis].is_mirrored ? -cell[along + axis] : cell[along + axis];
    for (int variable = 0; variable < most_variables; ++variable) {
      if (variable < variables) state(place.column, place.row, variable) = cell[variable];
    }
  }
};

template <class T>
FillState<T> state_filler(const Subdomain& subdomain, int copy) {
  const Settings& settings = subdomain.settings;
  FillState<T> rule{Ghosts(subdomain),
                    {subdomain, subdomain.state_plane(copy)},
                    settings.variables(),
                    {},
                    subdomain.physics<T>(),
                    subdomain.field<T>(fields::bed),
                    subdomain.clock.data(),
                    {},
                    {subdomain.box.columns.begin, subdomain.box.rows.begin},
                    {settings.cells[0], settings.cells[1]}};
  for (int side = 0; side < 4; ++side) {
    rule.far_fields[side] = subdomain.far_field_of(side);
    if (settings.sides[side].kind != SideKind::fixed) continue;
    for (int variable = 0; variable < most_variables; ++variable)
      rule.fixed[side][variable] = static_cast<T>(subdomain.forcing.fixed_states[side][variable]);
  }
  return rule;
}

template <class T>
struct TickAndFill {
  static constexpr i64 first_ghost = 32;  // so that the clock has a warp to itself
  Tick tick;
  FillState<T> fill;

  SW_HD void operator()(i64 index) const {
    if (index == 0) tick(0);
    if (index >= first_ghost) fill(index - first_ghost);
  }
};

// Beyond an open side lies an outlet.
template <class T>
struct FillTerrain {
  Ghosts ghosts;
  Planes<T> plane;
  bool is_bed;

  SW_HD void operator()(i64 index) const {
    const BoxList::Place place = ghosts.list.place_of(index);
    const GhostSource x = ghosts.axes[0].source_of(place.column);
    const GhostSource y = ghosts.axes[1].source_of(place.row);
    const bool is_open = (x.side >= 0 && ghosts.axes[0].kinds[x.side] == SideKind::open) ||
                         (y.side >= 0 && ghosts.axes[1].kinds[y.side] == SideKind::open);
    plane(place.column, place.row) = is_bed && is_open ? -no_bed : plane(x.cell, y.cell);
  }
};

template <class T>
struct WrapRound {
  Ghosts ghosts;
  Planes<T> planes;
  int count;

  SW_HD void operator()(i64 index) const {
    const BoxList::Place place = ghosts.list.place_of(index);
    const auto is_past_end = [&](const Axis& axis, i64 cell) {
      const int side = cell < 0 ? 0 : 1;
      return !Range{0, axis.size}.contains(cell) && !axis.has_neighbor[side] &&
             axis.kinds[side] != SideKind::periodic;
    };
    // Beyond an end of one axis the cells of the other still wrap, since a side's faces are kept there.
    const i64 column = is_past_end(ghosts.axes[0], place.column)
                           ? place.column
                           : ghosts.axes[0].source_of(place.column).cell;
    const i64 row =
        is_past_end(ghosts.axes[1], place.row) ? place.row : ghosts.axes[1].source_of(place.row).cell;
    if (column == place.column && row == place.row) return;
    for (int plane = 0; plane < count; ++plane)
      planes(place.column, place.row, plane) = planes(column, row, plane);
  }
};

}  // namespace

void share_planes(Communicator& team, const Subdomain& subdomain, int first_plane, int planes) {
  const Settings& settings = subdomain.settings;
  for (const Range some : pieces_of({first_plane, first_plane + planes}, most_subgrid_halo_planes))
    exchange_halos(team, subdomain, static_cast<int>(some.begin), static_cast<int>(some.size()));
  if (std::ranges::count(settings.sides, SideKind::periodic, &Side::kind) == 0) return;
  settings.with_precision([&]<class T>(T /*type*/) {
    const WrapRound<T> rule{Ghosts(subdomain), {subdomain, first_plane}, planes};
    for_each(subdomain.device(), rule.ghosts.size(), rule);
  });
}

void fill_state_ghosts(const Subdomain& subdomain, int copy) {
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const FillState<T> rule = state_filler<T>(subdomain, copy);
    for_each(subdomain.device(), rule.ghosts.size(), rule);
  });
}

// One launch for both is a fifth of a small grid's step. The ghosts of a level side must wait for the clock.
void tick_and_fill_ghosts(const Subdomain& subdomain, double until, i64 last_step, int copy) {
  if (std::ranges::count(subdomain.settings.sides, SideKind::level, &Side::kind) > 0) {
    tick(subdomain, until, last_step);
    return fill_state_ghosts(subdomain, copy);
  }
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const TickAndFill<T> rule{next_tick(subdomain, until, last_step), state_filler<T>(subdomain, copy)};
    for_each(subdomain.device(), rule.first_ghost + rule.fill.ghosts.size(), rule);
  });
}

void fill_terrain_ghosts(const Subdomain& subdomain, const Field& field) {
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const FillTerrain<T> rule{Ghosts(subdomain), {subdomain, field}, field == fields::bed};
    for_each(subdomain.device(), rule.ghosts.size(), rule);
  });
}

}  // namespace shardwork::flow
