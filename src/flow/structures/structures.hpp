// What acts on a few cells after each step: inflows, held levels, outlets, culverts and pumps; and the lines
// whose flow is measured. A port is the cells at one end of such a thing, which may lie on several shards.
// Every shard adds up the water in all ports, in integers, and so finds the same flows.
#pragma once

#include <vector>

#include "device/buffer.hpp"
#include "flow/forcing/series.hpp"
#include "flow/grid/box.hpp"

namespace shardwork {
class Communicator;
}  // namespace shardwork

namespace shardwork::flow {

struct Forcing;
struct Settings;
struct Subdomain;
struct WaterSource;

enum class PortKind : u8 {
  inflow,
  level,
  normal_depth,
  shared,  ///< its flow follows from the water in all its cells
};

struct Port {
  PortKind kind = PortKind::shared;
  i32 meter = -1;
  i32 source = -1;  ///< an inflow's WaterSource, or a level's place among the held ones
  double root_of_slope = 0;
  double lowest_bed = 0;
  double land_cells = 0;
  double most_share = 1;  ///< of its water that it may take, where other ports have the same cells

  // Of a shared port, in the step that is under way.
  double taken_share = 0;
  double added_depth = 0;
};

/// Over a port's cells, in units of 2^-24.
struct PortSums {
  i64 depth;
  i64 wet_share;
  i64 moment;  ///< depth times the level above the port's lowest bed
};

struct PortCell {
  i32 port;
  double length;
};

/// A cell of this shard that some ports have.
struct LinkedCell {
  i64 column;
  i64 row;
  Range ports;  ///< among the PortCells
  double land_share;
  double lowest_bed;
};

struct Barrel {
  double width = 0;
  double height = 0;
  bool is_round = false;
  double count = 1;
  double inverts[2] = {};
  double local_losses = 0;
  double friction = 0;  ///< 2 g n^2 L
};

enum class MeterKind : u8 { counted, rating, culvert, pump };

/// Something that has a flow. The cells or faces of a counted one add theirs up.
struct Meter {
  MeterKind kind = MeterKind::counted;
  i32 ports[2] = {-1, -1};
  Series series;  ///< a pump's discharge; or a rating curve, with levels for times
  Barrel barrel;
  i32 pump = -1;
  double start_level = -INFINITY;
  double stop_level = -INFINITY;
};

struct MeteredFace {
  i64 place;  ///< in the planes of what crossed
  i32 meter;
  i32 sign;
};

struct Structures {
  Buffer<Port> ports;
  Buffer<PortSums> sums;  ///< empty if no port is shared
  Buffer<PortCell> port_cells;
  Buffer<LinkedCell> cells;
  Buffer<double> earlier_peaks;  ///< three for each cell; empty if no port takes water
  Buffer<LevelSide> held_levels;
  Buffer<u8> running_pumps;

  Buffer<Meter> meters;
  Buffer<i64> metered;  ///< this shard's part of each meter's depth in the last step, in the tally's units
  Buffer<MeteredFace> faces;

  // See FacePlanes.
  Buffer<u8> crossed;
  Box watched;
  Buffer<u8> weirs;

  bool is_used() const { return ports.size() + meters.size() > 0; }
};

/// The most that a shard holds for them, but for the planes.
i64 bytes_of_structures(const Settings& settings);
/// Collective. Sets `forcing.structures`, and adds what brings water to `sources`.
void add_structures(Communicator& team, const Subdomain& subdomain, const std::vector<u8>& running_pumps,
                    Forcing& forcing, std::vector<WaterSource>& sources);
/// The faces of weirs and sections, and the planes that they need.
void add_lines(const Subdomain& subdomain, Structures& structures);

void prepare_for_step(const Subdomain& subdomain);
/// Collective. On a copy of the state that a step has written.
void run_structures(Communicator& team, const Subdomain& subdomain, int copy);

}  // namespace shardwork::flow
