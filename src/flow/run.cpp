// A run: advances a simulation from frame to frame, through its public calls, and keeps its tables.
#include <algorithm>
#include <cmath>
#include <utility>

#include "device/message.hpp"
#include "flow/fields.hpp"
#include "shardwork/flow.hpp"

namespace shardwork {
namespace {

using Cell = std::array<i64, 2>;

/// The count of fields if there is no such field.
int number_of(const Simulation& simulation, const flow::Field& field) {
  const std::vector<std::string> names = simulation.field_names();
  return static_cast<int>(std::ranges::find(names, field.name) - names.begin());
}

/// A gauge on the east or the north edge belongs to the last cell.
Cell cell_of(const Gauge& gauge, const FlowOptions& options) {
  const std::array position{gauge.x, gauge.y};
  const auto far_edge = [&](std::size_t axis) {
    return options.origin[axis] + (static_cast<double>(options.cells[axis]) * options.cell_size[axis]);
  };
  Cell cell{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const double index = (position[axis] - options.origin[axis]) / options.cell_size[axis];
    if (!(index >= 0 && index <= static_cast<double>(options.cells[axis]))) {
      throw InputError(message("gauge ", gauge.name, " at (", gauge.x, ", ", gauge.y,
                               ") lies outside the grid: x ", options.origin[0], " to ", far_edge(0), ", y ",
                               options.origin[1], " to ", far_edge(1)));
    }
    cell[axis] = lesser(static_cast<i64>(index), options.cells[axis] - 1);
  }
  return cell;
}

std::vector<std::string> gauge_columns(const std::vector<Gauge>& gauges,
                                       const std::vector<std::string>& quantities) {
  std::vector<std::string> columns{"time"};
  for (const Gauge& gauge : gauges) {
    for (const std::string& quantity : quantities) columns.push_back(gauge.name + '_' + quantity);
  }
  return columns;
}

void set_columns(TimeTable& table, std::vector<std::string> columns) {
  const auto fits = [&](const std::vector<double>& row) { return row.size() == columns.size(); };
  if (!table.rows.empty() && (table.columns != columns || !std::ranges::all_of(table.rows, fits)))
    throw InputError("the earlier records have other columns: a run's gauges cannot change");
  table.columns = std::move(columns);
}

bool ends_at(const TimeTable& table, double time) {
  return !table.rows.empty() && table.rows.back().front() == time;
}

double next_frame(const Schedule& schedule, double now) {
  double frame = schedule.until;
  if (schedule.every) frame = lesser(frame, next_multiple(*schedule.every, now));
  for (const double time : schedule.times) {
    if (time > now) frame = lesser(frame, time);
  }
  return frame;
}

i64 last_step_of(i64 first_step, i64 steps) {
  if (steps < 0) throw InputError(message("cannot take ", steps, " steps"));
  return first_step + lesser(steps, Until().steps - 1 - first_step);
}

}  // namespace

FlowRun::FlowRun(Simulation& simulation, const Schedule& schedule, std::optional<i64> steps,
                 std::optional<RunRecords> earlier)
    : simulation_(simulation),
      schedule_(checked_schedule(schedule, simulation.time(), steps.has_value(),
                                 !flow_names(simulation.options()).empty())),
      first_step_(simulation.steps()),
      last_step_(last_step_of(first_step_, steps.value_or(Until().steps))),
      is_flood_(number_of(simulation, flow::fields::bed) < std::ssize(simulation.field_names())),
      flow_names_(flow_names(simulation.options())) {
  for (const Gauge& gauge : schedule_.gauges) {
    gauge_cells_.push_back(cell_of(gauge, simulation.options()));
    if (is_flood_)
      gauge_beds_.push_back(value_at(number_of(simulation, flow::fields::bed), gauge_cells_.back()));
  }
  if (schedule_.gauge_every) sampled_ = {gauge_cells_, *schedule_.gauge_every};

  std::vector<std::string> quantities = simulation.field_names();
  quantities.resize(simulation.variables());
  if (is_flood_) quantities = {"level", "depth", "speed"};
  if (earlier) records_ = std::move(*earlier);
  std::vector<std::string> columns = gauge_columns(schedule_.gauges, quantities);
  for (const std::string& name : flow_names_) columns.push_back(name + "_flow");
  set_columns(records_.gauges, columns);
  columns = {"time", "initial", "in", "out", "stored", "error"};
  if (itemizes_ledger(simulation.options())) columns.insert(columns.end(), {"rain", "lost"});
  set_columns(records_.ledger, columns);
  if (earlier) return;
  read_gauges_now();
  record_ledger();
}

bool FlowRun::is_over() const {
  return simulation_.time() >= schedule_.until || simulation_.steps() >= last_step_;
}

double FlowRun::fraction_done() const {
  if (is_over()) return 1;
  return greater(
      simulation_.time() / schedule_.until,
      static_cast<double>(simulation_.steps() - first_step_) / static_cast<double>(last_step_ - first_step_));
}

bool FlowRun::advance(i64 most_steps) { return advance(most_steps, Until().time); }

bool FlowRun::advance(i64 most_steps, double pause) {
  if (is_over()) return false;
  if (flow_names(simulation_.options()) != flow_names_)
    throw InputError(
        "a run reports the same flows throughout: keep the names of its structures and sections");
  const double frame = next_frame(schedule_, simulation_.time());
  try {
    simulation_.advance({lesser(frame, pause), lesser(most_steps, last_step_ - simulation_.steps())},
                        sampled_);
  } catch (...) {
    record_readings();  // those before a failure may explain it
    throw;
  }
  record_readings();
  if (simulation_.time() == schedule_.until) read_gauges_now();
  const bool is_frame = simulation_.time() == frame || simulation_.steps() == last_step_;
  if (is_frame) record_ledger();
  return is_frame;
}

double FlowRun::value_at(int field, Cell cell) const {
  const auto [column, row] = cell;
  const Slice value = simulation_.gather(field, {column, column + 1, row, row + 1});
  if (value.rows == 0) return 0;
  return value.dtype == Dtype::float32 ? *static_cast<const float*>(value.data)
                                       : *static_cast<const double*>(value.data);
}

void FlowRun::record_readings() {
  for (const GaugeReading& reading : std::exchange(sampled_.readings, {})) {
    std::vector<double>& row = records_.gauges.rows.emplace_back(1, reading.time);
    for (std::size_t gauge = 0; gauge < reading.states.size(); ++gauge) {
      const CellState& state = reading.states[gauge];
      if (is_flood_) {
        const auto [depth, east, north, unused] = state;
        const double speed = depth == 0 ? 0 : std::sqrt((east * east) + (north * north)) / depth;
        row.insert(row.end(), {gauge_beds_[gauge] + depth, depth, speed});
      } else {
        row.insert(row.end(), state.begin(), state.begin() + simulation_.variables());
      }
    }
    row.insert(row.end(), reading.flows.begin(), reading.flows.end());
  }
}

void FlowRun::read_gauges_now() {
  if (records_.gauges.columns.size() == 1 || ends_at(records_.gauges, simulation_.time())) return;
  GaugeReading reading{simulation_.time(), {}, flows(simulation_)};
  for (const Cell cell : gauge_cells_) {
    CellState& state = reading.states.emplace_back();
    for (int variable = 0; variable < simulation_.variables(); ++variable)
      state[variable] = value_at(variable, cell);
  }
  sampled_.readings.push_back(std::move(reading));
  record_readings();
}

void FlowRun::record_ledger() {
  if (ends_at(records_.ledger, simulation_.time())) return;
  if (const std::optional<VolumeLedger> ledger = simulation_.ledger()) {
    records_.ledger.rows.push_back({simulation_.time(), ledger->initial, ledger->entered, ledger->left,
                                    ledger->stored, ledger->error, ledger->rain, ledger->lost});
    records_.ledger.rows.back().resize(records_.ledger.columns.size());
  }
}

}  // namespace shardwork
