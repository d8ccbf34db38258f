// The options of a simulation, checked and with their defaults filled in.
#pragma once

#include "flow/partition.hpp"

namespace shardwork::flow {

struct Settings : FlowOptions {
  Scheme scheme_id = Scheme::kp07_split;
  double gravity_value = 0;
  double courant = 0;
  bool is_flood = false;
  bool has_manning_field = false;

  int variables() const { return equation == Equation::euler ? 4 : 3; }
  /// How far a cell's update looks.
  int reach() const { return is_flood ? 3 : 2; }
  /// The variables, and a flood's records.
  int evolving_fields() const { return variables() + (is_flood ? 3 : 0); }
  int fields() const { return evolving_fields() + (is_flood ? 1 : 0) + (has_manning_field ? 1 : 0); }
  std::vector<std::string> field_names() const;
  /// The cells of the far field that come before this side's; with 4, all.
  i64 far_cells_before(int side) const {
    i64 count = 0;
    for (int each = 0; each < side; ++each)
      count += is_flood && sides[each].kind == SideKind::outflow ? cells[1 - (each / 2)] : 0;
    return count;
  }

  template <class T>
  Physics<T> physics() const {
    const auto as = [](double value) { return static_cast<T>(value); };
    return {as(gamma),     as(gamma - 1),        as(1 / (gamma - 1)), as(gravity_value),
            as(theta / 2), as(1 / cell_size[0]), as(1 / cell_size[1])};
  }

  /// Calls visit(float{}) or visit(double{}).
  template <class Visit>
  decltype(auto) with_precision(const Visit& visit) const {
    return precision == Dtype::float32 ? visit(float{}) : visit(double{});
  }
};

enum FloodField : u8 { max_depth_field = 3, max_speed_field, arrival_field, bed_field, manning_field };

Settings check_settings(const FlowOptions& options, const FlowFields& fields);

}  // namespace shardwork::flow
