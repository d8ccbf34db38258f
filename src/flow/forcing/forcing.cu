#include "device/message.hpp"
#include "flow/equations/models.hpp"
#include "flow/grid/cells.hpp"
#include "team/exchange/all_reduce.hpp"

namespace shardwork::flow {
namespace {

constexpr int far_variables = 3;

template <class T>
struct LookAtLand {
  Planes<T> bed;

  SW_HD Survey operator()(i64 column, i64 row) const {
    const double elevation = bed(column, row);
    return fabs(elevation) < no_bed ? Survey{-elevation, {1, 0, 0}, Survey::nowhere} : Survey::identity();
  }
};

/// The cells that are not NODATA.
struct Land {
  double cells;
  double lowest_bed;
};

Land land_in(Communicator& team, const Subdomain& subdomain, Box cells) {
  const Survey found = subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    return survey(team, subdomain, cells, LookAtLand<T>{{subdomain, fields::bed}});
  });
  return {static_cast<double>(found.sums[0]), -found.most};
}

double crossing_rate_of(const Subdomain& subdomain, const double* state) {
  return with_equation<Lanes<double>>(subdomain.settings.model, subdomain.physics<double>(),
                                      [&]<class Eq>(const Eq& equation) {
                                        typename Eq::State cell{};
                                        std::copy_n(state, Eq::variables, cell.values);
                                        return equation.crossing_rate(cell)[0];
                                      });
}

Series upload(Device& device, const TimeSeries& series, Forcing& forcing) {
  const double* times =
      forcing.series_rows.emplace_back(Buffer<double>::copy_of(device, series.times)).data();
  const double* values =
      forcing.series_rows.emplace_back(Buffer<double>::copy_of(device, series.values)).data();
  return {times, values, std::ssize(series.times)};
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

  SW_HD void operator()(i64 column, i64 row) const {
    double* cell = far + (far_variables * (first + (runs_north ? row : column)));
    for (int variable = 0; variable < far_variables; ++variable)
      cell[variable] = state(column, row, variable) + 0.0;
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
                CopyToFarField<T>{state_of<T>(subdomain), runs_north, first, far.data()});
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

void add_water_sources(Communicator& team, const Subdomain& subdomain, Forcing& forcing) {
  const Settings& settings = subdomain.settings;
  const Box grid{{0, settings.cells[0]}, {0, settings.cells[1]}};
  WaterSource rain{subdomain.to_local(grid), upload(team.device(), settings.rain, forcing), 1,
                   land_in(team, subdomain, grid).cells};
  rain.series.is_stepped = true;
  std::vector<WaterSource> sources{rain};
  for (const Inflow& inflow : settings.inflows) {
    const Box cells = overlap(box_of(inflow.cells), grid);
    const double land_cells = land_in(team, subdomain, cells).cells;
    if (land_cells == 0)
      throw InputError(message("inflow ", sources.size(), " covers no cell of the terrain"));
    const double area = land_cells * settings.cell_size[0] * settings.cell_size[1];
    sources.push_back(
        {subdomain.to_local(cells), upload(team.device(), inflow.discharge, forcing), 1 / area, land_cells});
  }
  forcing.sources = Buffer<WaterSource>::copy_of(team.device(), sources);
}

}  // namespace

Forcing prepare_forcing(Communicator& team, const Subdomain& subdomain, const History* history) {
  const Settings& settings = subdomain.settings;
  Forcing forcing;
  for (int side = 0; side < 4; ++side) {
    if (settings.sides[side].kind == SideKind::fixed) add_fixed_side(subdomain, side, forcing);
    if (settings.sides[side].kind == SideKind::level) {
      forcing.levels[side] = {upload(team.device(), settings.sides[side].level, forcing),
                              land_in(team, subdomain, edge_of(settings.cells, side)).lowest_bed};
    }
  }
  add_far_field(team, subdomain, history, forcing);
  if (settings.has(fields::bed)) add_water_sources(team, subdomain, forcing);
  return forcing;
}

}  // namespace shardwork::flow
