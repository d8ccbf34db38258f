// The built-in cases.
#include "flow/grid/partition.hpp"

namespace shardwork {
namespace {

using enum SideKind;
constexpr double far = Region::far;

struct BuiltIn {
  std::string name;
  Equation equation;
  flow::GridSize cells;
  std::array<double, 4> extent;   // west, east, south, north
  std::array<SideKind, 2> sides;  // in x and in y
  double until;
  std::vector<Region> regions = {};  // none for a case that has a pattern
};

const std::vector<BuiltIn>& built_ins() {
  constexpr Equation gas = Equation::euler;
  constexpr Equation water = Equation::shallow_water;
  static const std::vector<BuiltIn> cases{
      {"kelvin-helmholtz", gas, {512, 256}, {0, 2, 0, 1}, {periodic, periodic}, 2},
      {"rayleigh-taylor", gas, {128, 384}, {-0.25, 0.25, -0.75, 0.75}, {wall, wall}, 8.5},
      {"shock-bubble",
       gas,
       {1024, 256},
       {0, 4, 0, 1},
       {outflow, wall},
       0.6,
       {{{1, 0, 0, 1}},
        {.primitive = {0.1, 0, 0, 1}, .centre = {0.5, 0.5}, .radius = 0.25},
        {{3.8125, 2.57669, 0, 10}, {-far, 0.1}}}},
      {"implosion", gas, {200, 200}, {0, 0.3, 0, 0.3}, {wall, wall}, 2.5},
      {"quadrants",
       gas,
       {400, 400},
       {0, 1, 0, 1},
       {outflow, outflow},
       0.3,
       {{{1.5, 0, 0, 1.5}},
        {{0.5323, 1.206, 0, 0.3}, {-far, 0.5}},
        {{0.5323, 0, 1.206, 0.3}, {-far, far}, {-far, 0.5}},
        {{0.138, 1.206, 1.206, 0.029}, {-far, 0.5}, {-far, 0.5}}}},
      {"vortex", gas, {256, 256}, {-10, 10, -10, 10}, {periodic, periodic}, 20},
      {"sod",
       gas,
       {400, 40},
       {0, 1, 0, 0.1},
       {outflow, wall},
       0.25,
       {{{0.125, 0, 0, 0.1}}, {{1, 0, 0, 1}, {-far, 0.5}}}},
      {"dam-break",
       water,
       {400, 400},
       {-20, 20, -20, 20},
       {wall, wall},
       3,
       {{{0.5}}, {.primitive = {2.5}, .radius = 2.5}}},
      {"bump", water, {256, 256}, {-10, 10, -10, 10}, {periodic, periodic}, 2},
  };
  return cases;
}

}  // namespace

std::vector<std::string> flow_case_names() {
  std::vector<std::string> names;
  for (const BuiltIn& each : built_ins()) names.push_back(each.name);
  return names;
}

FlowCase flow_case(const std::string& name, std::optional<std::array<i64, 2>> cells) {
  for (const BuiltIn& each : built_ins()) {
    if (each.name != name) continue;
    FlowCase made{{}, {}, each.until};
    FlowOptions& options = made.options;
    options.equation = each.equation;
    options.cells = cells.value_or(each.cells);
    flow::check_cells(options.cells);
    for (std::size_t axis = 0; axis < 2; ++axis) {
      options.origin[axis] = each.extent[2 * axis];
      options.cell_size[axis] =
          (each.extent[(2 * axis) + 1] - each.extent[2 * axis]) / static_cast<double>(options.cells[axis]);
      options.sides[2 * axis].kind = options.sides[(2 * axis) + 1].kind = each.sides[axis];
    }
    made.fields.regions = each.regions;
    if (each.regions.empty()) made.fields.pattern = name;
    if (name == "rayleigh-taylor") options.gravity = 0.1;
    if (name == "implosion") options.scheme = "hllc";
    if (name == "shock-bubble")
      options.sides[0] = {fixed, conserved_from(options, each.regions.back().primitive), {}};
    return made;
  }
  std::string known;
  for (const BuiltIn& each : built_ins()) known += (known.empty() ? "" : ", ") + each.name;
  throw InputError("there is no case '" + name + "': use one of " + known);
}

}  // namespace shardwork
