#include "flow/records/gauges.hpp"

#include "device/message.hpp"
#include "flow/grid/cells.hpp"

namespace shardwork::flow {
namespace {

template <class T>
struct SampleGauge {
  Planes<T> state;
  int variables;
  const i64* places;
  const Clock* clock;
  double* sample;

  SW_HD void operator()(i64 gauge) const {
    if (gauge == 0) sample[0] = clock->time;
    for (int variable = 0; variable < variables; ++variable)
      sample[1 + (gauge * variables) + variable] = places[gauge] < 0 ? 0 : state(places[gauge], 0, variable);
  }
};

}  // namespace

GaugeSampler::GaugeSampler(const Subdomain& subdomain, const Gauges& gauges)
    : subdomain_(subdomain),
      gauges_(gauges),
      row_length_(1 + (std::ssize(gauges.cells) * subdomain.settings.variables())),
      most_steps_(std::numeric_limits<i64>::max()) {
  if (gauges.cells.empty()) return;
  if (!(gauges.every > 0 && std::isfinite(gauges.every)))
    throw InputError(message("the time between a gauge's readings must be positive, not ", gauges.every));
  const auto [nx, ny] = subdomain.settings.cells;
  std::vector<i64> places;
  for (const auto [column, row] : gauges.cells) {
    if (!Box{{0, nx}, {0, ny}}.contains(column, row))
      throw InputError(message("a gauge's cell (x ", column, ", y ", row, ") lies outside the grid"));
    places.push_back(subdomain.box.contains(column, row) ? subdomain.place_of(column, row) : -1);
  }
  constexpr i64 longest_batch = 256;
  const i64 rows_that_fit =
      (subdomain.scratch_bytes() / i64{sizeof(double)} - std::ssize(places)) / row_length_;
  most_steps_ = std::clamp<i64>(rows_that_fit - 1, 1, longest_batch);
  places_ = Buffer<i64>::copy_of(subdomain.device(), places);
  samples_ = Buffer<double>::zeroed(subdomain.device(), (most_steps_ + 1) * row_length_);
}

void GaugeSampler::sample(i64 steps_done, int copy) const {
  if (gauges_.cells.empty()) return;
  subdomain_.settings.with_precision([&]<class T>(T /*type*/) {
    for_each(subdomain_.device(), places_.size(),
             SampleGauge<T>{{subdomain_, subdomain_.state_plane(copy)},
                            subdomain_.settings.variables(),
                            places_.data(),
                            subdomain_.clock.data(),
                            samples_.data() + (steps_done * row_length_)});
  });
}

std::vector<GaugeReading> GaugeSampler::readings(Communicator& team, i64 steps) const {
  if (gauges_.cells.empty()) return {};
  std::vector<double> own((steps + 1) * row_length_);
  team.device().download(own.data(), samples_.data(), std::ssize(own) * i64{sizeof(double)});
  // Only a cell's own shard gives other than 0.
  const std::vector<double> all = team.gather_all(own);
  const auto sampled = [&](i64 step, i64 entry) {
    double sum = 0;
    for (int shard = 0; shard < team.size(); ++shard)
      sum += all[(shard * own.size()) + (step * row_length_) + entry];
    return sum;
  };

  const std::vector<Field> variables = subdomain_.settings.fields_of(Role::variable);
  std::vector<GaugeReading> found;
  double time = next_multiple(gauges_.every, own.front());
  for (i64 step = 1; step <= steps; ++step) {
    const double start = own[(step - 1) * row_length_];
    const double end = own[step * row_length_];
    while (time <= end) {
      const double share = (time - start) / (end - start);
      GaugeReading& reading =
          found.emplace_back(GaugeReading{time, std::vector<CellState>(gauges_.cells.size())});
      for (i64 entry = 1; CellState& state : reading.states) {
        for (std::size_t variable = 0; variable < variables.size(); ++variable, ++entry) {
          const double value = ((1 - share) * sampled(step - 1, entry)) + (share * sampled(step, entry));
          state[variable] = value * subdomain_.units.of(variables[variable]);
        }
      }
      time = next_multiple(gauges_.every, time);
    }
  }
  return found;
}

}  // namespace shardwork::flow
