// From the caller's fields to a subdomain that is ready to step.
#include "device/algorithms/select.hpp"
#include "device/message.hpp"
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

// Marks NODATA, and finds the first pixel whose bed, roughness or soil makes no sense.
template <class T>
struct CheckTerrain {
  Ground<T> ground;
  T* beds;
  T* mannings;
  T* soils;
  T soil_count;
  T nodata;
  Box own_pixels;
  i64 nx;

  SW_HD bool check(i64 place) const {
    if (std::isnan(beds[place])) {
      beds[place] = nodata;
      if (mannings != nullptr) mannings[place] = 0;
      if (soils != nullptr) soils[place] = 0;
      return true;
    }
    const T manning = mannings == nullptr ? 0 : mannings[place];
    const bool has_soil = soils == nullptr || (soils[place] >= 0 && soils[place] < soil_count &&
                                               soils[place] == std::floor(soils[place]));
    return std::fabs(beds[place]) < T{1e9} && manning >= 0 && manning <= 100 && has_soil;
  }

  SW_HD Survey operator()(i64 column, i64 row) const {
    Survey found = Survey::identity();
    for (int up = 0; up < ground.side; ++up) {
      for (int right = 0; right < ground.side; ++right) {
        const i64 x = own_pixels.columns.begin + (column * ground.side) + right;
        const i64 y = own_pixels.rows.begin + (row * ground.side) + up;
        if (own_pixels.contains(x, y) && !check(ground.place_of((row * ground.pitch) + column, right, up)))
          found.first = lesser(found.first, (y * nx) + x);
      }
    }
    return found;
  }
};

/// With the margins.
template <class T>
void fill_pixels(const Subdomain& subdomain, const Field& field, T value) {
  T* first =
      subdomain.field<T>(field) - (Subdomain::margin_rows * subdomain.pitch) - Subdomain::margin_columns;
  for_each(subdomain.device(), subdomain.settings.pixels_per_cell() * subdomain.plane_size,
           Fill<T>{value, first});
}

void load_terrain(Communicator& team, const Subdomain& subdomain, const FlowFields& given) {
  const Settings& settings = subdomain.settings;
  if (settings.has_subgrid() && !given.bed) throw InputError("coarsen needs a bed");
  // To a subgrid, what lies beyond the raster is a wall.
  if (settings.has_subgrid())
    settings.with_precision([&]<class T>(T /*type*/) { fill_pixels<T>(subdomain, fields::bed, no_bed); });
  if (given.bed) load_pixels(team, subdomain, fields::bed, *given.bed);
  if (given.manning) load_pixels(team, subdomain, fields::manning, *given.manning);
  if (given.soil) load_pixels(team, subdomain, fields::soil, *given.soil);
  const i64 nx = settings.pixels[0];
  const i64 first = settings.with_precision([&]<class T>(T /*type*/) {
    const CheckTerrain<T> rule{Ground<T>(subdomain),
                               subdomain.field<T>(fields::bed),
                               subdomain.field<T>(fields::manning),
                               subdomain.field<T>(fields::soil),
                               static_cast<T>(settings.soils.size()),
                               settings.nodata_is_outlet ? -no_bed : no_bed,
                               subdomain.pixels(),
                               nx};
    return survey(team, subdomain, subdomain.box, rule).first;
  });
  if (first != Survey::nowhere) {
    throw InputError(
        message("cell (x ", first % nx, ", y ", first / nx,
                ") needs a bed within 1e9 of 0, or NaN for NODATA, and a Manning's n from 0 to 100",
                given.soil ? ", and the number of one of the soils" : ""));
  }
  if (settings.has_subgrid()) return summarize_terrain(team, subdomain);
  for (const Field& field : settings.fields_of(Role::terrain)) {
    exchange_halos(team, subdomain, subdomain.plane_of(field), 1);
    fill_terrain_ghosts(subdomain, field);
  }
}

// Where there is no water there is no momentum, and no -0.
template <class T>
struct ClearDryCells {
  Planes<T> state;
  Ground<T> ground;
  SubgridPlanes<T> subgrid;

  SW_HD void operator()(i64 column, i64 row) const {
    const i64 at = (row * state.pitch) + column;
    const bool is_outlet = subgrid.first != nullptr && subgrid[Work::is_outlet][at] != 0;
    const bool is_nodata = ground.beds != nullptr && ground.land_at(at).pixels == 0;
    if (!is_outlet && !is_nodata && state(column, row) != 0) return;
    for (int variable = 0; variable < 3; ++variable) state(column, row, variable) = 0;
  }
};

template <class T>
struct StartPeaks {
  Planes<T> state;
  Peaks<T> peaks;
  T* max_depth_speed;
  Flood<Lanes<T>> equation;

  SW_HD void operator()(i64 column, i64 row) const {
    const i64 at = (row * state.pitch) + column;
    peaks.start(at, equation.primitive(state.template state<3>(column, row)));
    if (max_depth_speed != nullptr) max_depth_speed[at] = peaks.max_depth[at] * peaks.max_speed[at];
  }
};

template <class T>
struct RecordState {
  CellKeeper<T> keeper;

  SW_HD void operator()(i64 column, i64 row) const { keeper.record(column, row); }
};

template <class T>
struct MarkWetBlocks {
  Planes<T> state;
  u32* was_ever_wet;
  i64 wet_pitch;

  SW_HD void operator()(i64 column, i64 row) const {
    if (state(column, row, depth) != 0)
      atomic_store(was_ever_wet + (row / wet_block * wet_pitch) + (column / wet_block), 1);
  }
};

void mark_wet_blocks(const Subdomain& subdomain) {
  if (subdomain.was_ever_wet.size() == 0) return;
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(subdomain.device(), subdomain.local(),
              MarkWetBlocks<T>{state_of<T>(subdomain), subdomain.was_ever_wet.data(), subdomain.wet_pitch()});
  });
}

void load_state(Communicator& team, const Subdomain& subdomain, const std::vector<ArrayView>& state) {
  for (int variable = 0; const ArrayView& array : state)
    load_pixels(team, subdomain, subdomain.settings.fields[variable++], array);
}

/// Turns a state as the caller gives it into one as it is kept, but for a subgrid's velocities.
void tidy_state(Communicator& team, Subdomain& subdomain) {
  if (subdomain.settings.model == Model::gas) return adopt_own_units(team, subdomain);
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(team.device(), subdomain.local(),
              ClearDryCells<T>{state_of<T>(subdomain), Ground<T>(subdomain), SubgridPlanes<T>(subdomain)});
  });
}

void begin_anew(Communicator& team, Subdomain& subdomain, const FlowFields& given) {
  const Settings& settings = subdomain.settings;
  load_state(team, subdomain, given.state);
  paint_state(subdomain, given);
  tidy_state(team, subdomain);
  if (settings.model != Model::flood) return;
  subdomain.initial_volume = total_of(team, subdomain, fields::h);
  settings.with_precision([&]<class T>(T /*type*/) {
    if (settings.has_subgrid()) return fill_pixels<T>(subdomain, fields::arrival_time, NAN);
    for_cells(team.device(), subdomain.local(),
              StartPeaks<T>{state_of<T>(subdomain),
                            peaks_of<T>(subdomain),
                            subdomain.field<T>(fields::max_depth_speed),
                            {{subdomain.physics<T>()}}});
  });
}

void take_up(Communicator& team, Subdomain& subdomain, const FlowFields& stored, const History& history) {
  for (int variable = 0; const ArrayView& array : stored.state)
    load_cells(subdomain, subdomain.settings.fields[variable++], array);
  for (std::size_t record = 0; const Field& field : subdomain.settings.fields_of(Role::record))
    load_pixels(team, subdomain, field, history.records.at(record++));
  subdomain.now = history.clock;
  subdomain.units = history.units;
  subdomain.initial_volume = history.initial_volume;
}

/// For a valid state, whose crossing rate this is unless it has a subgrid.
void get_ready(Communicator& team, Subdomain& subdomain, double rate) {
  const auto set_clock = [&] {
    subdomain.now.rate = rate;
    subdomain.clock = Buffer<Clock>::copy_of(team.device(), {subdomain.now});
  };
  set_clock();
  if (!subdomain.settings.has_subgrid())
    return exchange_halos(team, subdomain, subdomain.state_plane(subdomain.current),
                          subdomain.settings.variables());
  subdomain.tally.zero();
  derive_from_state(team, subdomain, subdomain.current, false);
  rate = bits_as<double>(team.max(subdomain.tally.read(0).rate_bits));
  set_clock();
}

}  // namespace

Subdomain start_subdomain(Communicator& team, const Settings& settings, const FlowFields& fields,
                          const History* history) {
  Subdomain subdomain = allocate_subdomain(team, settings);
  if (settings.has(fields::bed)) load_terrain(team, subdomain, fields);
  if (history == nullptr) {
    begin_anew(team, subdomain, fields);
  } else {
    take_up(team, subdomain, fields, *history);
  }
  mark_wet_blocks(subdomain);
  // A step's rate may be that of water which a structure then took.
  const double rate = greater(check_state(team, subdomain), subdomain.now.rate);
  if (history == nullptr && settings.has_subgrid()) move_velocity_to_faces(team, subdomain);
  get_ready(team, subdomain, rate);
  subdomain.forcing = prepare_forcing(team, subdomain, history);
  return subdomain;
}

// The new state goes into the spare copy, and is checked there.
void replace_state(Communicator& team, Subdomain& subdomain, const std::vector<ArrayView>& state) {
  const Settings& settings = subdomain.settings;
  if (std::ssize(state) != settings.variables())
    throw InputError(message("the state must have ", settings.variables(), " variables, not ", state.size()));
  const bool is_flood = settings.model == Model::flood;
  const double volume = is_flood ? total_of(team, subdomain, fields::h) : 0;
  const Units units = std::exchange(subdomain.units, {});
  subdomain.current = 1 - subdomain.current;
  double rate = 0;
  try {
    load_state(team, subdomain, state);
    tidy_state(team, subdomain);
    mark_wet_blocks(subdomain);
    rate = check_state(team, subdomain);
  } catch (...) {
    subdomain.current = 1 - subdomain.current;
    subdomain.units = units;
    throw;
  }
  if (settings.has_subgrid()) move_velocity_to_faces(team, subdomain);
  if (is_flood) {
    const double gained = (total_of(team, subdomain, fields::h) - volume) / settings.cell_area();
    subdomain.now.entered += greater(gained, 0.0);
    subdomain.now.left += greater(-gained, 0.0);
  }
  subdomain.now.has_stalled = false;
  subdomain.now.given_at = subdomain.now.step;
  get_ready(team, subdomain, rate);
  if (!is_flood) {
    subdomain.forcing = prepare_forcing(team, subdomain, nullptr);  // its fixed states are in the units
    return;
  }
  settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(team.device(), subdomain.local(), RecordState<T>{{subdomain, subdomain.current}});
  });
}

}  // namespace shardwork::flow
