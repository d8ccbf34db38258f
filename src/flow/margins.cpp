// The cells round a subdomain: halos from its neighbours, and ghosts from the sides of the domain.
#include "flow/cells.hpp"
#include "flow/numerics/flood_stepper.hpp"
#include "team/all_reduce.hpp"

namespace shardwork::flow {
namespace {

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
Range rim_of(i64 size, int towards, int reach, bool outside) {
  if (towards == 0) return {0, size};
  const i64 begin = towards < 0 ? (outside ? -reach : 0) : (outside ? size : size - reach);
  return {begin, begin + reach};
}

Box rim_of(const Subdomain& subdomain, int right, int up, bool outside) {
  const int reach = subdomain.settings.reach();
  return {rim_of(subdomain.box.columns.size(), right, reach, outside),
          rim_of(subdomain.box.rows.size(), up, reach, outside)};
}

template <class Visit>
void for_directions(const Visit& visit) {
  for (int direction = 0; direction < 9; ++direction) {
    if (direction != 4) visit((direction % 3) - 1, (direction / 3) - 1);
  }
}

template <class T, bool Packs>
struct MoveHalo {
  BoxList list;
  Planes<T> planes;
  int count;
  T* packed;

  SW_HD void operator()(i64 index) const {
    const BoxList::Place place = list.place_of(index);
    for (int plane = 0; plane < count; ++plane) {
      T& cell = planes(place.column, place.row, plane);
      T& copy = packed[(index * count) + plane];
      (Packs ? copy : cell) = Packs ? cell : copy;
    }
  }
};

/// Where a ghost takes its value from, along one axis.
struct Source {
  i64 cell;
  bool is_mirrored;
  int side;  ///< 0 or 1 if it lies beyond that side, which is no wall and not periodic; else -1
};

struct Axis {
  i64 size;
  SideKind kinds[2];
  bool has_neighbor[2];

  SW_HD Source source_of(i64 cell) const {
    Source source{cell, false, -1};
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
};

template <class T>
struct FillState {
  using R = Lanes<T>;
  Ghosts ghosts;
  Planes<T> state;
  int variables;
  T fixed[4][4];
  Physics<T> physics;
  const T* bed;
  const Clock* clock;
  const double* far_fields[4];  // null unless it is a flood's outflow side
  i64 first_cells[2];
  i64 all_cells[2];

  // The wave that leaves keeps its Riemann invariant, and water enters no faster than critically.
  SW_HD void impose_level(T (&cell)[4], int axis, int side, T elevation) const {
    const ShallowWater<R> equation{physics};
    const auto inside = equation.primitive({{cell[0], cell[1 + axis], cell[2 - axis]}});
    const T depth = FloodSweep<R>::is_nodata(elevation).lanes[0]
                        ? 0
                        : greater(static_cast<T>(clock->levels[(2 * axis) + side] - elevation), T{0});
    const T sound = equation.sound_speed({{depth, 0, 0}})[0];
    const T inward = side == 0 ? 1 : -1;
    const T speed = lesser((inward * inside[1][0]) + (2 * (sound - equation.sound_speed(inside)[0])), sound);
    cell[0] = depth;
    cell[1 + axis] = depth * inward * speed;
    cell[2 - axis] = depth * inside[2][0];
  }

  SW_HD void operator()(i64 index) const {
    const BoxList::Place place = ghosts.list.place_of(index);
    const Source sources[2] = {ghosts.axes[0].source_of(place.column), ghosts.axes[1].source_of(place.row)};
    T cell[4] = {};
    for (int variable = 0; variable < 4; ++variable) {
      if (variable < variables) cell[variable] = state(sources[0].cell, sources[1].cell, variable);
    }
    for (int axis = 0; axis < 2; ++axis) {
      for (int side = 0; side < 2; ++side) {
        if (sources[axis].side != side) continue;
        if (ghosts.axes[axis].kinds[side] == SideKind::level) {
          impose_level(cell, axis, side, bed[(sources[1].cell * state.pitch) + sources[0].cell]);
        } else if (const double* far = far_fields[(2 * axis) + side]) {
          const i64 along =
              (first_cells[1 - axis] + sources[1 - axis].cell + all_cells[1 - axis]) % all_cells[1 - axis];
          for (int variable = 0; variable < 3; ++variable)
            cell[variable] = static_cast<T>(far[(3 * along) + variable]);
        } else if (ghosts.axes[axis].kinds[side] != SideKind::outflow) {
          for (int variable = 0; variable < 4; ++variable)
            cell[variable] = fixed[(2 * axis) + side][variable];
        }
      }
    }
    for (int axis = 0; axis < 2; ++axis)
      cell[1 + axis] = sources[axis].is_mirrored ? -cell[1 + axis] : cell[1 + axis];
    for (int variable = 0; variable < 4; ++variable) {
      if (variable < variables) state(place.column, place.row, variable) = cell[variable];
    }
  }
};

template <class T>
struct CopyToFarField {
  Planes<T> state;
  int along_axis;
  i64 first;
  double* far;

  SW_HD void operator()(i64 column, i64 row) const {
    for (int variable = 0; variable < 3; ++variable)
      far[(3 * (first + (along_axis == 0 ? column : row))) + variable] = state(column, row, variable) + 0.0;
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
    const Source x = ghosts.axes[0].source_of(place.column);
    const Source y = ghosts.axes[1].source_of(place.row);
    const bool is_open = (x.side >= 0 && ghosts.axes[0].kinds[x.side] == SideKind::open) ||
                         (y.side >= 0 && ghosts.axes[1].kinds[y.side] == SideKind::open);
    plane(place.column, place.row) = is_bed && is_open ? -no_bed : plane(x.cell, y.cell);
  }
};

}  // namespace

void exchange_halos(Communicator& team, const Subdomain& subdomain, int first_plane, int planes) {
  if (team.size() == 1) return;
  const i64 cell_bytes = planes * subdomain.item_bytes();
  BoxList leaving;
  BoxList arriving;
  std::vector<Send> sends;
  std::vector<Receive> receives;
  // What is sent one way arrives from the other, so messages match even if one shard lies on both sides.
  for_directions([&](int right, int up) {
    if (const int to = subdomain.neighbor(right, up); to >= 0) {
      const Box rim = rim_of(subdomain, right, up, false);
      sends.push_back({to, subdomain.outgoing.data() + (leaving.starts[leaving.count] * cell_bytes),
                       rim.size() * cell_bytes});
      leaving.add(rim);
    }
    if (const int from = subdomain.neighbor(-right, -up); from >= 0) {
      const Box halo = rim_of(subdomain, -right, -up, true);
      receives.push_back({from, subdomain.incoming.data() + (arriving.starts[arriving.count] * cell_bytes),
                          halo.size() * cell_bytes});
      arriving.add(halo);
    }
  });
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const Planes<T> cells(subdomain, first_plane);
    for_each(team.device(), leaving.starts[leaving.count],
             MoveHalo<T, true>{leaving, cells, planes, reinterpret_cast<T*>(subdomain.outgoing.data())});
    team.exchange(sends, receives);
    for_each(team.device(), arriving.starts[arriving.count],
             MoveHalo<T, false>{arriving, cells, planes, reinterpret_cast<T*>(subdomain.incoming.data())});
  });
}

double keep_far_field(Communicator& team, Subdomain& subdomain, const History* history) {
  const Settings& settings = subdomain.settings;
  const i64 values = 3 * settings.far_cells_before(4);
  if (history != nullptr && std::ssize(history->far_field) != values)
    throw InputError("its header is damaged");
  if (values == 0) return 0;
  subdomain.far_field = history != nullptr ? Buffer<double>::copy_of(team.device(), history->far_field)
                                           : Buffer<double>::zeroed(team.device(), values);
  for (int side = 0; side < 4 && history == nullptr; ++side) {
    if (settings.sides[side].kind != SideKind::outflow) continue;
    const i64 first =
        settings.far_cells_before(side) + (side < 2 ? subdomain.box.rows.begin : subdomain.box.columns.begin);
    settings.with_precision([&]<class T>(T /*type*/) {
      for_cells(team.device(), subdomain.to_local(overlap(edge_of(settings.cells, side), subdomain.box)),
                CopyToFarField<T>{
                    {subdomain, subdomain.plane_of(0)}, side < 2 ? 1 : 0, first, subdomain.far_field.data()});
    });
  }
  if (history == nullptr) all_reduce(team, subdomain.far_field.data(), values, Plus{});
  const std::vector<double> far = subdomain.far_field.to_vector();
  const ShallowWater<Lanes<double>> equation{settings.physics<double>()};
  double rate = 0;
  for (i64 at = 0; at < values; at += 3)
    rate = greater(rate, flood_crossing_rate(equation, {{far[at], far[at + 1], far[at + 2]}})[0]);
  return rate;
}

void fill_state_ghosts(const Subdomain& subdomain, int copy) {
  const Settings& settings = subdomain.settings;
  settings.with_precision([&]<class T>(T /*type*/) {
    FillState<T> rule{Ghosts(subdomain),
                      {subdomain, subdomain.state_plane(copy)},
                      settings.variables(),
                      {},
                      settings.physics<T>(),
                      settings.is_flood ? subdomain.field<T>(bed_field) : nullptr,
                      subdomain.clock.data(),
                      {},
                      {subdomain.box.columns.begin, subdomain.box.rows.begin},
                      {settings.cells[0], settings.cells[1]}};
    for (int side = 0; side < 4; ++side) {
      if (settings.far_cells_before(side + 1) > settings.far_cells_before(side))
        rule.far_fields[side] = subdomain.far_field.data() + (3 * settings.far_cells_before(side));
      if (settings.sides[side].kind != SideKind::fixed) continue;
      for (int variable = 0; variable < 4; ++variable)
        rule.fixed[side][variable] = static_cast<T>(settings.sides[side].state[variable]);
    }
    for_each(subdomain.device(), rule.ghosts.list.starts[rule.ghosts.list.count], rule);
  });
}

void fill_terrain_ghosts(const Subdomain& subdomain, int field) {
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const FillTerrain<T> rule{Ghosts(subdomain), {subdomain, subdomain.plane_of(field)}, field == bed_field};
    for_each(subdomain.device(), rule.ghosts.list.starts[rule.ghosts.list.count], rule);
  });
}

}  // namespace shardwork::flow
