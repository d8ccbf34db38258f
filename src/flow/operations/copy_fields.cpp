// Copies of fields, in the caller's units. They go a band at a time, so that they stay within the budget.
#include "flow/simulation_state.hpp"

namespace shardwork {
namespace {

using namespace flow;

void check_fields(const Settings& settings, int first, int count) {
  if (first < 0 || count < 1 || count > std::ssize(settings.readable_fields()) - first)
    throw InputError("there is no such field");
}

/// A result that is no shard's, and so outside their budgets.
Slice blank_rows(Location location, Dtype dtype, i64 rows, i64 columns) {
  const GpuScope scope(location);
  const auto holder = Device::open(location);
  Slice slice = to_slice(Buffer<u8>::result(*holder, rows * columns * size_of(dtype)), 0);
  holder->synchronize();
  return {slice.data, dtype, 0, rows, columns, location, slice.owner};
}

void place_in(const Slice& target, Box cells, const Buffer<u8>& packed, const Settings& settings) {
  Device& device = packed.device();
  if (device.location() == target.location)
    return place_cells(device, settings, packed.data(), cells, target.data, target.columns);
  device.synchronize();
  const GpuScope scope(target.location);
  const auto holder = Device::open(target.location, {device.threads()});
  const Buffer<u8> arrived(*holder, packed.size());
  holder->copy_in(arrived.data(), packed.data(), device.location(), packed.bytes());
  place_cells(*holder, settings, arrived.data(), cells, target.data, target.columns);
  holder->synchronize();
}

}  // namespace

Slice copy_fields(const Simulation& simulation, int first, int count, Location location) {
  Simulation::State& state = simulation.state();
  check_fields(state.first().settings, first, count);
  const Settings& settings = state.first().settings;
  const Box own = box_of(simulation.own_cells());
  Slice copy = blank_rows(location, settings.precision, count * own.rows.size(), own.columns.size());
  state.team.run([&](Communicator& team) {
    const Subdomain& subdomain = state.part_of(team);
    for (int field = 0; field < count; ++field) {
      for (const Box band : subdomain.pixel_bands_of(subdomain.pixels())) {
        place_in(copy, band.moved(-own.columns.begin, (field * own.rows.size()) - own.rows.begin),
                 pack_pixels(subdomain, settings.readable_fields()[first + field], band), settings);
      }
    }
  });
  return copy;
}

Slice gather_field(const Simulation& simulation, int field, CellBox cells) {
  Simulation::State& state = simulation.state();
  check_fields(state.first().settings, field, 1);
  const Settings& settings = state.first().settings;
  const Box wanted = box_of(cells);
  const Box found = overlap(wanted, Box{{0, settings.pixels[0]}, {0, settings.pixels[1]}});
  if (found.size() == 0 || found.columns.size() != wanted.columns.size() ||
      found.rows.size() != wanted.rows.size())
    throw InputError("the cells do not lie within the grid");
  return state.team
      .collect([&](Communicator& team) {
        const Subdomain& subdomain = state.part_of(team);
        const bool is_first = team.rank() == 0;
        Slice copy = blank_rows(Location::host(), settings.precision, is_first ? wanted.rows.size() : 0,
                                wanted.columns.size());
        for (int shard = 0; shard < team.size(); ++shard) {
          for (const Box band : subdomain.pixel_bands_of(overlap(
                   wanted, settings.pixels_of(box_of_shard(settings.cells, subdomain.grid, shard))))) {
            const bool is_mine = shard == team.rank();
            const Buffer<u8> packed =
                is_mine ? pack_pixels(subdomain, settings.readable_fields()[field], band)
                        : Buffer<u8>(team.device(), is_first ? band.size() * subdomain.item_bytes() : 0);
            const Send send{0, packed.data(), packed.bytes()};
            const Receive receive{shard, packed.data(), packed.bytes()};
            if (shard > 0) team.exchange({&send, is_mine ? 1U : 0U}, {&receive, is_first ? 1U : 0U});
            if (is_first)
              place_in(copy, band.moved(-wanted.columns.begin, -wanted.rows.begin), packed, settings);
          }
        }
        return copy;
      })
      .front();
}

}  // namespace shardwork
