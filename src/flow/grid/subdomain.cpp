// A subdomain's memory.
#include "flow/grid/subdomain.hpp"

#include "device/message.hpp"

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

i64 band_rows(i64 columns, i64 rows) {
  return std::clamp<i64>(lesser(rows / 16, (i64{8} << 20) / columns), 1, rows);
}

Footprint footprint_of(const Settings& settings, Box box, int shards) {
  const i64 columns = box.columns.size();
  const i64 rows = box.rows.size();
  const i64 pitch = round_up(columns + (2 * Subdomain::margin_columns), 8);
  const i64 plane_size = (pitch * (rows + (2 * Subdomain::margin_rows))) + widest_strip;
  const auto bytes = [&](i64 items) {
    return static_cast<double>(items) * static_cast<double>(size_of(settings.precision));
  };
  i64 knots = std::ssize(settings.rain.times);
  for (const Side& side : settings.sides) knots += std::ssize(side.level.times);
  for (const Inflow& inflow : settings.inflows) knots += std::ssize(inflow.discharge.times);
  const i64 wet_blocks =
      settings.has(fields::bed) ? divide_up(columns, wet_block) * divide_up(rows, wet_block) : 0;
  return {
      pitch,
      plane_size,
      bytes(plane_size) * (settings.variables() + std::ssize(settings.fields)),
      shards == 1 ? 0 : bytes(2 * reach * (columns + rows + (2 * reach)) * settings.variables()),
      bytes(columns * band_rows(columns, rows)),
      static_cast<double>((48 * rows) + (4 * wet_blocks) + (16 * knots) + (24 * shards) +
                          (48 * settings.far_cells_before(4)) + (max_inflows * sizeof(WaterSource)) + 4096)};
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
  const Box largest = box_of_shard(settings.cells, grid, 0);
  const i64 rows = band_rows(largest.columns.size(), largest.rows.size());
  std::vector<Box> bands;
  for (i64 row = cells.rows.begin; row < cells.rows.end && cells.size() > 0; row += rows)
    bands.push_back({cells.columns, overlap(cells.rows, {row, row + rows})});
  return bands;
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
