// What one shard holds of a simulation, and the operations on it. Those that take a team are collective.
#pragma once

#include "device/buffer.hpp"
#include "flow/forcing/forcing.hpp"
#include "flow/grid/units.hpp"
#include "flow/settings.hpp"
#include "flow/stepping/step.hpp"
#include "team/communicator.hpp"

namespace shardwork::flow {

struct Subdomain {
  Settings settings;
  Grid grid{};
  int shard = 0;
  Box box;  ///< in the whole grid
  Units units;

  /// Two copies of the state and then the other fields, in planes with a margin for ghost cells. A record or
  /// terrain has a plane for each pixel of a cell, and the planes that a subgrid works in come last.
  Buffer<u8> planes;
  i64 pitch = 0;
  i64 plane_size = 0;
  int current = 0;  ///< the copy that holds the state
  Buffer<u8> outgoing;
  Buffer<u8> incoming;

  Clock now;  ///< as it was last read
  Buffer<Clock> clock;
  Buffer<Tally> tally;
  Buffer<Tally> tallies;        ///< every shard's
  double seconds_per_step = 0;  ///< by the wall clock, in the last batch; 0 before the first

  Forcing forcing;
  Buffer<u32> was_ever_wet;
  bool is_mostly_dry = false;  ///< at the start of this batch of steps
  double initial_volume = 0;

  // Kernels read a whole strip to the right of a cell, twice their reach to its left, and a row ahead.
  static constexpr i64 margin_columns = 8;
  static constexpr i64 margin_rows = 4;

  Device& device() const { return planes.device(); }
  Box local() const { return to_local(box); }
  Box to_local(Box cells) const { return cells.moved(-box.columns.begin, -box.rows.begin); }
  /// Of a cell of the whole grid, in a plane.
  i64 place_of(i64 column, i64 row) const {
    return ((row - box.rows.begin) * pitch) + column - box.columns.begin;
  }
  i64 item_bytes() const { return size_of(settings.precision); }
  i64 wet_pitch() const { return divide_up(box.columns.size(), wet_block); }

  int state_plane(int copy) const { return copy * settings.variables(); }
  int plane_of(const Field& field) const {
    const int number = settings.number_of(field);
    return field.role == Role::variable ? state_plane(current) + number : plane_after_fields(number);
  }
  /// The first after so many fields.
  int plane_after_fields(int count) const {
    return state_plane(2) + ((count - settings.variables()) * settings.pixels_per_cell());
  }
  /// In the whole raster.
  Box pixels() const { return settings.pixels_of(box); }
  /// Local cell (0, 0).
  template <class T>
  T* plane(int number) const {
    return first_cell_in<T>(planes) + (number * plane_size);
  }
  /// For other planes of the same shape. Null if there are none.
  template <class T>
  T* first_cell_in(const Buffer<u8>& some) const {
    return some.size() == 0 ? nullptr
                            : reinterpret_cast<T*>(some.data()) + (margin_rows * pitch) + margin_columns;
  }
  template <class T>
  FacePlanes<T> face_planes() const {
    const Structures& structures = forcing.structures;
    return {first_cell_in<T>(structures.crossed), structures.watched, first_cell_in<T>(structures.weirs)};
  }
  /// Null for a field that the simulation does not have.
  template <class T>
  T* field(const Field& field) const {
    return settings.has(field) ? plane<T>(plane_of(field)) : nullptr;
  }

  template <class T>
  Physics<T> physics() const {
    const auto as = [](double value) { return static_cast<T>(value); };
    return {.gamma = as(settings.gamma),
            .gamma_less_one = as(settings.gamma - 1),
            .energy_per_pressure = as(1 / (settings.gamma - 1)),
            .gravity = as(settings.gravity_value / units.speed()),
            .half_theta = as(settings.theta / 2),
            .inverse_dx = as(units.speed() / settings.cell_size[0]),
            .inverse_dy = as(units.speed() / settings.cell_size[1])};
  }

  /// Null for a side that has none.
  const double* far_field_of(int side) const {
    return settings.has_far_field(side) ? forcing.far_field.data() + (3 * settings.far_cells_before(side))
                                        : nullptr;
  }
  /// The shard that lies this way, or -1. An axis with one shard wraps round by itself.
  int neighbor(int right, int up) const;
  /// Cuts cells into bands that the budget has room to copy.
  std::vector<Box> bands_of(Box cells) const;
  /// The same for pixels, which may span the whole raster.
  std::vector<Box> pixel_bands_of(Box pixels) const;
  /// The part of the footprint that is free between copies. The same on every shard.
  i64 scratch_bytes() const;
};

template <class T>
Peaks<T> peaks_of(const Subdomain& subdomain) {
  return {subdomain.field<T>(fields::max_depth), subdomain.field<T>(fields::max_speed),
          subdomain.field<T>(fields::arrival_time), static_cast<T>(subdomain.settings.arrival_depth)};
}

/// Throws BudgetError, with the shards that would do, if it does not fit. The fields are 0.
Subdomain allocate_subdomain(Communicator& team, const Settings& settings);

/// What a run that is taken up again knows, besides its options, its state and its terrain.
struct History {
  std::vector<ArrayView> records;
  Clock clock;
  Units units;  ///< of its state
  double initial_volume = 0;
  std::vector<double> far_field;
  std::vector<u8> running_pumps = {};
};

/// Without its records.
History history_of(const Subdomain& subdomain);

Subdomain start_subdomain(Communicator& team, const Settings& settings, const FlowFields& fields,
                          const History* history);
/// Collective. Changes nothing if it throws.
void replace_state(Communicator& team, Subdomain& subdomain, const std::vector<ArrayView>& state);
/// From an array of all pixels, or of this rank's. A variable's go to their cell's mean.
void load_pixels(Communicator& team, const Subdomain& subdomain, const Field& field, ArrayView array);
/// From an array of all cells.
void load_cells(const Subdomain& subdomain, const Field& field, ArrayView array);
void paint_state(const Subdomain& subdomain, const FlowFields& fields);
/// Chooses units that suit a gas, and converts the state to them.
void adopt_own_units(Communicator& team, Subdomain& subdomain);
Forcing prepare_forcing(Communicator& team, const Subdomain& subdomain, const History* history);

/// Fills the margins of some planes from the neighbours.
void exchange_halos(Communicator& team, const Subdomain& subdomain, int first_plane, int planes);
/// Fills the rest of the margins, from the cells and the halos.
void fill_state_ghosts(const Subdomain& subdomain, int copy);
void fill_terrain_ghosts(const Subdomain& subdomain, const Field& field);
/// The margins of any number of planes, where other cells lie there: a neighbour's, or across a periodic
/// side.
void share_planes(Communicator& team, const Subdomain& subdomain, int first_plane, int planes);
inline constexpr int most_subgrid_halo_planes = 4;

/// Takes in the last step's tallies, and starts another step unless the time or the step number is reached.
void tick(const Subdomain& subdomain, double until, i64 last_step);
void tick_and_fill_ghosts(const Subdomain& subdomain, double until, i64 last_step, int copy);
/// Gridded rain, losses and the peak of depth x speed, on a copy of the state that a step has written.
void pass_over_ground(const Subdomain& subdomain, int copy);
/// One shard of each process is given `readings`, and adds to them.
void advance(Communicator& team, Subdomain& subdomain, Until until, const Gauges& gauges = {},
             std::vector<GaugeReading>* readings = nullptr);

/// The largest crossing_rate. Throws, naming the cell, if the state is not valid.
double check_state(Communicator& team, const Subdomain& subdomain);
/// The integral of a field, to far below its rounding, and the same on any split.
double total_of(Communicator& team, const Subdomain& subdomain, const Field& field);

/// Only a checkpoint takes the values as they are kept: in the caller's units the smallest may lose bits.
enum class Scale : u8 { as_given, as_kept };

/// Packs local cells of a field's first plane. NODATA comes out as NaN.
Buffer<u8> pack_cells(const Subdomain& subdomain, const Field& field, Box cells,
                      Scale scale = Scale::as_given);
/// Any readable field, in the caller's units, at some of the shard's pixels of the whole raster.
Buffer<u8> pack_pixels(const Subdomain& subdomain, const Field& field, Box pixels);
/// Copies packed rows into `cells` of a wider array.
void place_cells(Device& device, const Settings& settings, const void* packed, Box cells, void* array,
                 i64 pitch);

}  // namespace shardwork::flow
