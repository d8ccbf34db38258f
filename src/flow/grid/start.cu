// From the caller's fields to a subdomain that is ready to step.
#include "device/algorithms/atomics.hpp"
#include "device/algorithms/pack.hpp"
#include "device/message.hpp"
#include "flow/grid/cells.hpp"
#include "flow/records/peaks.hpp"

namespace shardwork::flow {
namespace {

void load_field(Communicator& team, const Subdomain& subdomain, const Field& field, ArrayView array) {
  const Settings& settings = subdomain.settings;
  const Box box = subdomain.box;
  const bool is_whole = GridSize{array.columns, array.rows} == settings.cells;
  const bool is_own = team.in_process().size == 1 &&
                      GridSize{array.columns, array.rows} == GridSize{box.columns.size(), box.rows.size()};
  if (array.data == nullptr || !(is_whole || is_own)) {
    throw InputError(message(field.name, " has ", array.rows, " rows and ", array.columns,
                             " columns, and the grid ", settings.cells[1], " and ", settings.cells[0]));
  }
  if (array.location.is_cuda()) wait_for_producer(team.device(), array);
  if (is_whole) {
    array = rows_of(array, box.rows);
    array.data = static_cast<const std::byte*>(array.data) +
                 (box.columns.begin * array.column_stride * size_of(array.dtype));
    array.columns = box.columns.size();
  }
  void* plane =
      settings.with_precision([&]<class T>(T /*type*/) -> void* { return subdomain.field<T>(field); });
  for (const Box band : subdomain.bands_of(subdomain.local())) {
    const Buffer<u8> packed(team.device(), band.size() * subdomain.item_bytes());
    pack_rows(team.device(), rows_of(array, band.rows), settings.precision, packed.data());
    place_cells(team.device(), settings, packed.data(), band, plane, subdomain.pitch);
  }
}

// Marks NODATA, and finds the first cell whose bed or roughness makes no sense.
template <class T>
struct CheckTerrain {
  Planes<T> beds;
  T* mannings;
  T nodata;
  i64 first_cell;
  i64 nx;

  SW_HD Survey operator()(i64 column, i64 row) const {
    T& bed = beds(column, row);
    const bool is_nodata = std::isnan(bed);
    bool is_sane = is_nodata || std::fabs(bed) < T{1e9};
    if (is_nodata) bed = nodata;
    if (mannings != nullptr) {
      T& manning = mannings[(row * beds.pitch) + column];
      if (is_nodata) manning = 0;
      is_sane = is_sane && manning >= 0 && manning <= 100;
    }
    return {0, {}, is_sane ? Survey::nowhere : first_cell + (row * nx) + column};
  }
};

void load_terrain(Communicator& team, const Subdomain& subdomain, const FlowFields& given) {
  const Settings& settings = subdomain.settings;
  if (given.bed) load_field(team, subdomain, fields::bed, *given.bed);
  if (given.manning) load_field(team, subdomain, fields::manning, *given.manning);
  const i64 nx = settings.cells[0];
  const i64 first = settings.with_precision([&]<class T>(T /*type*/) {
    const CheckTerrain<T> rule{{subdomain, fields::bed},
                               subdomain.field<T>(fields::manning),
                               settings.nodata_is_outlet ? -no_bed : no_bed,
                               (subdomain.box.rows.begin * nx) + subdomain.box.columns.begin,
                               nx};
    return survey(team, subdomain, subdomain.box, rule).first;
  });
  if (first != Survey::nowhere) {
    throw InputError(
        message("cell (x ", first % nx, ", y ", first / nx,
                ") needs a bed within 1e9 of 0, or NaN for NODATA, and a Manning's n from 0 to 100"));
  }
  for (const Field& field : settings.fields_of(Role::terrain)) {
    exchange_halos(team, subdomain, subdomain.plane_of(field), 1);
    fill_terrain_ghosts(subdomain, field);
  }
}

// Where there is no water there is no momentum, and no -0.
template <class T>
struct ClearDryCells {
  Planes<T> state;
  const T* bed;

  SW_HD void operator()(i64 column, i64 row) const {
    const bool is_nodata = bed != nullptr && std::fabs(bed[(row * state.pitch) + column]) >= no_bed;
    if (!is_nodata && state(column, row) != 0) return;
    for (int variable = 0; variable < 3; ++variable) state(column, row, variable) = 0;
  }
};

template <class T>
struct StartPeaks {
  Planes<T> state;
  Peaks<T> peaks;
  Flood<Lanes<T>> equation;

  SW_HD void operator()(i64 column, i64 row) const {
    peaks.start((row * state.pitch) + column, equation.primitive(state.template state<3>(column, row)));
  }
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

void begin_anew(Communicator& team, Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  if (settings.model == Model::gas) return adopt_own_units(team, subdomain);
  settings.with_precision([&]<class T>(T /*type*/) {
    const Planes<T> state = state_of<T>(subdomain);
    for_cells(team.device(), subdomain.local(), ClearDryCells<T>{state, subdomain.field<T>(fields::bed)});
    if (!settings.has(fields::max_depth)) return;
    for_cells(team.device(), subdomain.local(),
              StartPeaks<T>{state, peaks_of<T>(subdomain), {{subdomain.physics<T>()}}});
    subdomain.initial_volume = total_of(team, subdomain, fields::h);
  });
}

void take_up(Communicator& team, Subdomain& subdomain, const History& history) {
  for (std::size_t record = 0; const Field& field : subdomain.settings.fields_of(Role::record))
    load_field(team, subdomain, field, history.records.at(record++));
  subdomain.now = history.clock;
  subdomain.units = history.units;
  subdomain.initial_volume = history.initial_volume;
}

void mark_wet_blocks(const Subdomain& subdomain) {
  if (subdomain.was_ever_wet.size() == 0) return;
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(subdomain.device(), subdomain.local(),
              MarkWetBlocks<T>{state_of<T>(subdomain), subdomain.was_ever_wet.data(), subdomain.wet_pitch()});
  });
}

}  // namespace

Subdomain start_subdomain(Communicator& team, const Settings& settings, const FlowFields& fields,
                          const History* history) {
  Subdomain subdomain = allocate_subdomain(team, settings);
  if (settings.has(fields::bed)) load_terrain(team, subdomain, fields);
  for (int variable = 0; const ArrayView& array : fields.state)
    load_field(team, subdomain, settings.fields[variable++], array);
  paint_state(subdomain, fields);
  if (history == nullptr) {
    begin_anew(team, subdomain);
  } else {
    take_up(team, subdomain, *history);
  }
  mark_wet_blocks(subdomain);
  subdomain.now.rate = check_state(team, subdomain);
  subdomain.clock = Buffer<Clock>::copy_of(team.device(), {subdomain.now});
  subdomain.forcing = prepare_forcing(team, subdomain, history);
  exchange_halos(team, subdomain, subdomain.state_plane(subdomain.current), settings.variables());
  return subdomain;
}

}  // namespace shardwork::flow
