// The options of a simulation, checked and with their defaults filled in.
#pragma once

#include <algorithm>

#include "flow/equations/physics.hpp"
#include "flow/fields.hpp"
#include "flow/grid/partition.hpp"

namespace shardwork::flow {

enum class Scheme : u8 { lax_friedrichs, force, hll, hll2, kp07, kp07_split, waf, hllc, well_balanced };

/// Here `cells` and `cell_size` are those that the flow is computed on. Records and terrain have a value for
/// each pixel, and with no `coarsen` a cell is one pixel.
struct Settings : FlowOptions {
  Model model = Model::gas;
  Scheme scheme_id = Scheme::kp07_split;
  double gravity_value = 0;
  double courant = 0;
  /// A field's place here is its number, in the public API and in the digest.
  std::vector<Field> fields = {};
  GridSize pixels{};
  std::array<double, 2> pixel_size{};

  /// As the caller knows them.
  FlowOptions given_options() const;
  /// The fields, and then those that are derived from them.
  std::vector<Field> readable_fields() const;
  bool has_subgrid() const { return coarsen > 1; }
  int pixels_per_cell() const { return coarsen * coarsen; }
  Box pixels_of(Box box) const { return flow::pixels_of(box, coarsen, pixels); }
  double cell_area() const { return cell_size[0] * cell_size[1]; }
  /// Whether the scheme itself pours this inflow.
  bool is_poured_in_step(std::size_t inflow) const {
    return inflow < max_inflows && inflows[inflow].shape.parts.empty() && !has_subgrid();
  }
  /// Whether a step must say how much water crossed each face.
  bool records_faces() const {
    return !(sections.empty() && weirs.empty() && levels.empty() && outlets.empty());
  }
  bool has_ground_pass() const {
    return !soils.empty() || !rain_grid.times.empty() || (records_hazard && !has_subgrid());
  }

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

/// Which of the optional arrays a flood was given.
struct Rasters {
  bool has_manning = false;
  bool has_soil = false;
};

std::vector<Field> fields_of_model(Model model, const FlowOptions& options, Rasters rasters);
Settings check_settings(const FlowOptions& options, const FlowFields& fields);
/// With the forcing of `options`, checked.
Settings with_forcing(Settings settings, const FlowOptions& options);

}  // namespace shardwork::flow
