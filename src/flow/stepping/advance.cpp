// The time loop. The host queues a batch of steps without knowing their lengths; those that the clock finds
// to lie past the end do nothing.
#include <cmath>

#include "device/message.hpp"
#include "flow/records/gauges.hpp"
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
          .inflow_count = static_cast<int>(settings.inflows.size()),
          .was_ever_wet = subdomain.was_ever_wet.data(),
          .wet_pitch = subdomain.wet_pitch()};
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
  fill_state_ghosts(subdomain, from);
  if (team.size() == 1 || !device.is_cuda()) {
    run_kernel(device, step);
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

/// Few enough to be stopped soon, and hardly more than are left. The same on every shard.
i64 batch_steps(const Subdomain& subdomain, i64 cells_a_batch, double until, i64 last_step) {
  const Clock& now = subdomain.now;
  const double rate = greater(now.rate, subdomain.forcing.least_rate);
  const double foreseen =
      std::isinf(until) ? INFINITY : ((until - now.time) * rate / subdomain.settings.courant) + 1;
  const i64 cells = box_of_shard(subdomain.settings.cells, subdomain.grid, 0).size();
  const i64 most = lesser(std::clamp<i64>(cells_a_batch / cells, 1, 2048), last_step - now.step);
  return static_cast<i64>(lesser(foreseen, static_cast<double>(most)));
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
  const i64 cells_a_batch = std::ranges::min(team.gather(cell_updates_per_batch(team)));
  const bool has_two_stages = subdomain.settings.scheme_id == Scheme::kp07;
  const std::vector<i64> one_each = even_boundaries(team.size(), team.size());
  const GaugeSampler sampler(subdomain, gauges);

  check_clock(team, subdomain);
  while (subdomain.now.time < until.time && subdomain.now.step < last_step) {
    const i64 first = subdomain.now.step;
    team.report("advancing",
                greater((subdomain.now.time - start.time) / (until.time - start.time),
                        static_cast<double>(first - start.step) / static_cast<double>(until.steps)));
    team.barrier();  // if the caller stops the job, no shard has begun a step
    const i64 steps =
        lesser(batch_steps(subdomain, cells_a_batch, until.time, last_step), sampler.most_steps());
    sampler.sample(0, subdomain.current);
    for (i64 step = 0; step < steps; ++step) {
      tick(subdomain, until.time, last_step);
      const int from = has_two_stages ? subdomain.current : static_cast<int>((subdomain.current + step) % 2);
      subdomain.settings.with_precision([&]<class T>(T /*type*/) {
        take_pass<T>(team, subdomain, from, (first + step) % 2 == 1, false);
        if (has_two_stages) take_pass<T>(team, subdomain, 1 - from, false, true);
      });
      sampler.sample(step + 1, has_two_stages ? from : 1 - from);
      if (team.size() > 1) all_gather_into(team, subdomain.tally.data(), one_each, subdomain.tallies.data());
    }
    tick(subdomain, until.time, 0);
    subdomain.now = subdomain.clock.read(0);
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
