// What one shard holds of a simulation, and the operations on it. Those that take a team are collective.
#pragma once

#include <functional>

#include "device/buffer.hpp"
#include "flow/settings.hpp"
#include "team/communicator.hpp"

namespace shardwork::flow {

/// A time series on the device.
struct Series {
  const double* times = nullptr;
  const double* values = nullptr;
  i64 size = 0;
};

/// What the clock needs to know besides the state.
struct Forcing {
  double least_rate = 0;  ///< from fixed sides and the far field
  Series rain;
  double land_cells = 0;
  Series inflows[max_inflows];
  double inflow_cells[max_inflows] = {};
  Series levels[4];
  double lowest_beds[4] = {};
};

struct Subdomain {
  Settings settings;
  Grid grid{};
  int shard = 0;
  Box box;  ///< in the whole grid

  /// Two copies of the state and then the other fields, each a plane with a margin for ghost cells.
  Buffer<u8> planes;
  i64 pitch = 0;
  i64 plane_size = 0;
  int current = 0;  ///< the copy that holds the state
  Buffer<u8> outgoing;
  Buffer<u8> incoming;

  Clock now;  ///< as it was last read
  Buffer<Clock> clock;
  Buffer<Tally> tally;
  Buffer<Tally> tallies;  ///< every shard's

  Forcing forcing;
  std::vector<Buffer<double>> series;
  Buffer<Box> inflow_boxes;
  Buffer<u32> was_ever_wet;
  double initial_volume = 0;
  /// The water beyond a flood's outflow sides: the first state of each cell on them, side after side. Water
  /// that merely copied the cell inside could, over an uneven bed, rise or drain without end.
  Buffer<double> far_field;

  // Kernels read a whole strip to the right of a cell, twice their reach to its left, and a row ahead.
  static constexpr i64 margin_columns = 8;
  static constexpr i64 margin_rows = 4;

  Device& device() const { return planes.device(); }
  Box local() const { return to_local(box); }
  Box to_local(Box cells) const { return cells.moved(-box.columns.begin, -box.rows.begin); }
  i64 item_bytes() const { return size_of(settings.precision); }
  i64 wet_pitch() const { return divide_up(box.columns.size(), wet_block); }

  int state_plane(int copy) const { return copy * settings.variables(); }
  int plane_of(int field) const {
    return field + (field < settings.variables() ? state_plane(current) : settings.variables());
  }
  /// Local cell (0, 0).
  template <class T>
  T* plane(int number) const {
    return reinterpret_cast<T*>(planes.data()) + (number * plane_size) + (margin_rows * pitch) +
           margin_columns;
  }
  template <class T>
  T* field(int number) const {
    return plane<T>(plane_of(number));
  }

  /// The shard that lies this way, or -1. An axis with one shard wraps round by itself.
  int neighbor(int right, int up) const;
  /// Cuts cells into bands that the budget has room to copy.
  std::vector<Box> bands_of(Box cells) const;
};

/// Throws BudgetError, with the shards that would do, if it does not fit. The fields are 0.
Subdomain allocate_subdomain(Communicator& team, const Settings& settings);

/// A flood's records, and the clock, when a run is taken up again.
struct History {
  std::vector<ArrayView> records;
  Clock clock;
  double initial_volume = 0;
  std::vector<double> far_field;
};

Subdomain start_subdomain(Communicator& team, const Settings& settings, const FlowFields& fields,
                          const History* history);
void paint_state(const Subdomain& subdomain, const FlowFields& fields);
void prepare_forcing(Communicator& team, Subdomain& subdomain);

/// Fills the margins of some planes from the neighbours.
void exchange_halos(Communicator& team, const Subdomain& subdomain, int first_plane, int planes);
/// From the present state, unless an earlier one is given. Returns its largest crossing_rate.
double keep_far_field(Communicator& team, Subdomain& subdomain, const History* history);
/// Fills the rest of the margins, from the cells and the halos.
void fill_state_ghosts(const Subdomain& subdomain, int copy);
void fill_terrain_ghosts(const Subdomain& subdomain, int field);

/// Takes in the last step's tallies, and starts another step unless the time or the step number is reached.
void tick(const Subdomain& subdomain, double until, i64 last_step);
void advance(Communicator& team, Subdomain& subdomain, Until until);

/// The largest crossing_rate. Throws, naming the cell, if the state is not valid.
double check_state(Communicator& team, const Subdomain& subdomain);
/// The integral of a field, to far below its rounding, and the same on any split.
double total_of(Communicator& team, const Subdomain& subdomain, int field);

/// Packs local cells of a field. NODATA comes out as NaN.
Buffer<u8> pack_cells(const Subdomain& subdomain, int field, Box cells);
/// Copies packed rows into `cells` of a wider array.
void place_cells(Device& device, const Settings& settings, const void* packed, Box cells, void* array,
                 i64 pitch);

}  // namespace shardwork::flow
