// The fields that a simulation may hold. Settings lists those that one does, in the order of their roles.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "device/portable.hpp"

namespace shardwork::flow {

enum class Role : u8 {
  variable,  ///< conserved; a step reads one copy and writes the other
  record,    ///< what has happened in a cell so far
  terrain,   ///< never changes
  derived,   ///< computed when it is read
};

struct Field {
  std::string_view name;
  Role role;
  /// Its unit is that of density, times that of speed to this power.
  int speed_power = 0;

  bool operator==(const Field&) const = default;
};

inline std::vector<std::string> field_names(const std::vector<Field>& fields) {
  std::vector<std::string> names(fields.size());
  std::ranges::transform(fields, names.begin(), &Field::name);
  return names;
}

namespace fields {

inline constexpr Field rho{"rho", Role::variable};
inline constexpr Field rho_u{"rho_u", Role::variable, 1};
inline constexpr Field rho_v{"rho_v", Role::variable, 1};
inline constexpr Field total_energy{"E", Role::variable, 2};
inline constexpr Field h{"h", Role::variable};
inline constexpr Field hu{"hu", Role::variable, 1};
inline constexpr Field hv{"hv", Role::variable, 1};
inline constexpr Field max_depth{"max_depth", Role::record};
inline constexpr Field max_speed{"max_speed", Role::record};
inline constexpr Field arrival_time{"arrival_time", Role::record};
inline constexpr Field max_depth_speed{"max_depth_speed", Role::record};
inline constexpr Field infiltrated{"infiltrated", Role::record};
inline constexpr Field bed{"bed", Role::terrain};
inline constexpr Field manning{"manning", Role::terrain};
inline constexpr Field soil{"soil", Role::terrain};
inline constexpr Field level{"level", Role::derived};
inline constexpr Field max_level{"max_level", Role::derived};
inline constexpr Field u{"u", Role::derived};
inline constexpr Field v{"v", Role::derived};
inline constexpr Field speed{"speed", Role::derived};
inline constexpr Field hazard{"hazard", Role::derived};

}  // namespace fields

}  // namespace shardwork::flow
