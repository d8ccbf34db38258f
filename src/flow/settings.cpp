#include "flow/settings.hpp"

#include <algorithm>
#include <cmath>

#include "device/message.hpp"
#include "flow/forcing/checks.hpp"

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

bool describes_flood(const FlowOptions& options, const FlowFields& fields) {
  const auto is_for_floods = [](const Side& side) {
    return side.kind == SideKind::open || side.kind == SideKind::level;
  };
  return fields.bed || fields.manning || fields.level || options.manning != 0 ||
         !options.rain.values.empty() || !options.inflows.empty() ||
         std::ranges::any_of(options.sides, is_for_floods) || !flow_names(options).empty() ||
         !options.soils.empty() || !options.rain_grid.times.empty() || options.records_hazard ||
         options.coarsen != 1;
}

void use_coarse_cells(Settings& settings) {
  settings.pixels = settings.cells;
  settings.pixel_size = settings.cell_size;
  settings.cells = coarse_cells(settings.pixels, settings.coarsen);
  for (double& size : settings.cell_size) size *= settings.coarsen;
  for (std::size_t side = 0; settings.has_subgrid() && side < settings.sides.size(); ++side) {
    if (settings.sides[side].kind == SideKind::fixed)
      throw InputError("with coarsen, a side cannot have a fixed state");
    if (settings.sides[side].kind == SideKind::periodic && settings.pixels[side / 2] % settings.coarsen != 0)
      throw InputError("between periodic sides the count of cells must be a multiple of coarsen");
  }
}

Model model_of(const FlowOptions& options, const FlowFields& fields) {
  if (options.equation == Equation::shallow_water)
    return describes_flood(options, fields) || options.scheme == flood_scheme ? Model::flood : Model::water;
  if (options.equation != Equation::euler) throw InputError("the equation is unknown");
  if (describes_flood(options, fields))
    throw InputError(
        "a bed, friction, rain, inflow, a level, open sides, structures and coarsen are for shallow water");
  return Model::gas;
}

}  // namespace

std::vector<Field> Settings::fields_of(Role role) const {
  std::vector<Field> found = fields;
  std::erase_if(found, [&](const Field& field) { return field.role != role; });
  return found;
}

FlowOptions Settings::given_options() const {
  FlowOptions options = *this;
  options.cells = pixels;
  options.cell_size = pixel_size;
  return options;
}

std::vector<Field> Settings::readable_fields() const {
  using namespace flow::fields;
  std::vector<Field> all = fields;
  if (model == Model::flood) all.insert(all.end(), {level, max_level, u, v, speed});
  if (records_hazard) all.push_back(hazard);
  return all;
}

i64 Settings::far_cells_before(int side) const {
  i64 count = 0;
  for (int each = 0; each < side; ++each) count += has_far_field(each) ? edge_of(cells, each).size() : 0;
  return count;
}

std::vector<Field> fields_of_model(Model model, const FlowOptions& options, Rasters rasters) {
  using namespace fields;
  if (model == Model::gas) return {rho, rho_u, rho_v, total_energy};
  if (model == Model::water) return {h, hu, hv};
  std::vector<Field> of_flood{h, hu, hv, max_depth, max_speed, arrival_time};
  if (options.records_hazard) of_flood.push_back(max_depth_speed);
  if (!options.soils.empty()) of_flood.push_back(infiltrated);
  of_flood.push_back(bed);
  if (rasters.has_manning) of_flood.push_back(manning);
  if (rasters.has_soil) of_flood.push_back(soil);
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
                    fields_of_model(model, options, {fields.manning.has_value(), fields.soil.has_value()})};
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
  use_coarse_cells(settings);
  if (model == Model::flood) check_flood(settings);
  if (fields.level) require(true, "the initial level", "finite", *fields.level);
  if (!fields.state.empty() && std::ssize(fields.state) != settings.variables())
    throw InputError(
        message("the state must have ", settings.variables(), " variables, not ", fields.state.size()));
  return settings;
}

Settings with_forcing(Settings settings, const FlowOptions& options) {
  if (!std::ranges::equal(settings.sides, options.sides, {}, &Side::kind, &Side::kind))
    throw InputError("a side can be given another level or state, but cannot change its kind");
  if (settings.model != Model::flood && describes_flood(options, {}))
    throw InputError("only a flood takes rain, inflows and structures: give it a bed when it starts");
  settings.sides = options.sides;
  settings.rain = options.rain;
  settings.rain_grid = options.rain_grid;
  settings.inflows = options.inflows;
  settings.levels = options.levels;
  settings.outlets = options.outlets;
  settings.weirs = options.weirs;
  settings.culverts = options.culverts;
  settings.pumps = options.pumps;
  settings.sections = options.sections;
  check_sides(settings);
  if (settings.model == Model::flood) check_flood(settings);
  return settings;
}

}  // namespace flow

std::vector<std::string> flow_names(const FlowOptions& options) {
  std::vector<std::string> names;
  const auto add = [&](const auto&... lists) {
    const auto add_list = [&](const auto& list) {
      for (const auto& each : list) names.push_back(each.name);
    };
    (add_list(lists), ...);
  };
  add(options.levels, options.outlets, options.weirs, options.culverts, options.pumps, options.sections);
  return names;
}

CellState conserved_from(const FlowOptions& options, const CellState& primitive) {
  const auto [density, u, v, pressure] = primitive;
  const double energy = (pressure / (options.gamma - 1)) + (0.5 * density * ((u * u) + (v * v)));
  return {density, density * u, density * v, options.equation == Equation::euler ? energy : 0};
}

}  // namespace shardwork
