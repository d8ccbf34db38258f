// After a step: measure the shared ports, find each meter's flow, and change the cells.
#include "flow/structures/laws.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::flow {
namespace {

constexpr double sum_units = 0x1p24;

struct Tables {
  Port* ports;
  PortSums* sums;
  const PortCell* port_cells;
  const LinkedCell* cells;
  double* earlier_peaks;
  const LevelSide* held_levels;
  u8* running_pumps;
  const Meter* meters;
  i64* metered;
  const WaterSource* sources;
  const Clock* clock;
  Tally* tally;
  double cell_area;

  explicit Tables(const Subdomain& subdomain)
      : ports(subdomain.forcing.structures.ports.data()),
        sums(subdomain.forcing.structures.sums.data()),
        port_cells(subdomain.forcing.structures.port_cells.data()),
        cells(subdomain.forcing.structures.cells.data()),
        earlier_peaks(subdomain.forcing.structures.earlier_peaks.data()),
        held_levels(subdomain.forcing.structures.held_levels.data()),
        running_pumps(subdomain.forcing.structures.running_pumps.data()),
        meters(subdomain.forcing.structures.meters.data()),
        metered(subdomain.forcing.structures.metered.data()),
        sources(subdomain.forcing.sources.data()),
        clock(subdomain.clock.data()),
        tally(subdomain.tally.data()),
        cell_area(subdomain.settings.cell_area()) {}
};

// The step records the water that is about to be taken out, so the cells' peaks are put back afterwards.
template <class T, bool Saves>
SW_HD void move_peaks(const Peaks<T>& peaks, i64 at, double* earlier) {
  T* const planes[] = {peaks.max_depth, peaks.max_speed, peaks.arrival_time};
  for (T* plane : planes) {
    if constexpr (Saves) {
      *earlier++ = plane[at];
    } else if (const double value = *earlier++; !(value == plane[at])) {
      plane[at] = value == value ? static_cast<T>(value) : T{NAN};
    }
  }
}

template <class T>
struct SavePeaks {
  Tables tables;
  Peaks<T> peaks;
  i64 pitch;

  SW_HD void operator()(i64 index) const {
    const LinkedCell& cell = tables.cells[index];
    move_peaks<T, true>(peaks, (cell.row * pitch) + cell.column, tables.earlier_peaks + (3 * index));
  }
};

template <class T>
struct MeasureCell {
  Tables tables;
  Planes<T> state;
  Ground<T> ground;

  SW_HD void operator()(i64 index) const {
    const LinkedCell& cell = tables.cells[index];
    const T h = state(cell.column, cell.row, depth);
    if (!tables.clock->is_stepping || !(h > 0 && h < T{1e5})) return;
    Surface<T> surface{no_bed};
    const double wet =
        ground.settle((cell.row * ground.pitch) + cell.column, static_cast<T>(cell.lowest_bed), h, surface);
    // Rounded down, so that a port never seems to hold more than it does.
    const auto depth_units = static_cast<i64>(h * sum_units);
    for (i64 entry = cell.ports.begin; entry < cell.ports.end && depth_units > 0; ++entry) {
      const i32 port = tables.port_cells[entry].port;
      if (tables.ports[port].kind != PortKind::shared) continue;
      const double level = surface.level + (cell.lowest_bed - tables.ports[port].lowest_bed);
      atomic_add(&tables.sums[port].depth, depth_units);
      atomic_add(&tables.sums[port].wet_share, static_cast<i64>(wet * sum_units));
      atomic_add(&tables.sums[port].moment, static_cast<i64>(static_cast<double>(depth_units) * level));
    }
  }
};

struct AddSums {
  SW_HD PortSums operator()(PortSums left, const PortSums& right) const {
    return {left.depth + right.depth, left.wet_share + right.wet_share, left.moment + right.moment};
  }
};

struct FindFlow {
  Tables tables;
  double gravity;
  bool is_first_shard;

  /// Its level is weighted by depth, so that a film of rain on a bank does not raise it.
  SW_HD Pool pool_of(i32 number) const {
    const Port& port = tables.ports[number];
    const PortSums& sums = tables.sums[number];
    const double wet_cells =
        sums.depth > 0 ? static_cast<double>(sums.wet_share) / sum_units : port.land_cells;
    const double level =
        sums.depth > 0 ? static_cast<double>(sums.moment) / static_cast<double>(sums.depth) : 0;
    return {port.lowest_bed + level, tables.clock->dt / (wet_cells * tables.cell_area)};
  }

  SW_HD double pumped(const Meter& meter, Pool pool) const {
    u8& is_running = tables.running_pumps[meter.pump];
    is_running = pool.level >= (is_running != 0 ? meter.stop_level : meter.start_level) ? 1 : 0;
    return is_running != 0 ? meter.series.at(tables.clock->time - (tables.clock->dt / 2)) : 0;
  }

  /// From its first port.
  SW_HD double discharge_of(const Meter& meter) const {
    const Pool first = pool_of(meter.ports[0]);
    if (meter.kind == MeterKind::rating) return rated_discharge(meter.series, first);
    if (meter.kind == MeterKind::pump) return pumped(meter, first);
    const Pool second = pool_of(meter.ports[1]);
    if (first.level == second.level) return 0;
    return first.level > second.level ? culvert_discharge(meter.barrel, 0, first, second, gravity)
                                      : -culvert_discharge(meter.barrel, 1, second, first, gravity);
  }

  SW_HD void operator()(i64 number) const {
    if (!tables.clock->is_stepping) return;
    const Meter& meter = tables.meters[number];
    tables.metered[number] = 0;
    if (meter.kind == MeterKind::counted) return;
    const double discharge = discharge_of(meter);
    const i32 from = meter.ports[discharge < 0 ? 1 : 0];
    const i32 to = meter.ports[discharge < 0 ? 0 : 1];
    const double held = static_cast<double>(tables.sums[from].depth) / sum_units;
    const double moved =
        lesser(fabs(discharge) * tables.clock->dt / tables.cell_area, held * tables.ports[from].most_share);
    tables.ports[from].taken_share = moved > 0 ? moved / held : 0;
    tables.ports[from].added_depth = 0;
    tables.sums[from] = {};
    if (to >= 0) {
      tables.ports[to].taken_share = 0;
      tables.ports[to].added_depth = moved / tables.ports[to].land_cells;
      tables.sums[to] = {};
    }
    if (!is_first_shard) return;
    tables.metered[number] = tally_units(discharge < 0 ? -moved : moved);
    if (to < 0) atomic_add(&tables.tally->left, tally_units(moved));
  }
};

template <class T>
struct ChangeCell {
  Tables tables;
  CellKeeper<T> keeper;
  Ground<T> ground;
  const T* crossed;

  /// The depth that stays when the rest leaves by Manning's law at that depth. Newton's steps come from
  /// above.
  SW_HD T after_normal_flow(const LinkedCell& cell, i64 at, T h, T drain) const {
    constexpr int rounds = 6;
    const auto base = static_cast<T>(cell.lowest_bed);
    Surface<T> surface{no_bed};
    ground.settle(at, base, h, surface);
    for (int round = 0; round < rounds; ++round) {
      T excess = -h * static_cast<T>(ground.pixels());
      T slope = 0;
      ground.for_land(at, base, {}, [&](i64 place, T height) {
        const T pixel_depth = surface.level - height;
        if (pixel_depth <= dry_depth) return;
        const T leaving = drain * two_thirds_power(pixel_depth) * ground.inverse_manning(place);
        excess += pixel_depth * (1 + leaving);
        slope += 1 + (leaving * static_cast<T>(5.0 / 3));
      });
      if (excess > 0) surface.level -= excess / slope;
    }
    return lesser(h, ground.depth_under(at, base, surface.level));
  }

  /// Where a river starts or ends at a wall, the cell has the discharge of its other face, or the wall would
  /// dam it.
  SW_HD void follow_faces(const LinkedCell& cell, i64 at, T h) const {
    const T critical = h * keeper.equation.wave_speed(h)[0];
    for (int axis = 0; axis < 2; ++axis) {
      const T low = crossed[at + (2 * axis * ground.plane_size)];
      const T high = crossed[at + (((2 * axis) + 1) * ground.plane_size)];
      const auto ratio = static_cast<T>(axis == 0 ? tables.clock->x_ratio : tables.clock->y_ratio);
      if (low != 0 && high != 0) continue;
      const T discharge = (low + high) / ratio;
      keeper.state(cell.column, cell.row, along + axis) = greater(-critical, lesser(discharge, critical)) + 0;
    }
  }

  SW_HD double with_shared_flows(const LinkedCell& cell, double h) const {
    // As it was measured.
    const double held = h < 1e5 ? static_cast<double>(static_cast<i64>(h * sum_units)) / sum_units : 0;
    for (i64 entry = cell.ports.begin; entry < cell.ports.end; ++entry) {
      const Port& port = tables.ports[tables.port_cells[entry].port];
      const double added =
          port.kind == PortKind::inflow ? tables.sources[port.source].step_depth : port.added_depth;
      h += (added * cell.land_share) - (port.taken_share * held);
    }
    return h < 0 ? 0 : h;
  }

  SW_HD void operator()(i64 index) const {
    const Clock& clock = *tables.clock;
    if (!clock.is_stepping) return;
    const LinkedCell& cell = tables.cells[index];
    const i64 at = (cell.row * ground.pitch) + cell.column;
    auto h = static_cast<T>(with_shared_flows(cell, keeper.state(cell.column, cell.row, depth)));
    Tally tally{};
    bool ends_river = false;
    for (i64 entry = cell.ports.begin; entry < cell.ports.end; ++entry) {
      const Port& port = tables.ports[tables.port_cells[entry].port];
      ends_river = ends_river || port.meter >= 0;
      const T before = h;
      if (port.kind == PortKind::level) {
        const double level = tables.held_levels[port.source].level.at(clock.time) - cell.lowest_bed;
        h = ground.depth_under(at, static_cast<T>(cell.lowest_bed), static_cast<T>(level));
      } else if (port.kind == PortKind::normal_depth) {
        const double drain = port.root_of_slope * tables.port_cells[entry].length * clock.dt /
                             (tables.cell_area * cell.land_share);
        h = after_normal_flow(cell, at, h, static_cast<T>(drain));
      }
      if (h == before) continue;
      const i64 gone = tally_units(static_cast<double>(before) - h);
      atomic_add(tables.metered + port.meter, gone);
      tally.left += greater<i64>(gone, 0);
      tally.entered += greater<i64>(-gone, 0);
    }
    keeper.set_depth(cell.column, cell.row, h);
    if (ends_river && !keeper.has_subgrid) follow_faces(cell, at, h);
    if (tables.earlier_peaks != nullptr)
      move_peaks<T, false>(keeper.peaks, at, tables.earlier_peaks + (3 * index));
    tally.rate_bits = keeper.record(cell.column, cell.row);
    add_to_tally(tables.tally, tally);
  }
};

template <class T>
struct MeterFace {
  Tables tables;
  const MeteredFace* faces;
  const T* crossed;

  SW_HD void operator()(i64 index) const {
    const MeteredFace face = faces[index];
    if (tables.clock->is_stepping)
      atomic_add(tables.metered + face.meter, face.sign * tally_units(crossed[face.place]));
  }
};

}  // namespace

void prepare_for_step(const Subdomain& subdomain) {
  if (subdomain.forcing.structures.earlier_peaks.size() == 0) return;
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_each(subdomain.device(), subdomain.forcing.structures.cells.size(),
             SavePeaks<T>{Tables(subdomain), peaks_of<T>(subdomain), subdomain.pitch});
  });
}

void run_structures(Communicator& team, const Subdomain& subdomain, int copy) {
  const Structures& structures = subdomain.forcing.structures;
  if (!structures.is_used()) return;
  Device& device = team.device();
  const Tables tables(subdomain);
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const CellKeeper<T> keeper(subdomain, copy);
    const Ground<T> ground(subdomain);
    const T* crossed = subdomain.face_planes<T>().crossed;
    if (structures.sums.size() > 0) {
      for_each(device, structures.cells.size(), MeasureCell<T>{tables, keeper.state, ground});
      all_reduce(team, structures.sums.data(), structures.sums.size(), AddSums{});
    }
    for_each(device, structures.meters.size(),
             FindFlow{tables, subdomain.settings.gravity_value, team.rank() == 0});
    for_each(device, structures.cells.size(), ChangeCell<T>{tables, keeper, ground, crossed});
    for_each(device, structures.faces.size(), MeterFace<T>{tables, structures.faces.data(), crossed});
  });
}

}  // namespace shardwork::flow
