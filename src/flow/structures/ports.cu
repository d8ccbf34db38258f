// From the options to ports and meters. Every shard finds the cells of all ports, and keeps its own.
#include <map>

#include "device/message.hpp"
#include "flow/grid/ground.hpp"
#include "flow/structures/shapes.hpp"

namespace shardwork::flow {
namespace {

/// A port as the options give it.
struct Draft {
  Port port;
  std::string name;
  std::vector<ShapeCell> cells;
  /// For a culvert, whose own end is the first cell: the others count only up to this far above that one.
  double most_rise = INFINITY;
  bool takes_water = true;
};

/// One cell would be drawn down by the flow itself, so the end takes in those beside and behind it.
std::vector<ShapeCell> cells_of_mouth(const Culvert& culvert, std::size_t end, const Settings& settings) {
  const MapPoint own = culvert.ends[end];
  std::vector<ShapeCell> cells = cells_of({{{own}}}, settings);
  if (cells.empty()) return cells;
  const ShapeCell centre = cells.front();
  const double outward_x = own[0] - culvert.ends[1 - end][0];
  const double outward_y = own[1] - culvert.ends[1 - end][1];
  const double least_outward =
      -0.25 * settings.cell_size[0] * std::sqrt((outward_x * outward_x) + (outward_y * outward_y));
  const double width = culvert.width * static_cast<double>(culvert.barrels);
  const auto radius = static_cast<i64>(std::clamp(std::ceil(width / settings.cell_size[0]), 1.0, 32.0));
  for (i64 up = -radius; up <= radius; ++up) {
    for (i64 right = -radius; right <= radius; ++right) {
      const double outward = (static_cast<double>(right) * settings.cell_size[0] * outward_x) +
                             (static_cast<double>(up) * settings.cell_size[1] * outward_y);
      const bool is_on_grid = Box{{0, settings.cells[0]}, {0, settings.cells[1]}}.contains(
          centre.column + right, centre.row + up);
      if (is_on_grid && outward > least_outward && (right != 0 || up != 0))
        cells.push_back({centre.column + right, centre.row + up, 0});
    }
  }
  return cells;
}

std::vector<Draft> drafts_of(const Settings& settings) {
  std::vector<Draft> drafts;
  for (std::size_t number = 0; number < settings.inflows.size(); ++number) {
    if (settings.is_poured_in_step(number)) continue;
    const Inflow& inflow = settings.inflows[number];
    drafts.push_back({{PortKind::inflow},
                      message("inflow ", number + 1),
                      inflow.shape.parts.empty() ? cells_of(box_of(inflow.cells), settings)
                                                 : cells_of(inflow.shape, settings),
                      INFINITY,
                      false});
  }
  i32 meter = 0;
  for (const HeldLevel& held : settings.levels)
    drafts.push_back({{PortKind::level, meter++}, "level " + held.name, cells_of(held.shape, settings)});
  for (const Outlet& outlet : settings.outlets) {
    const bool is_rated = !outlet.levels.empty();
    drafts.push_back(
        {{is_rated ? PortKind::shared : PortKind::normal_depth, meter++, -1, std::sqrt(outlet.slope)},
         "outlet " + outlet.name,
         is_rated ? cells_of(outlet.shape, settings) : cells_of_outline(outlet.shape, settings)});
  }
  for (const Culvert& culvert : settings.culverts) {
    for (std::size_t end = 0; end < 2; ++end)
      drafts.push_back({{},
                        "an end of culvert " + culvert.name,
                        cells_of_mouth(culvert, end, settings),
                        culvert.height.value_or(culvert.width) / 4});
  }
  for (const Pump& pump : settings.pumps) {
    drafts.push_back({{}, "pump " + pump.name, cells_of(pump.from, settings)});
    if (!pump.to.parts.empty())
      drafts.push_back(
          {{}, "the outfall of pump " + pump.name, cells_of(pump.to, settings), INFINITY, false});
  }
  return drafts;
}

template <class T>
struct LookAtGround {
  Ground<T> ground;
  const i64* places;
  Land* lands;

  SW_HD void operator()(i64 index) const {
    lands[index] = places[index] < 0 ? Land{} : ground.land_at(places[index]);
  }
};

/// Collective.
std::vector<Land> lands_of(Communicator& team, const Subdomain& subdomain,
                           const std::vector<ShapeCell>& cells) {
  std::vector<i64> places;
  places.reserve(cells.size());
  for (const ShapeCell& cell : cells)
    places.push_back(subdomain.box.contains(cell.column, cell.row) ? subdomain.place_of(cell.column, cell.row)
                                                                   : -1);
  const auto on_device = Buffer<i64>::copy_of(team.device(), places);
  const Buffer<Land> own(team.device(), on_device.size());
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_each(team.device(), own.size(), LookAtGround<T>{Ground<T>(subdomain), on_device.data(), own.data()});
  });
  std::vector<Land> lands(cells.size());
  for (std::size_t place = 0; const Land& land : team.gather_all(own.to_vector())) {
    if (land.pixels > 0) lands[place % cells.size()] = land;
    ++place;
  }
  return lands;
}

class Builder {
 public:
  Builder(Communicator& team, const Subdomain& subdomain, Forcing& forcing, std::vector<WaterSource>& sources)
      : subdomain_(subdomain),
        settings_(subdomain.settings),
        device_(team.device()),
        forcing_(forcing),
        sources_(sources) {
    for (const Draft& draft : drafts_of(settings_)) add_port(draft, lands_of(team, subdomain, draft.cells));
    for (std::size_t number = 0; number < settings_.inflows.size(); ++number) {
      if (!settings_.is_poured_in_step(number)) add_inflow(settings_.inflows[number]);
    }
    for (const HeldLevel& held : settings_.levels) add_level(held);
    for (const Outlet& outlet : settings_.outlets) add_outlet(outlet);
    meters_.resize(meters_.size() + settings_.weirs.size());
    for (const Culvert& culvert : settings_.culverts) add_culvert(culvert);
    for (i32 number = 0; const Pump& pump : settings_.pumps) add_pump(pump, number++);
    meters_.resize(meters_.size() + settings_.sections.size());
  }

  void upload(Structures& structures) {
    std::vector<LinkedCell> cells;
    std::vector<PortCell> port_cells;
    for (const auto& [place, cell] : cells_) {
      for (const PortCell& each : cell.ports)
        ports_[each.port].most_share = lesser(ports_[each.port].most_share, 1.0 / greater(cell.takers, 1));
      const auto [row, column] = place;
      if (!subdomain_.box.contains(column, row)) continue;
      const Box local = subdomain_.to_local({{column, column + 1}, {row, row + 1}});
      const Range own{std::ssize(port_cells), std::ssize(port_cells) + std::ssize(cell.ports)};
      cells.push_back({local.columns.begin, local.rows.begin, own,
                       static_cast<double>(cell.land.pixels) / settings_.pixels_per_cell(),
                       cell.land.lowest_bed});
      port_cells.insert(port_cells.end(), cell.ports.begin(), cell.ports.end());
      structures.watched = around(structures.watched, local);
    }
    const bool has_shared = std::ranges::count(ports_, PortKind::shared, &Port::kind) > 0;
    const bool only_pours = std::ranges::count(ports_, PortKind::inflow, &Port::kind) == std::ssize(ports_);
    structures.ports = Buffer<Port>::copy_of(device_, ports_);
    structures.sums = Buffer<PortSums>::zeroed(device_, has_shared ? std::ssize(ports_) : 0);
    structures.port_cells = Buffer<PortCell>::copy_of(device_, port_cells);
    structures.cells = Buffer<LinkedCell>::copy_of(device_, cells);
    structures.earlier_peaks =
        Buffer<double>(device_, only_pours || settings_.has_subgrid() ? 0 : 3 * std::ssize(cells));
    structures.held_levels = Buffer<LevelSide>::copy_of(device_, held_levels_);
    structures.meters = Buffer<Meter>::copy_of(device_, meters_);
    structures.metered = Buffer<i64>::zeroed(device_, std::ssize(meters_));
  }

 private:
  struct Cell {
    Land land;
    std::vector<PortCell> ports;
    int takers = 0;
  };

  void add_port(const Draft& draft, const std::vector<Land>& lands) {
    Port port = draft.port;
    port.lowest_bed = no_bed;
    const bool is_mouth = draft.most_rise < INFINITY;
    for (std::size_t index = 0; index < lands.size() && !(is_mouth && lands.front().pixels == 0); ++index) {
      const Land& land = lands[index];
      if (land.pixels == 0 || land.lowest_bed > lands.front().lowest_bed + draft.most_rise) continue;
      port.lowest_bed = lesser(port.lowest_bed, land.lowest_bed);
      port.land_cells += static_cast<double>(land.pixels) / settings_.pixels_per_cell();
      Cell& cell = cells_[{draft.cells[index].row, draft.cells[index].column}];
      cell.land = land;
      cell.ports.push_back({static_cast<i32>(ports_.size()), draft.cells[index].length});
      cell.takers += draft.takes_water && port.kind == PortKind::shared ? 1 : 0;
    }
    if (port.land_cells == 0) throw InputError(draft.name + " covers no cell of the terrain");
    ports_.push_back(port);
    first_beds_.push_back(lands.front().lowest_bed);
  }

  WaterSource source_on(const Port& port, const TimeSeries& discharge) {
    return {{}, forcing_.upload(device_, discharge), 1 / (port.land_cells * settings_.cell_area())};
  }

  void add_inflow(const Inflow& inflow) {
    Port& port = ports_[next_port_++];
    port.source = static_cast<i32>(sources_.size());
    sources_.push_back(source_on(port, inflow.discharge));
    sources_.back().land_cells = port.land_cells;
  }

  void add_level(const HeldLevel& held) {
    Port& port = ports_[next_port_++];
    port.source = static_cast<i32>(held_levels_.size());
    held_levels_.push_back({forcing_.upload(device_, held.level), port.lowest_bed});
    meters_.emplace_back();
  }

  void add_outlet(const Outlet& outlet) {
    Meter& meter = meters_.emplace_back();
    meter.ports[0] = next_port_++;
    if (outlet.levels.empty()) return;
    meter.kind = MeterKind::rating;
    meter.series = forcing_.upload(device_, {outlet.levels, outlet.discharges});
  }

  void add_culvert(const Culvert& culvert) {
    Meter& meter = meters_.emplace_back();
    meter.kind = MeterKind::culvert;
    const double east = culvert.ends[1][0] - culvert.ends[0][0];
    const double north = culvert.ends[1][1] - culvert.ends[0][1];
    const double length = culvert.length.value_or(std::sqrt((east * east) + (north * north)));
    meter.barrel = {.width = culvert.width,
                    .height = culvert.height.value_or(culvert.width),
                    .is_round = !culvert.height,
                    .count = static_cast<double>(culvert.barrels),
                    .inverts = {},
                    .local_losses = culvert.entry_loss + culvert.exit_loss,
                    .friction = 2 * settings_.gravity_value * culvert.manning * culvert.manning * length};
    for (int end = 0; end < 2; ++end) {
      meter.barrel.inverts[end] = culvert.inverts.empty() ? first_beds_[next_port_] : culvert.inverts[end];
      meter.ports[end] = next_port_++;
    }
  }

  void add_pump(const Pump& pump, i32 number) {
    Meter& meter = meters_.emplace_back();
    meter.kind = MeterKind::pump;
    meter.pump = number;
    meter.ports[0] = next_port_++;
    if (!pump.to.parts.empty()) meter.ports[1] = next_port_++;
    // As a source it ends steps at its bends, and keeps them short enough for what it pours.
    sources_.push_back(source_on(ports_[next_port_ - 1], pump.discharge));
    if (pump.to.parts.empty()) sources_.back().depth_per_unit = 0;
    meter.series = sources_.back().series;
    meter.start_level = pump.start_level.value_or(meter.start_level);
    meter.stop_level = pump.stop_level.value_or(meter.start_level);
  }

  const Subdomain& subdomain_;
  const Settings& settings_;
  Device& device_;
  Forcing& forcing_;
  std::vector<WaterSource>& sources_;
  std::vector<Port> ports_;
  std::vector<double> first_beds_;
  i32 next_port_ = 0;
  std::map<std::pair<i64, i64>, Cell> cells_;  // by row and column
  std::vector<LevelSide> held_levels_;
  std::vector<Meter> meters_;
};

}  // namespace

i64 bytes_of_structures(const Settings& settings) {
  constexpr i64 for_cell = sizeof(LinkedCell) + sizeof(PortCell) + (3 * sizeof(double));
  constexpr i64 for_face = 64;
  constexpr i64 for_row = 2 * sizeof(double);
  constexpr i64 for_each_thing =
      sizeof(Port) + sizeof(PortSums) + sizeof(Meter) + sizeof(WaterSource) + sizeof(LevelSide) + 256;
  i64 bytes = 0;
  for (const Draft& draft : drafts_of(settings))
    bytes += for_each_thing + (for_cell * std::ssize(draft.cells));
  for (const Weir& weir : settings.weirs)
    bytes += for_each_thing + (for_face * std::ssize(faces_of(weir.line, settings)));
  for (const CrossSection& section : settings.sections)
    bytes += for_each_thing + (for_face * std::ssize(faces_of(section.line, settings)));
  for (const HeldLevel& held : settings.levels) bytes += for_row * std::ssize(held.level.times);
  for (const Outlet& outlet : settings.outlets) bytes += for_row * std::ssize(outlet.levels);
  for (const Pump& pump : settings.pumps) bytes += for_row * std::ssize(pump.discharge.times);
  return bytes;
}

void add_structures(Communicator& team, const Subdomain& subdomain, const std::vector<u8>& running_pumps,
                    Forcing& forcing, std::vector<WaterSource>& sources) {
  Builder(team, subdomain, forcing, sources).upload(forcing.structures);
  add_lines(subdomain, forcing.structures);
  std::vector<u8> running = running_pumps;
  running.resize(subdomain.settings.pumps.size());
  forcing.structures.running_pumps = Buffer<u8>::copy_of(team.device(), running);
}

}  // namespace shardwork::flow
