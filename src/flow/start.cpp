// From the caller's fields to a subdomain that is ready to step.
#include "device/message.hpp"
#include "device/pack.hpp"
#include "flow/cells.hpp"
#include "flow/numerics/flood_stepper.hpp"

namespace shardwork::flow {
namespace {

void load_field(Communicator& team, const Subdomain& subdomain, int field, ArrayView array) {
  const Settings& settings = subdomain.settings;
  const Box box = subdomain.box;
  const bool is_whole = Cells{array.columns, array.rows} == settings.cells;
  const bool is_own = team.in_process().size == 1 &&
                      Cells{array.columns, array.rows} == Cells{box.columns.size(), box.rows.size()};
  if (array.data == nullptr || !(is_whole || is_own)) {
    throw InputError(message(settings.field_names()[field], " has ", array.rows, " rows and ", array.columns,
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
struct SettleTerrain {
  Planes<T> terrain;
  bool has_manning;
  T nodata;
  i64 first_cell;
  i64 nx;

  SW_HD Survey operator()(i64 column, i64 row) const {
    T& bed = terrain(column, row);
    const bool is_nodata = std::isnan(bed);
    bool is_sane = is_nodata || std::fabs(bed) < T{1e9};
    if (is_nodata) bed = nodata;
    if (has_manning) {
      T& manning = terrain(column, row, 1);
      if (is_nodata) manning = 0;
      is_sane = is_sane && manning >= 0 && manning <= 100;
    }
    return {0, {}, is_sane ? Survey::nowhere : first_cell + (row * nx) + column};
  }
};

void load_terrain(Communicator& team, const Subdomain& subdomain, const FlowFields& fields) {
  const Settings& settings = subdomain.settings;
  if (fields.bed) load_field(team, subdomain, bed_field, *fields.bed);
  if (fields.manning) load_field(team, subdomain, manning_field, *fields.manning);
  const i64 nx = settings.cells[0];
  const i64 first = settings.with_precision([&]<class T>(T /*type*/) {
    const SettleTerrain<T> rule{{subdomain, subdomain.plane_of(bed_field)},
                                settings.has_manning_field,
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
  for (int field = bed_field; field < settings.fields(); ++field) {
    exchange_halos(team, subdomain, subdomain.plane_of(field), 1);
    fill_terrain_ghosts(subdomain, field);
  }
}

// Where there is no water there is no momentum, and no -0.
template <class T>
struct SettleWater {
  Planes<T> state;
  const T* bed;

  SW_HD void operator()(i64 column, i64 row) const {
    const bool is_nodata = bed != nullptr && std::fabs(bed[(row * state.pitch) + column]) >= no_bed;
    if (!is_nodata && state(column, row) != 0) return;
    for (int variable = 0; variable < 3; ++variable) state(column, row, variable) = 0;
  }
};

template <class T>
struct StartRecords {
  using R = Lanes<T>;
  Planes<T> state;
  Planes<T> records;
  Physics<T> physics;
  T arrival_depth;
  bool is_new;
  u32* was_ever_wet;
  i64 wet_pitch;

  SW_HD void operator()(i64 column, i64 row) const {
    const T depth = state(column, row);
    if (depth != 0) atomic_store(was_ever_wet + (row / wet_block * wet_pitch) + (column / wet_block), 1);
    if (!is_new) return;
    records(column, row, 0) = depth;
    records(column, row, 1) = FloodStepper<R, false>::recorded_speed(
        {physics}, state.template state<3>(column, row), arrival_depth)[0];
    records(column, row, 2) = depth > arrival_depth ? 0 : T{NAN};
  }
};

void settle_water(const Subdomain& subdomain, bool is_new) {
  const Settings& settings = subdomain.settings;
  settings.with_precision([&]<class T>(T /*type*/) {
    const Planes<T> state(subdomain, subdomain.plane_of(0));
    const T* bed = settings.is_flood ? subdomain.field<T>(bed_field) : nullptr;
    if (is_new) for_cells(subdomain.device(), subdomain.local(), SettleWater<T>{state, bed});
    if (!settings.is_flood) return;
    for_cells(subdomain.device(), subdomain.local(),
              StartRecords<T>{state,
                              {subdomain, subdomain.plane_of(max_depth_field)},
                              settings.physics<T>(),
                              static_cast<T>(settings.arrival_depth),
                              is_new,
                              subdomain.was_ever_wet.data(),
                              subdomain.wet_pitch()});
  });
}

}  // namespace

Subdomain start_subdomain(Communicator& team, const Settings& settings, const FlowFields& fields,
                          const History* history) {
  Subdomain subdomain = allocate_subdomain(team, settings);
  if (settings.is_flood) load_terrain(team, subdomain, fields);
  for (int variable = 0; const ArrayView& array : fields.state)
    load_field(team, subdomain, variable++, array);
  paint_state(subdomain, fields);
  if (settings.equation == Equation::shallow_water) settle_water(subdomain, history == nullptr);
  if (history != nullptr) {
    for (int field = max_depth_field; const ArrayView& array : history->records)
      load_field(team, subdomain, field++, array);
    subdomain.now = history->clock;
  }
  subdomain.now.rate = check_state(team, subdomain);
  subdomain.clock = Buffer<Clock>::copy_of(team.device(), {subdomain.now});
  if (settings.is_flood)
    subdomain.initial_volume = history != nullptr ? history->initial_volume : total_of(team, subdomain, 0);
  prepare_forcing(team, subdomain);
  subdomain.forcing.least_rate =
      greater(subdomain.forcing.least_rate, keep_far_field(team, subdomain, history));
  exchange_halos(team, subdomain, subdomain.plane_of(0), settings.variables());
  return subdomain;
}

}  // namespace shardwork::flow
