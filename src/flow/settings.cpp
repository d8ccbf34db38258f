#include "flow/settings.hpp"

#include <algorithm>
#include <cmath>

#include "device/message.hpp"

namespace shardwork {
namespace flow {
namespace {

constexpr const char* flood_scheme = "well-balanced";

struct SchemeEntry {
  const char* name;
  Scheme id;
  double courant;
  std::vector<Model> models;
};

const std::vector<SchemeEntry>& schemes() {
  using enum Model;
  static const std::vector<SchemeEntry> entries{
      {"lax-friedrichs", Scheme::lax_friedrichs, 0.45, {gas, water}},
      {"force", Scheme::force, 0.9, {gas, water}},
      {"hll", Scheme::hll, 0.9, {gas, water}},
      {"hll2", Scheme::hll2, 0.9, {gas, water}},
      {"kp07", Scheme::kp07, 0.45, {gas, water}},
      {"kp07-split", Scheme::kp07_split, 0.9, {gas, water}},
      {"waf", Scheme::waf, 0.9, {water}},
      {"hllc", Scheme::hllc, 0.45, {gas}},
      {flood_scheme, Scheme::well_balanced, 0.9, {flood}},
  };
  return entries;
}

const SchemeEntry& find_scheme(Model model, std::string name) {
  if (model == Model::flood && name == FlowOptions().scheme) name = flood_scheme;
  std::string known;
  for (const SchemeEntry& entry : schemes()) {
    if (std::ranges::count(entry.models, model) == 0) continue;
    if (name == entry.name) return entry;
    known += (known.empty() ? "" : ", ") + std::string(entry.name);
  }
  if (model == Model::flood)
    throw InputError(
        message("floods take the scheme kp07-split, which for them means ", known, ", not ", name));
  throw InputError(message(model == Model::gas ? "Euler" : "shallow water", " has no scheme '", name,
                           "': use one of ", known));
}

void require(bool holds, const std::string& name, const char* rule, double value) {
  if (!holds || !std::isfinite(value)) throw InputError(message(name, " must be ", rule, ", not ", value));
}

void check_series(const TimeSeries& series, const std::string& name, bool may_be_negative) {
  if (series.times.empty() || series.times.size() != series.values.size())
    throw InputError(name + " needs a value for each time, and at least one");
  for (std::size_t row = 0; row < series.times.size(); ++row) {
    require(row == 0 || series.times[row] > series.times[row - 1], "the times of " + name, "ascending",
            series.times[row]);
    if (!std::isfinite(series.values[row]) || (!may_be_negative && series.values[row] < 0))
      throw InputError(message(name, " at time ", series.times[row], " must be finite",
                               may_be_negative ? "" : ", and 0 or more"));
  }
}

void check_sides(const Settings& settings) {
  for (std::size_t number = 0; number < settings.sides.size(); ++number) {
    const Side& side = settings.sides[number];
    const std::string name = side_names[number];
    if (side.kind > SideKind::level) throw InputError("the kind of the " + name + " side is unknown");
    if (side.kind == SideKind::periodic && settings.sides[number ^ 1].kind != SideKind::periodic)
      throw InputError(
          message("the ", name, " side is periodic, so the ", side_names[number ^ 1], " side must be too"));
    if (side.kind == SideKind::level) check_series(side.level, "the level on the " + name + " side", true);
  }
}

void check_flood(const Settings& settings) {
  require(settings.manning >= 0 && settings.manning <= 100, "Manning's n", "between 0 and 100",
          settings.manning);
  require(settings.arrival_depth >= 0, "the arrival depth", "0 or more", settings.arrival_depth);
  if (!settings.rain.times.empty() || !settings.rain.values.empty())
    check_series(settings.rain, "the rain", false);
  if (settings.inflows.size() > max_inflows)
    throw InputError(
        message("there are ", settings.inflows.size(), " inflows, and the limit is ", max_inflows));
  for (const Inflow& inflow : settings.inflows)
    check_series(inflow.discharge, "an inflow's discharge", false);
}

bool describes_flood(const FlowOptions& options, const FlowFields& fields) {
  const auto is_for_floods = [](const Side& side) {
    return side.kind == SideKind::open || side.kind == SideKind::level;
  };
  return fields.bed || fields.manning || fields.level || options.manning != 0 ||
         !options.rain.values.empty() || !options.inflows.empty() ||
         std::ranges::any_of(options.sides, is_for_floods);
}

Model model_of(const FlowOptions& options, const FlowFields& fields) {
  if (options.equation == Equation::shallow_water)
    return describes_flood(options, fields) || options.scheme == flood_scheme ? Model::flood : Model::water;
  if (options.equation != Equation::euler) throw InputError("the equation is unknown");
  if (describes_flood(options, fields))
    throw InputError("a bed, friction, rain, inflow, a level and open sides are for shallow water");
  return Model::gas;
}

}  // namespace

std::vector<Field> Settings::fields_of(Role role) const {
  std::vector<Field> found = fields;
  std::erase_if(found, [&](const Field& field) { return field.role != role; });
  return found;
}

i64 Settings::far_cells_before(int side) const {
  i64 count = 0;
  for (int each = 0; each < side; ++each) count += has_far_field(each) ? edge_of(cells, each).size() : 0;
  return count;
}

std::vector<Field> fields_of_model(Model model, bool has_manning_field) {
  using namespace fields;
  if (model == Model::gas) return {rho, rho_u, rho_v, total_energy};
  if (model == Model::water) return {h, hu, hv};
  std::vector<Field> of_flood{h, hu, hv, max_depth, max_speed, arrival_time, bed};
  if (has_manning_field) of_flood.push_back(manning);
  return of_flood;
}

Settings check_settings(const FlowOptions& options, const FlowFields& fields) {
  const Model model = model_of(options, fields);
  const bool is_gas = model == Model::gas;
  const SchemeEntry& scheme = find_scheme(model, options.scheme);
  Settings settings{options,
                    model,
                    scheme.id,
                    options.gravity.value_or(is_gas ? 0 : 9.81),
                    options.cfl.value_or(scheme.courant),
                    fields_of_model(model, fields.manning.has_value())};
  settings.scheme = scheme.name;
  settings.gravity = settings.gravity_value;
  settings.cfl = settings.courant;
  if (const auto first = fields.state.empty() ? fields.bed : fields.state.front();
      first && options.cells == GridSize{})
    settings.cells = {first->columns, first->rows};

  check_cells(settings.cells);
  if (options.precision != Dtype::float32 && options.precision != Dtype::float64)
    throw InputError("the precision must be float32 or float64");
  for (const double size : options.cell_size)
    require(size > 1e-30 && size < 1e30, "a cell's size", "positive", size);
  for (const double corner : options.origin) require(true, "the origin", "finite", corner);
  require(options.gamma > 1, "gamma", "above 1", options.gamma);
  require(is_gas || settings.gravity_value > 0, "gravity", is_gas ? "finite" : "positive",
          settings.gravity_value);
  require(settings.courant > 0 && settings.courant <= scheme.courant / 0.9,
          "the Courant number of " + settings.scheme,
          scheme.courant > 0.5 ? "above 0 and at most 1" : "above 0 and at most 0.5", settings.courant);
  require(options.theta >= 1 && options.theta <= 2, "theta", "between 1 and 2", options.theta);
  check_sides(settings);
  if (model == Model::flood) check_flood(settings);
  if (fields.level) require(true, "the initial level", "finite", *fields.level);
  if (!fields.state.empty() && std::ssize(fields.state) != settings.variables())
    throw InputError(
        message("the state must have ", settings.variables(), " variables, not ", fields.state.size()));
  return settings;
}

}  // namespace flow

CellState conserved_from(const FlowOptions& options, const CellState& primitive) {
  const auto [density, u, v, pressure] = primitive;
  const double energy = (pressure / (options.gamma - 1)) + (0.5 * density * ((u * u) + (v * v)));
  return {density, density * u, density * v, options.equation == Equation::euler ? energy : 0};
}

}  // namespace shardwork
