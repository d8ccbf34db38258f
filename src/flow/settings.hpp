// The options of a simulation, checked and with their defaults filled in.
#pragma once

#include <algorithm>

#include "flow/equations/physics.hpp"
#include "flow/fields.hpp"
#include "flow/grid/partition.hpp"

namespace shardwork::flow {

enum class Scheme : u8 { lax_friedrichs, force, hll, hll2, kp07, kp07_split, waf, hllc, well_balanced };

struct Settings : FlowOptions {
  Model model = Model::gas;
  Scheme scheme_id = Scheme::kp07_split;
  double gravity_value = 0;
  double courant = 0;
  /// A field's place here is its number, in the public API and in the digest.
  std::vector<Field> fields = {};

  bool has(const Field& field) const { return number_of(field) < std::ssize(fields); }
  int number_of(const Field& field) const {
    return static_cast<int>(std::ranges::find(fields, field) - fields.begin());
  }
  std::vector<Field> fields_of(Role role) const;
  int variables() const { return static_cast<int>(std::ranges::count(fields, Role::variable, &Field::role)); }

  /// Over an uneven bed, water that merely copied the cell inside could rise or drain without end. So there
  /// the water beyond an outflow side, its far field, stays as it began.
  bool has_far_field(int side) const { return has(fields::bed) && sides[side].kind == SideKind::outflow; }
  /// The cells of the far field that come before this side's; with 4, all.
  i64 far_cells_before(int side) const;

  /// Calls visit(float{}) or visit(double{}).
  template <class Visit>
  decltype(auto) with_precision(const Visit& visit) const {
    return precision == Dtype::float32 ? visit(float{}) : visit(double{});
  }
};

inline constexpr std::array side_names{"west", "east", "south", "north"};

std::vector<Field> fields_of_model(Model model, bool has_manning_field);
Settings check_settings(const FlowOptions& options, const FlowFields& fields);

}  // namespace shardwork::flow
