#include "device/message.hpp"
#include "flow/equations/models.hpp"
#include "flow/subgrid/planes.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::flow {
namespace {

constexpr int far_variables = 3;

template <class T>
struct LookAtLand {
  Ground<T> ground;

  SW_HD Survey operator()(i64 column, i64 row) const {
    const Land land = ground.land_at((row * ground.pitch) + column);
    return land.pixels > 0 ? Survey{-land.lowest_bed, {land.pixels, 0, 0}, Survey::nowhere}
                           : Survey::identity();
  }
};

/// What is not NODATA.
struct LandArea {
  double cells;
  double lowest_bed;
};

LandArea land_in(Communicator& team, const Subdomain& subdomain, Box cells) {
  const Survey found = subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    return survey(team, subdomain, cells, LookAtLand<T>{Ground<T>(subdomain)});
  });
  return {static_cast<double>(found.sums[0]) / subdomain.settings.pixels_per_cell(), -found.most};
}

double crossing_rate_of(const Subdomain& subdomain, const double* state) {
  return with_equation<Lanes<double>>(subdomain.settings.model, subdomain.physics<double>(),
                                      [&]<class Eq>(const Eq& equation) {
                                        typename Eq::State cell{};
                                        std::copy_n(state, Eq::variables, cell.values);
                                        return equation.crossing_rate(cell)[0];
                                      });
}

void add_fixed_side(const Subdomain& subdomain, int side, Forcing& forcing) {
  const Settings& settings = subdomain.settings;
  CellState& state = forcing.fixed_states[side];
  for (int variable = 0; variable < settings.variables(); ++variable)
    state[variable] = settings.sides[side].state[variable] / subdomain.units.of(settings.fields[variable]);
  const double rate = crossing_rate_of(subdomain, state.data());
  if (std::isinf(rate))
    throw InputError("the state of a fixed side must be finite, with positive density, pressure and depth");
  forcing.least_rate = greater(forcing.least_rate, rate);
}

template <class T>
struct CopyToFarField {
  Planes<T> state;
  bool runs_north;
  i64 first;
  double* far;
  SubgridPlanes<T> subgrid;  // whose far field is as deep as over a cell's lowest pixel

  SW_HD void operator()(i64 column, i64 row) const {
    double* cell = far + (far_variables * (first + (runs_north ? row : column)));
    for (int variable = 0; variable < far_variables; ++variable)
      cell[variable] = state(column, row, variable) + 0.0;
    if (subgrid.first == nullptr) return;
    const i64 at = (row * state.pitch) + column;
    cell[depth] = cell[depth] > 0 ? subgrid[Work::level][at] : 0;
    for (int axis = 0; axis < 2; ++axis)
      cell[along + axis] = (cell[depth] * subgrid.along(Work::cell_velocity, axis)[at]) + 0.0;
  }
};

Buffer<double> far_field_from_state(Communicator& team, const Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  auto far = Buffer<double>::zeroed(team.device(), far_variables * settings.far_cells_before(4));
  for (int side = 0; side < 4; ++side) {
    if (!settings.has_far_field(side)) continue;
    const bool runs_north = side < 2;
    const i64 first = settings.far_cells_before(side) +
                      (runs_north ? subdomain.box.rows.begin : subdomain.box.columns.begin);
    settings.with_precision([&]<class T>(T /*type*/) {
      for_cells(team.device(), subdomain.to_local(overlap(edge_of(settings.cells, side), subdomain.box)),
                CopyToFarField<T>{state_of<T>(subdomain), runs_north, first, far.data(),
                                  SubgridPlanes<T>(subdomain)});
    });
  }
  all_reduce(team, far.data(), far.size(), Plus{});
  return far;
}

void add_far_field(Communicator& team, const Subdomain& subdomain, const History* history, Forcing& forcing) {
  const i64 values = far_variables * subdomain.settings.far_cells_before(4);
  if (history != nullptr && std::ssize(history->far_field) != values)
    throw InputError("its header is damaged");
  if (values == 0) return;
  forcing.far_field = history == nullptr ? far_field_from_state(team, subdomain)
                                         : Buffer<double>::copy_of(team.device(), history->far_field);
  const std::vector<double> far = forcing.far_field.to_vector();
  for (i64 at = 0; at < values; at += far_variables)
    forcing.least_rate = greater(forcing.least_rate, crossing_rate_of(subdomain, &far[at]));
}

WaterSource poured_inflow(Communicator& team, const Subdomain& subdomain, std::size_t number,
                          Forcing& forcing) {
  const Settings& settings = subdomain.settings;
  const Inflow& inflow = settings.inflows[number];
  const Box cells = overlap(box_of(inflow.cells), Box{{0, settings.cells[0]}, {0, settings.cells[1]}});
  const double land_cells = land_in(team, subdomain, cells).cells;
  if (land_cells == 0) throw InputError(message("inflow ", number + 1, " covers no cell of the terrain"));
  const double area = land_cells * settings.cell_size[0] * settings.cell_size[1];
  return {subdomain.to_local(cells), forcing.upload(team.device(), inflow.discharge), 1 / area, land_cells};
}

void add_rain_grid(Device& device, const RainGrid& grid, Forcing& forcing) {
  TimeSeries greatest{grid.times, {}};
  const i64 frame = grid.cells[0] * grid.cells[1];
  for (auto first = grid.rates.begin(); first != grid.rates.end(); first += frame)
    greatest.values.push_back(*std::max_element(first, first + frame));
  forcing.rain_frames = forcing.upload(device, greatest);
  forcing.rain_frames.is_stepped = true;
  forcing.rain_rates = Buffer<float>::copy_of(device, grid.rates);
}

void add_water(Communicator& team, const Subdomain& subdomain, const History* history, Forcing& forcing) {
  const Settings& settings = subdomain.settings;
  Device& device = team.device();
  const Box grid{{0, settings.cells[0]}, {0, settings.cells[1]}};
  WaterSource rain{subdomain.to_local(grid), forcing.upload(device, settings.rain), 1,
                   land_in(team, subdomain, grid).cells};
  rain.series.is_stepped = true;
  std::vector<WaterSource> sources{rain};
  for (std::size_t number = 0; number < settings.inflows.size(); ++number) {
    if (settings.is_poured_in_step(number))
      sources.push_back(poured_inflow(team, subdomain, number, forcing));
  }
  forcing.poured_inflows = static_cast<int>(sources.size()) - 1;
  if (!settings.rain_grid.times.empty()) {
    add_rain_grid(device, settings.rain_grid, forcing);
    sources.push_back({{}, forcing.rain_frames});
  }
  add_structures(team, subdomain, history == nullptr ? std::vector<u8>() : history->running_pumps, forcing,
                 sources);
  forcing.sources = Buffer<WaterSource>::copy_of(device, sources);
  forcing.soils = Buffer<Soil>::copy_of(device, settings.soils);
}

}  // namespace

Forcing prepare_forcing(Communicator& team, const Subdomain& subdomain, const History* history) {
  const Settings& settings = subdomain.settings;
  Forcing forcing;
  for (int side = 0; side < 4; ++side) {
    if (settings.sides[side].kind == SideKind::fixed) add_fixed_side(subdomain, side, forcing);
    if (settings.sides[side].kind == SideKind::level) {
      forcing.levels[side] = {forcing.upload(team.device(), settings.sides[side].level),
                              land_in(team, subdomain, edge_of(settings.cells, side)).lowest_bed};
    }
  }
  add_far_field(team, subdomain, history, forcing);
  if (settings.has(fields::bed)) add_water(team, subdomain, history, forcing);
  return forcing;
}

}  // namespace shardwork::flow
