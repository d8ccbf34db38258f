// The time loop. The host queues a batch of steps without knowing their lengths; those that the clock finds
// to lie past the end do nothing.
#include <chrono>
#include <cmath>

#include "device/cpu/heartbeat.hpp"
#include "device/message.hpp"
#include "flow/records/gauges.hpp"
#include "flow/subgrid/subgrid.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork::flow {
namespace {

constexpr i64 endless = i64{1} << 40;

/// The whole grid's cells along an axis, in local numbers; without an end where the side is not of this kind.
template <class HasEnd>
Range domain_range(const Subdomain& subdomain, std::size_t axis, const HasEnd& has_end) {
  const Settings& settings = subdomain.settings;
  const i64 first = axis == 0 ? subdomain.box.columns.begin : subdomain.box.rows.begin;
  return {has_end(settings.sides[2 * axis].kind) ? -first : -endless,
          has_end(settings.sides[(2 * axis) + 1].kind) ? settings.cells[axis] - first : endless};
}

template <class T>
FloodPlanes<T> flood_planes(const Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  if (!settings.has(fields::bed)) return {};
  const Buffer<WaterSource>& sources = subdomain.forcing.sources;
  const auto can_be_crossed = [](SideKind kind) {
    return kind != SideKind::periodic && kind != SideKind::wall;
  };
  return {.bed = subdomain.field<T>(fields::bed),
          .manning = subdomain.field<T>(fields::manning),
          .uniform_manning = static_cast<T>(settings.manning),
          .peaks = peaks_of<T>(subdomain),
          .own = subdomain.local(),
          .domain = {domain_range(subdomain, 0, can_be_crossed), domain_range(subdomain, 1, can_be_crossed)},
          .rain = sources.data(),
          .inflows = sources.data() + 1,
          .inflow_count = subdomain.forcing.poured_inflows,
          .was_ever_wet = subdomain.was_ever_wet.data(),
          .wet_pitch = subdomain.wet_pitch(),
          .is_mostly_dry = subdomain.is_mostly_dry,
          .faces = subdomain.face_planes<T>()};
}

/// The cells that no neighbour needs. The rim round them is about a GPU's strip wide.
Box interior_of(const Subdomain& subdomain) {
  const Box all = subdomain.local();
  const auto rim = [&](int right, int up, i64 width) {
    return subdomain.neighbor(right, up) >= 0 ? width : 0;
  };
  const Range columns{rim(-1, 0, 24), rim(1, 0, 1) == 0 ? all.columns.end : (all.columns.end - 23) & ~i64{1}};
  const Box interior = overlap(all, Box{columns, {rim(0, -1, 4), all.rows.end - rim(0, 1, 4)}});
  return interior.size() > 0 ? interior : Box{};
}

/// What acts on a flood's cells besides its scheme, on the copy that the step has written.
void finish_step(Communicator& team, const Subdomain& subdomain, int copy) {
  run_structures(team, subdomain, copy);
  if (subdomain.settings.has_ground_pass()) pass_over_ground(subdomain, copy);
}

void take_subgrid_step(Communicator& team, const Subdomain& subdomain, int from) {
  step_subgrid(team, subdomain, from);
  finish_step(team, subdomain, 1 - from);
  derive_from_state(team, subdomain, 1 - from, true);
}

/// The ghosts of `from` must be filled.
template <class T>
void take_pass(Communicator& team, const Subdomain& subdomain, int from, bool is_odd, bool is_second_stage) {
  const Settings& settings = subdomain.settings;
  const int target = subdomain.state_plane(1 - from);
  Step<T> step{
      .model = settings.model,
      .scheme = settings.scheme_id,
      .is_odd = is_odd,
      .is_second_stage = is_second_stage,
      .from = subdomain.plane<T>(subdomain.state_plane(from)),
      .to = subdomain.plane<T>(target),
      .pitch = subdomain.pitch,
      .plane = subdomain.plane_size,
      .physics = subdomain.physics<T>(),
      .unmirrored_rows = domain_range(subdomain, 1, [](SideKind kind) { return kind == SideKind::wall; }),
      .clock = subdomain.clock.data(),
      .tally = subdomain.tally.data(),
      .flood = flood_planes<T>(subdomain),
      .boxes = {subdomain.local()}};
  Device& device = team.device();
  const Structures& structures = subdomain.forcing.structures;
  if (team.size() == 1 || !device.is_cuda() || structures.is_used() || settings.has_ground_pass()) {
    prepare_for_step(subdomain);
    run_kernel(device, step);
    finish_step(team, subdomain, 1 - from);
    exchange_halos(team, subdomain, target, settings.variables());
    return;
  }

  const Box all = subdomain.local();
  const Box interior = interior_of(subdomain);
  Step<T> rim = step;
  rim.boxes[0] = {all.columns, {0, interior.rows.begin}};
  rim.boxes[1] = {all.columns, {interior.rows.end, all.rows.end}};
  rim.boxes[2] = {{0, interior.columns.begin}, interior.rows};
  rim.boxes[3] = {{interior.columns.end, all.columns.end}, interior.rows};
  step.boxes[0] = interior;
  run_kernel(device, rim);
  const Background beside(device, [&] { run_kernel(device, step); });
  exchange_halos(team, subdomain, target, settings.variables());
}

/// A GPU's shards share it, and a CPU's threads share a shard.
i64 cell_updates_per_batch(const Communicator& team) {
  constexpr i64 on_gpu = i64{1} << 32;
  constexpr i64 on_thread = i64{1} << 22;
  return team.device().is_cuda() ? on_gpu / team.in_process().size : on_thread * team.device().threads();
}

/// On a slow processor that all shards of the process share.
double guess_seconds_per_step(const Communicator& team, Box box) {
  constexpr i64 widest_strip = 256;  // a narrower box takes as long
  constexpr double per_step = 20e-6;
  constexpr double per_cell_on_gpu = 1e-9;
  constexpr double per_cell_on_thread = 50e-9;
  const i64 cells = greater(box.columns.size(), widest_strip) * box.rows.size();
  const Device& device = team.device();
  const double per_cell = device.is_cuda() ? per_cell_on_gpu : per_cell_on_thread / device.threads();
  return team.in_process().size * (per_step + (per_cell * static_cast<double>(cells)));
}

/// Few enough to be stopped soon. Time alone would not do as the limit, since a flood slows as it spreads.
i64 steps_per_batch(const Communicator& team, const Subdomain& subdomain) {
  constexpr double seconds_per_batch = 0.2;
  constexpr i64 most_steps = 2048;
  const i64 cells = subdomain.pixels().size();
  const double seconds_per_step = subdomain.seconds_per_step > 0
                                      ? subdomain.seconds_per_step
                                      : guess_seconds_per_step(team, subdomain.pixels());
  const auto steps_in_time = static_cast<i64>(seconds_per_batch / seconds_per_step);
  return std::clamp<i64>(lesser(steps_in_time, cell_updates_per_batch(team) / cells), 1, most_steps);
}

/// At most `most`, and hardly more than are left. The same on every shard.
i64 steps_to_queue(const Subdomain& subdomain, i64 most, double until) {
  const Clock& now = subdomain.now;
  const double rate = greater(now.rate, subdomain.forcing.least_rate);
  const double foreseen =
      std::isinf(until) ? INFINITY : ((until - now.time) * rate / subdomain.settings.courant) + 1;
  return static_cast<i64>(lesser(foreseen, static_cast<double>(most)));
}

/// It only chooses a GPU's tiles, and a smaller grid has short ones in any case.
bool is_mostly_dry(const Subdomain& subdomain) {
  constexpr i64 least_blocks = 4096;
  const Buffer<u32>& blocks = subdomain.was_ever_wet;
  if (!subdomain.device().is_cuda() || blocks.size() < least_blocks) return false;
  return std::ranges::count(blocks.to_vector(), 1U) < blocks.size() / 8;
}

void check_clock(Communicator& team, const Subdomain& subdomain) {
  const Clock& now = subdomain.now;
  if (std::isinf(now.rate)) check_state(team, subdomain);
  if (now.has_stalled) {
    throw InputError(message("after step ", now.step, " the time step is too short to move the time, ",
                             now.time, ": a wave crosses ", now.rate, " cells a second"));
  }
}

}  // namespace

void advance(Communicator& team, Subdomain& subdomain, Until until, const Gauges& gauges,
             std::vector<GaugeReading>* readings) {
  if (!team.all_equal(std::array{bits_as<i64>(until.time), until.steps, std::ssize(gauges.cells)}))
    throw InputError("the ranks were given different ends, or different gauges");
  const Clock start = subdomain.now;
  const i64 last_step = start.step + lesser(until.steps, std::numeric_limits<i64>::max() - start.step);
  const bool has_two_stages = subdomain.settings.scheme_id == Scheme::kp07;
  const std::vector<i64> one_each = even_boundaries(team.size(), team.size());
  const GaugeSampler sampler(subdomain, gauges);

  check_clock(team, subdomain);
  while (subdomain.now.time < until.time && subdomain.now.step < last_step) {
    const i64 first = subdomain.now.step;
    team.report("advancing",
                greater((subdomain.now.time - start.time) / (until.time - start.time),
                        static_cast<double>(first - start.step) / static_cast<double>(until.steps)));
    // The shards meet here. So if the caller stops the job, none has begun a step.
    const i64 most_steps =
        team.min(std::min({steps_per_batch(team, subdomain), sampler.most_steps(), last_step - first}));
    const Heartbeat uninterrupted;  // a state that is half stepped cannot be used or saved
    const auto queued_at = std::chrono::steady_clock::now();
    const i64 steps = steps_to_queue(subdomain, most_steps, until.time);
    subdomain.is_mostly_dry = is_mostly_dry(subdomain);
    sampler.sample(0, subdomain.current);
    for (i64 step = 0; step < steps; ++step) {
      const int from = has_two_stages ? subdomain.current : static_cast<int>((subdomain.current + step) % 2);
      subdomain.settings.with_precision([&]<class T>(T /*type*/) {
        if (subdomain.settings.has_subgrid()) {
          tick(subdomain, until.time, last_step);
          return take_subgrid_step(team, subdomain, from);
        }
        tick_and_fill_ghosts(subdomain, until.time, last_step, from);
        take_pass<T>(team, subdomain, from, (first + step) % 2 == 1, false);
        if (!has_two_stages) return;
        fill_state_ghosts(subdomain, 1 - from);
        take_pass<T>(team, subdomain, 1 - from, false, true);
      });
      sampler.sample(step + 1, has_two_stages ? from : 1 - from);
      if (team.size() > 1) all_gather_into(team, subdomain.tally.data(), one_each, subdomain.tallies.data());
    }
    tick(subdomain, until.time, 0);
    subdomain.now = subdomain.clock.read(0);
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - queued_at;
    subdomain.seconds_per_step =
        taken.count() / static_cast<double>(greater<i64>(1, subdomain.now.step - first));
    if (!has_two_stages)
      subdomain.current = static_cast<int>((subdomain.current + subdomain.now.step - first) % 2);
    const i64 sound_steps = subdomain.now.step - first - (std::isinf(subdomain.now.rate) ? 1 : 0);
    for (GaugeReading& reading : sampler.readings(team, sound_steps)) {
      if (readings != nullptr) readings->push_back(std::move(reading));
    }
    check_clock(team, subdomain);
  }
}

}  // namespace shardwork::flow
