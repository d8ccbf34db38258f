// A flood on cells that know the pixels within them. The state is each cell's mean depth, and the velocity
// through its west and its south face. A cell holds the volume, and a face the flow area and the conveyance,
// that its pixels have under the surface of the water. That surface is tilted under a thin sheet on a slope,
// which a level one would gather into a puddle.
#pragma once

#include "flow/grid/subdomain.hpp"

namespace shardwork::flow {

/// The planes that it works in. Those that skip a number have one for each axis. Levels count from `base`.
enum class Work : u8 {
  // From the terrain.
  base,  ///< the lowest pixel
  highest,
  mean,
  land,       ///< the share of the pixels that are not NODATA
  is_outlet,  ///< 1 if any pixel swallows water
  bed_tilt,
  // From the state. The four from `level` go to the neighbours together.
  flat_level = bed_tilt + 2,
  level,
  tilt,
  wet = tilt + 2,        ///< the share of the pixels that are under water
  area,                  ///< of a face, for each unit of its length
  roughness = area + 2,  ///< area over conveyance
  head = roughness + 2,  ///< the mean depth of its wet pixels
  cell_velocity = head + 2,
  // Within a step.
  new_velocity = cell_velocity + 2,
  transfer = new_velocity + 2,  ///< the depth that would cross a face
};
inline constexpr int work_planes = static_cast<int>(Work::transfer) + 2;

inline int plane_of(const Subdomain& subdomain, Work work) {
  return subdomain.plane_after_fields(static_cast<int>(subdomain.settings.fields.size())) +
         static_cast<int>(work);
}

/// Collective. Call once the terrain is loaded.
void summarize_terrain(Communicator& team, const Subdomain& subdomain);
/// Collective. Turns the discharges of the cells, as they were given, into velocities at the faces.
void move_velocity_to_faces(Communicator& team, Subdomain& subdomain);
/// Collective. All that follows from a copy of the state, and the records. The rate goes to the tally.
void derive_from_state(Communicator& team, const Subdomain& subdomain, int copy, bool is_in_step);
/// Collective. Writes the other copy.
void step_subgrid(Communicator& team, const Subdomain& subdomain, int from);

}  // namespace shardwork::flow
