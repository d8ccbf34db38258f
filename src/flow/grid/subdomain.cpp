// A subdomain's memory.
#include "flow/grid/subdomain.hpp"

#include "device/message.hpp"
#include "flow/subgrid/subgrid.hpp"

namespace shardwork::flow {
namespace {

constexpr i64 widest_strip = 256;

/// In bytes, but for the first two. They are doubles, since a grid may be absurd.
struct Footprint {
  i64 pitch;
  i64 plane_size;
  double planes;
  double halo;
  double band;
  double other;

  double total() const { return planes + (2 * halo) + (3 * band) + other; }
};

i64 band_rows(const Settings& settings, Box box) {
  const i64 rows = box.rows.size();
  return std::clamp<i64>(lesser(rows / 16, (i64{8} << 20) / box.columns.size() / settings.pixels_per_cell()),
                         1, rows);
}

std::vector<Box> bands_with(i64 rows, Box box) {
  std::vector<Box> bands;
  for (i64 row = box.rows.begin; row < box.rows.end && box.size() > 0; row += rows)
    bands.push_back({box.columns, overlap(box.rows, {row, row + rows})});
  return bands;
}

int plane_count(const Settings& settings) {
  const auto of_pixels = static_cast<int>(settings.fields.size()) - settings.variables();
  return (2 * settings.variables()) + (of_pixels * settings.pixels_per_cell()) +
         (settings.has_subgrid() ? work_planes : 0);
}

Footprint footprint_of(const Settings& settings, Box box, int shards) {
  const i64 columns = box.columns.size();
  const i64 rows = box.rows.size();
  const i64 pitch = round_up(columns + (2 * Subdomain::margin_columns), 8);
  const i64 plane_size = (pitch * (rows + (2 * Subdomain::margin_rows))) + widest_strip;
  const auto bytes = [&](i64 items) {
    return static_cast<double>(items) * static_cast<double>(size_of(settings.precision));
  };
  i64 knots = std::ssize(settings.rain.times) + std::ssize(settings.rain_grid.times) +
              (2 * std::ssize(settings.soils));
  for (const Side& side : settings.sides) knots += std::ssize(side.level.times);
  for (const Inflow& inflow : settings.inflows) knots += std::ssize(inflow.discharge.times);
  const i64 wet_blocks =
      settings.has(fields::bed) ? divide_up(columns, wet_block) * divide_up(rows, wet_block) : 0;
  const int halo_planes = settings.has_subgrid() ? most_subgrid_halo_planes : settings.variables();
  const int face_planes = (settings.records_faces() ? 4 : 0) + (settings.weirs.empty() ? 0 : 4);
  return {
      pitch,
      plane_size,
      bytes(plane_size) * plane_count(settings),
      shards == 1 ? 0 : bytes(2 * reach * (columns + rows + (2 * reach)) * halo_planes),
      bytes(columns * band_rows(settings, box) * settings.pixels_per_cell()),
      (bytes(plane_size) * face_planes) +
          static_cast<double>(bytes_of_structures(settings) + (4 * std::ssize(settings.rain_grid.rates))) +
          static_cast<double>((48 * rows) + (4 * wet_blocks) + (16 * knots) + (i64{sizeof(Tally)} * shards) +
                              (48 * settings.far_cells_before(4)) + (max_inflows * sizeof(WaterSource)) +
                              4096)};
}

[[noreturn]] void refuse(const Settings& settings, int shards, double needed, i64 budget) {
  std::string advice = message("no count of shards up to ", max_shards, " would do");
  for (int more = shards + 1; more <= max_shards; ++more) {
    const std::optional<Grid> grid = least_halo_grid(settings.cells, more);
    if (!grid || footprint_of(settings, box_of_shard(settings.cells, *grid, 0), more).total() >
                     static_cast<double>(budget))
      continue;
    advice = message(more, " shards with that much each would do");
    break;
  }
  throw BudgetError(message("a shard needs at least ", byte_count(static_cast<i64>(lesser(needed, 0x1p62))),
                            ", but the memory budget is ", byte_count(budget), "; ", advice));
}

}  // namespace

int Subdomain::neighbor(int right, int up) const {
  std::array place{shard % grid[0], shard / grid[0]};
  const std::array steps{right, up};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    if (steps[axis] == 0) continue;
    place[axis] += steps[axis];
    if (grid[axis] > 1 && settings.sides[2 * axis].kind == SideKind::periodic)
      place[axis] = (place[axis] + grid[axis]) % grid[axis];
    if (place[axis] < 0 || place[axis] >= grid[axis]) return -1;
  }
  return (place[1] * grid[0]) + place[0];
}

std::vector<Box> Subdomain::bands_of(Box cells) const {
  return bands_with(band_rows(settings, box_of_shard(settings.cells, grid, 0)), cells);
}

std::vector<Box> Subdomain::pixel_bands_of(Box pixels) const {
  return bands_with(band_rows(settings, box_of_shard(settings.cells, grid, 0)) * settings.coarsen, pixels);
}

History history_of(const Subdomain& subdomain) {
  return {{},
          subdomain.now,
          subdomain.units,
          subdomain.initial_volume,
          subdomain.forcing.far_field.to_vector(),
          subdomain.forcing.structures.running_pumps.to_vector()};
}

i64 Subdomain::scratch_bytes() const {
  constexpr i64 spare_bytes = 2048;
  return static_cast<i64>(3 * footprint_of(settings, box_of_shard(settings.cells, grid, 0), 1).band) +
         spare_bytes;
}

Subdomain allocate_subdomain(Communicator& team, const Settings& settings) {
  Device& device = team.device();
  Subdomain subdomain;
  subdomain.settings = settings;
  subdomain.shard = team.rank();
  subdomain.grid = grid_for(settings.cells, team.size());
  subdomain.box = box_of_shard(settings.cells, subdomain.grid, team.rank());
  const double needed =
      footprint_of(settings, box_of_shard(settings.cells, subdomain.grid, 0), team.size()).total();
  if (const i64 budget = team.min(device.capacity()); needed > static_cast<double>(budget))
    refuse(settings, team.size(), needed, budget);

  const Footprint own = footprint_of(settings, subdomain.box, team.size());
  subdomain.pitch = own.pitch;
  subdomain.plane_size = own.plane_size;
  subdomain.planes = Buffer<u8>::zeroed(device, static_cast<i64>(own.planes));
  subdomain.outgoing = Buffer<u8>(device, static_cast<i64>(own.halo));
  subdomain.incoming = Buffer<u8>(device, static_cast<i64>(own.halo));
  subdomain.tally = Buffer<Tally>::zeroed(device, 1);
  subdomain.tallies = Buffer<Tally>::zeroed(device, team.size() == 1 ? 0 : team.size());
  if (settings.has(fields::bed))
    subdomain.was_ever_wet =
        Buffer<u32>::zeroed(device, subdomain.wet_pitch() * divide_up(subdomain.box.rows.size(), wet_block));
  return subdomain;
}

}  // namespace shardwork::flow
