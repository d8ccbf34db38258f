// The length of each step, and the forcing during it.
#include "device/message.hpp"
#include "flow/cells.hpp"

namespace shardwork::flow {
namespace {

// Cell speeds understate a fresh jump, so the first steps are short.
constexpr i64 careful_steps = 5;

/// The first row after this time.
SW_HD i64 row_after(const Series& series, double time) {
  const i64 row = first_not_below(series.times, {0, series.size}, time);
  return row < series.size && series.times[row] == time ? row + 1 : row;
}

SW_HD double held_value(const Series& series, double time) {
  return series.size == 0 ? 0 : series.values[greater<i64>(row_after(series, time) - 1, 0)];
}

SW_HD double interpolated(const Series& series, double time) {
  const i64 row = row_after(series, time);
  if (row == 0 || row == series.size) return held_value(series, time);
  const double share = (time - series.times[row - 1]) / (series.times[row] - series.times[row - 1]);
  return series.values[row - 1] + (share * (series.values[row] - series.values[row - 1]));
}

/// A step ends here at the latest, so that the series is a line within it and its integral exact.
SW_HD double next_bend(const Series& series, double time) {
  const i64 row = row_after(series, time);
  return row < series.size ? series.times[row] : INFINITY;
}

struct Tick {
  Clock* clock;
  Tally* own;
  const Tally* tallies;
  int shards;
  double until;
  i64 last_step;
  double courant;
  double dx;
  double dy;
  double gravity;
  bool is_flood;
  int inflows;
  Forcing forcing;

  SW_HD void take_in_tallies() const {
    Tally all{};
    for (int shard = 0; shard < shards; ++shard) {
      all = {greater(all.rate_bits, tallies[shard].rate_bits), all.entered + tallies[shard].entered,
             all.left + tallies[shard].left};
    }
    clock->rate = bits_as<double>(all.rate_bits);
    clock->entered += static_cast<double>(all.entered) / tally_units_per_depth;
    clock->left += static_cast<double>(all.left) / tally_units_per_depth;
  }

  SW_HD double inflow_depth(int inflow, double time, double dt) const {
    return interpolated(forcing.inflows[inflow], time + (dt / 2)) * dt /
           (forcing.inflow_cells[inflow] * dx * dy);
  }

  /// Whether waves in the water that such a step brings would keep to the Courant number. Dry land has no
  /// other limit.
  SW_HD bool brings_little(double time, double dt) const {
    double depth = held_value(forcing.rain, time) * dt;
    for (int inflow = 0; inflow < inflows; ++inflow) depth += inflow_depth(inflow, time, dt);
    for (int side = 0; side < 4; ++side) {
      const Series& level = forcing.levels[side];
      if (level.size == 0) continue;
      depth = greater(depth, greater(interpolated(level, time), interpolated(level, time + dt)) -
                                 forcing.lowest_beds[side]);
    }
    return sqrt(gravity * depth) * dt <= courant * lesser(dx, dy) * 1.0625;
  }

  SW_HD double latest_end(double time) const {
    double end = lesser(until, next_bend(forcing.rain, time));
    for (int inflow = 0; inflow < inflows; ++inflow)
      end = lesser(end, next_bend(forcing.inflows[inflow], time));
    for (const Series& level : forcing.levels) end = lesser(end, next_bend(level, time));
    return end;
  }

  SW_HD void set_forcing(double time, double dt) const {
    clock->rain = held_value(forcing.rain, time) * dt;
    clock->entered += clock->rain * forcing.land_cells;
    for (int inflow = 0; inflow < inflows; ++inflow) {
      clock->inflows[inflow] = inflow_depth(inflow, time, dt);
      clock->entered += clock->inflows[inflow] * forcing.inflow_cells[inflow];
    }
    for (int side = 0; side < 4; ++side)
      clock->levels[side] = interpolated(forcing.levels[side], time + (dt / 2));
  }

  SW_HD void operator()(i64 /*only*/) const {
    if (clock->is_stepping) take_in_tallies();
    *own = {};
    const double time = clock->time;
    clock->is_stepping =
        clock->rate < INFINITY && !clock->has_stalled && time < until && clock->step < last_step;
    if (!clock->is_stepping) return;

    constexpr double longest_flood_step = 0x1p20;
    const double rate = greater(clock->rate, forcing.least_rate);
    double dt = rate > 0 ? courant / rate : longest_flood_step;
    const double end = is_flood ? latest_end(time) : until;
    while (is_flood && dt > 0 && !brings_little(time, lesser(dt, end - time)))
      dt = lesser(dt, end - time) * 0.75;
    if (clock->step < careful_steps) dt /= 5;
    if (time + dt == time) {
      clock->has_stalled = true;
      clock->is_stepping = false;
      return;
    }
    const bool is_cut = time + dt >= end;
    if (is_cut) dt = end - time;
    clock->time = is_cut ? end : time + dt;
    clock->dt = dt;
    clock->x_ratio = dt / dx;
    clock->y_ratio = dt / dy;
    ++clock->step;
    if (is_flood) set_forcing(time, dt);
  }
};

template <class T>
struct LookAtLand {
  Planes<T> bed;

  SW_HD Survey operator()(i64 column, i64 row) const {
    const double elevation = bed(column, row);
    return fabs(elevation) < no_bed ? Survey{-elevation, {1, 0, 0}, Survey::nowhere} : Survey::identity();
  }
};

/// The count of cells that are not NODATA, and minus their lowest bed.
Survey survey_land(Communicator& team, const Subdomain& subdomain, Box cells) {
  return subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    return survey(team, subdomain, cells, LookAtLand<T>{{subdomain, subdomain.plane_of(bed_field)}});
  });
}

double rate_of_fixed_state(const Settings& settings, const CellState& state) {
  using R = Lanes<double>;
  const Physics<double> physics = settings.physics<double>();
  const double rate = settings.equation == Equation::euler
                          ? crossing_rate(Euler<R>{physics}, {{state[0], state[1], state[2], state[3]}})[0]
                          : crossing_rate(ShallowWater<R>{physics}, {{state[0], state[1], state[2]}})[0];
  if (std::isinf(rate))
    throw InputError("the state of a fixed side must be finite, with positive density, pressure and depth");
  return rate;
}

Series upload(Subdomain& subdomain, const TimeSeries& series) {
  const double* times =
      subdomain.series.emplace_back(Buffer<double>::copy_of(subdomain.device(), series.times)).data();
  const double* values =
      subdomain.series.emplace_back(Buffer<double>::copy_of(subdomain.device(), series.values)).data();
  return {times, values, std::ssize(series.times)};
}

}  // namespace

void prepare_forcing(Communicator& team, Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  Forcing& forcing = subdomain.forcing;
  const auto [nx, ny] = settings.cells;
  for (int number = 0; number < 4; ++number) {
    const Side& side = settings.sides[number];
    if (side.kind == SideKind::fixed)
      forcing.least_rate = greater(forcing.least_rate, rate_of_fixed_state(settings, side.state));
    if (side.kind != SideKind::level) continue;
    forcing.levels[number] = upload(subdomain, side.level);
    forcing.lowest_beds[number] = -survey_land(team, subdomain, edge_of(settings.cells, number)).most;
  }
  if (!settings.is_flood) return;
  forcing.rain = upload(subdomain, settings.rain);
  forcing.land_cells = static_cast<double>(survey_land(team, subdomain, {{0, nx}, {0, ny}}).sums[0]);
  std::vector<Box> boxes;
  for (const Inflow& inflow : settings.inflows) {
    const Box cells = overlap(box_of(inflow.cells), Box{{0, nx}, {0, ny}});
    const i64 land = survey_land(team, subdomain, cells).sums[0];
    if (land == 0) throw InputError(message("inflow ", boxes.size() + 1, " covers no cell of the terrain"));
    forcing.inflows[boxes.size()] = upload(subdomain, inflow.discharge);
    forcing.inflow_cells[boxes.size()] = static_cast<double>(land);
    boxes.push_back(subdomain.to_local(cells));
  }
  subdomain.inflow_boxes = Buffer<Box>::copy_of(team.device(), boxes);
}

void tick(const Subdomain& subdomain, double until, i64 last_step) {
  const Settings& settings = subdomain.settings;
  const Buffer<Tally>& tallies = subdomain.tallies.size() > 0 ? subdomain.tallies : subdomain.tally;
  for_each(subdomain.device(), 1,
           Tick{subdomain.clock.data(), subdomain.tally.data(), tallies.data(),
                static_cast<int>(tallies.size()), until, last_step, settings.courant, settings.cell_size[0],
                settings.cell_size[1], settings.gravity_value, settings.is_flood,
                static_cast<int>(settings.inflows.size()), subdomain.forcing});
}

}  // namespace shardwork::flow
