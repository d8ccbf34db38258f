// Finite-volume flow in two dimensions: the Euler equations, and shallow water over a flat bed or terrain.
#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwork/array.hpp"
#include "shardwork/execution.hpp"
#include "shardwork/flood.hpp"

namespace shardwork {

/// The conserved variables are rho, rho u, rho v and E; or h, hu and hv.
enum class Equation : std::uint8_t { euler, shallow_water };

/// A cell's variables. Shallow water leaves the last unused.
using CellState = std::array<double, 4>;

/// The cells [x_begin, x_end) by [y_begin, y_end). Row 0 is the southernmost.
struct CellBox {
  std::int64_t x_begin = 0;
  std::int64_t x_end = 0;
  std::int64_t y_begin = 0;
  std::int64_t y_end = 0;
};

enum class SideKind : std::uint8_t {
  wall,
  periodic,
  outflow,  ///< waves leave: there is no gradient across it, or for a flood the water outside stays as it
            ///< began
  fixed,
  open,   ///< for floods: water falls freely over the edge, and none returns
  level,  ///< for floods: the water outside stands at a given level
};

struct Side {
  SideKind kind = SideKind::wall;
  CellState state{};  ///< conserved, for `fixed`
  TimeSeries level;   ///< linear between its times
};

/// There may be any number. So many boxes of cells are poured by the scheme itself, at no cost.
inline constexpr int max_inflows = 16;

struct Inflow {
  CellBox cells;
  TimeSeries discharge;  ///< volume a second, linear between its times, spread evenly
  Shape shape = {};      ///< if it has parts, it takes the place of `cells`
};

struct FlowOptions {
  Equation equation = Equation::euler;
  /// lax-friedrichs, force, hll, hll2, kp07 or kp07-split; hllc for Euler, waf for shallow water.
  /// Floods have one scheme, well-balanced, which kp07-split then stands for.
  std::string scheme = "kp07-split";
  std::array<std::int64_t, 2> cells{};  ///< nx and ny of the whole grid; 0 takes them from the arrays
  Dtype precision = Dtype::float32;     ///< or float64
  std::array<double, 2> cell_size{1, 1};
  std::array<double, 2> origin{};  ///< the south-west corner
  std::array<Side, 4> sides;       ///< west, east, south, north
  double gamma = 1.4;
  std::optional<double> gravity;  ///< Euler: towards the south, by default 0. Shallow water: by default 9.81
  std::optional<double> cfl;      ///< by default the scheme's stable Courant number
  double theta = 1.3;             ///< of the generalised minmod limiter, from 1 to 2

  // Any of the next three, a bed, or an open or level side makes shallow water a flood. Floods are in metres
  // and seconds.
  double manning = 0;
  TimeSeries rain;  ///< depth a second; each value holds until the next time
  std::vector<Inflow> inflows;
  bool nodata_is_outlet = false;  ///< cells whose bed is NaN swallow water; else they are walls
  double arrival_depth = 0.01;    ///< water has arrived when it is deeper than this

  Execution execution;
  std::string start = {};  ///< the date of time 0 in ISO 8601, if it has one; it changes no result

  // Any of these makes shallow water a flood too.
  std::vector<HeldLevel> levels = {};
  std::vector<Outlet> outlets = {};
  std::vector<Weir> weirs = {};
  std::vector<Culvert> culverts = {};
  std::vector<Pump> pumps = {};
  std::vector<CrossSection> sections = {};
  std::vector<Soil> soils = {};  ///< with several, FlowFields::soil says which lies where
  RainGrid rain_grid = {};       ///< falls besides `rain`
  bool records_hazard = false;   ///< keeps the peak of depth x speed
  /// The flow is computed on cells of so many pixels a side, which know the terrain within them. `cells`,
  /// `cell_size`, and every array that goes in or comes out, are still those of the pixels.
  int coarsen = 1;
};

/// The cells whose centres lie in a box, and within `radius` of `centre`.
struct Region {
  static constexpr double far = std::numeric_limits<double>::infinity();
  CellState primitive{};  ///< rho, u, v and p; or h, u and v
  std::array<double, 2> x{-far, far};
  std::array<double, 2> y{-far, far};
  std::array<double, 2> centre{};
  double radius = far;
};

/// Arrays are ny x nx, of any type. With ranks they may hold just the rank's subdomain.
/// The state is built in this order, from whichever are given.
struct FlowFields {
  std::optional<ArrayView> bed;
  std::optional<ArrayView> manning;
  std::vector<ArrayView> state;  ///< one for each conserved variable
  std::string pattern;           ///< the formula of a built-in case
  std::uint64_t seed = 0;
  std::optional<double> level;  ///< for floods: still water up to here
  std::vector<Region> regions;
  std::optional<ArrayView> soil = {};  ///< a place in FlowOptions::soils
};

struct FlowCase {
  FlowOptions options;
  FlowFields fields;
  double until = 0;
};

std::vector<std::string> flow_case_names();
/// A built-in case, on its usual grid or on `cells`.
FlowCase flow_case(const std::string& name, std::optional<std::array<std::int64_t, 2>> cells = {});

CellState conserved_from(const FlowOptions& options, const CellState& primitive);

/// The shards across and up that leave the least halo. Throws, with the most that fit, if there are too many.
std::array<int, 2> process_grid(std::array<std::int64_t, 2> cells, int shards);
CellBox subdomain(std::array<std::int64_t, 2> cells, int shard, int shards, int coarsen = 1);

/// For each of `cells`, by row, the last of the areas that holds its centre, or -1. Of `grid` it needs the
/// cells, their size and the origin.
std::vector<std::int32_t> areas_over(const std::vector<Shape>& areas, const FlowOptions& grid, CellBox cells);

/// Volumes since the start. `error` is what the others leave unexplained.
struct VolumeLedger {
  double initial = 0;
  double entered = 0;
  double left = 0;
  double stored = 0;
  double error = 0;
  double rain = 0;  ///< a part of `entered`
  double lost = 0;  ///< to the ground; no part of `left`
};

/// When to stop advancing: at whichever comes first. The last step is shortened to end on `time`.
struct Until {
  double time = std::numeric_limits<double>::infinity();
  std::int64_t steps = std::numeric_limits<std::int64_t>::max();  ///< further ones
};

/// The first multiple of `interval` after `time`. It counts in decimal, so that three times 0.1 is 0.3.
double next_multiple(double interval, double time);

struct GaugeReading {
  double time = 0;
  std::vector<CellState> states;   ///< conserved, one for each gauge
  std::vector<double> flows = {};  ///< during the step that reaches that time; see `flows`
};

/// Gauges only observe: a reading is interpolated between the two steps round it, and shortens neither.
struct Gauges {
  std::vector<std::array<std::int64_t, 2>> cells;  ///< column and row
  double every = 0;                                ///< they are read at each multiple of this time
  std::vector<GaugeReading> readings = {};
};

/// How every checkpoint begins.
inline constexpr std::string_view checkpoint_magic = "SWFLOWCP";

/// With ranks every call that does work is collective.
class Simulation {
 public:
  Simulation(const FlowOptions& options, const FlowFields& fields);
  Simulation(Simulation&&) noexcept;
  Simulation& operator=(Simulation&&) noexcept;
  ~Simulation();

  /// Carries on from a checkpoint, on any split, to the same bytes.
  static Simulation resume(const std::filesystem::path& checkpoint, const Execution& execution = {});
  /// What the checkpoint that it resumed from was saved with.
  const std::string& note() const;

  /// Throws InputError, with the cell and the step, if the state turns non-finite or negative.
  /// A progress function that throws stops it between two steps, and it can go on from there.
  void advance(Until until);
  /// Adds the readings after the present time, up to and at the end, on every rank.
  void advance(Until until, Gauges& gauges);

  double time() const;
  std::int64_t steps() const;
  /// With every default filled in.
  const FlowOptions& options() const;
  /// `seconds` and `bytes_exchanged` add up all calls of `advance`.
  const Report& report() const;
  Context context() const;
  /// Of the conserved variables, and of a flood's records.
  Digest digest() const;

  int variables() const;
  /// The conserved variables; for a flood then max_depth, max_speed, arrival_time, those that it has of
  /// max_depth_speed, infiltrated, bed, manning and soil; and level, max_level, u, v, speed and perhaps
  /// hazard.
  std::vector<std::string> field_names() const;
  /// The cells that this process holds.
  CellBox own_cells() const;

  // These call the functions below.
  void save(const std::filesystem::path& checkpoint, const std::string& note = "") const;
  Slice fields(int first, int count, Location location = {}) const;
  Slice gather(int field, CellBox cells) const;
  std::vector<double> totals() const;
  std::optional<VolumeLedger> ledger() const;

  /// For the library's own operations.
  struct State;
  State& state() const { return *state_; }

 private:
  explicit Simulation(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

/// Writes a checkpoint atomically. `note` comes back from `note()` after resuming.
void save_checkpoint(const Simulation& simulation, const std::filesystem::path& path,
                     const std::string& note = "");
/// A copy of this process's cells: `count` fields from `first`, one above the other.
Slice copy_fields(const Simulation& simulation, int first, int count, Location location = {});
/// A copy of any cells of one field, on the host of the first rank. Others get no rows.
Slice gather_field(const Simulation& simulation, int field, CellBox cells);
/// The integral of each conserved variable.
std::vector<double> conserved_totals(const Simulation& simulation);
/// Whether a run's ledger has the columns rain and lost.
inline bool itemizes_ledger(const FlowOptions& options) {
  return !options.soils.empty() || !options.rain_grid.times.empty();
}
/// None unless it is a flood.
std::optional<VolumeLedger> volume_ledger(const Simulation& simulation);
/// Of the held levels, outlets, weirs, culverts, pumps and sections, in that order.
std::vector<std::string> flow_names(const FlowOptions& options);
/// The volume a second through each of those in the last step, or 0 if none was taken since a start or a
/// change. It is positive out of the domain, and from a culvert's first end to its second.
std::vector<double> flows(const Simulation& simulation);

/// Replaces the conserved variables, given as for FlowFields. The ledger books the difference. If they are
/// not valid, the simulation stays as it was.
void set_state(Simulation& simulation, const std::vector<ArrayView>& state);
/// Takes from `options` the rain, the inflows, the sides' levels and states, and all that has a flow.
void set_forcing(Simulation& simulation, const FlowOptions& options);

/// It reads the cell that holds this point.
struct Gauge {
  std::string name;
  double x = 0;
  double y = 0;
};

/// When a run ends, and when it stops for a frame. It does so at its end too.
struct Schedule {
  double until = std::numeric_limits<double>::infinity();
  std::optional<double> every = {};  ///< a frame at each multiple of this time
  std::vector<double> times = {};    ///< further frames
  std::vector<Gauge> gauges = {};
  std::optional<double> gauge_every = {};  ///< by default a 500th of `until`
};

/// With its default filled in. Throws InputError if a run that is at time `now` cannot follow it.
Schedule checked_schedule(Schedule schedule, double now, bool has_step_limit, bool has_flows = false);

/// The first column is "time".
struct TimeTable {
  std::vector<std::string> columns;
  std::vector<std::vector<double>> rows;
};

/// With ranks, the gauges' values are those of the first.
struct RunRecords {
  /// A row at the start, at each multiple of `gauge_every`, and at `until`. Each gauge has a column
  /// NAME_FIELD for each conserved variable, or in a flood for level, depth and speed. NAME_flow follows
  /// for each of `flow_names`.
  TimeTable gauges;
  /// A flood's volumes at each frame: initial, in, out, stored and error; with soils or gridded rain, then
  /// rain and lost.
  TimeTable ledger;
};

/// Takes a simulation along a schedule, and keeps its records. With ranks it is collective.
class FlowRun {
 public:
  /// The run ends after `steps` further steps, if that is sooner. A new run's first frame is the present
  /// state. One that is resumed is given its `earlier` records. The simulation must outlive the run.
  FlowRun(Simulation& simulation, const Schedule& schedule, std::optional<std::int64_t> steps = {},
          std::optional<RunRecords> earlier = {});

  /// Goes on to the next frame, or by `most_steps` if that is sooner. Returns whether it has reached a frame,
  /// which a run that is over never does.
  bool advance(std::int64_t most_steps = Until().steps);
  /// The same, but it pauses at the time `pause`, if that is sooner.
  bool advance(std::int64_t most_steps, double pause);

  bool is_over() const;
  /// From 0 to 1.
  double fraction_done() const;
  const RunRecords& records() const { return records_; }

 private:
  double value_at(int field, std::array<std::int64_t, 2> cell) const;
  void record_readings();
  void read_gauges_now();
  void record_ledger();

  Simulation& simulation_;
  Schedule schedule_;
  std::int64_t first_step_;
  std::int64_t last_step_;
  bool is_flood_;
  std::vector<std::string> flow_names_;
  std::vector<std::array<std::int64_t, 2>> gauge_cells_;
  std::vector<double> gauge_beds_;
  Gauges sampled_;
  RunRecords records_;
};

}  // namespace shardwork
