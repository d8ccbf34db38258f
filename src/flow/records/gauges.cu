#include "flow/records/gauges.hpp"

#include "device/message.hpp"
#include "flow/grid/pixels.hpp"

namespace shardwork::flow {
namespace {

constexpr i64 first_reading = 2;

template <class T>
struct SampleEntry {
  PixelReader<T> reader;
  int variables;
  i64 gauge_count;
  const i64* places;
  const i64* metered;
  const Clock* clock;
  double* sample;

  SW_HD double variable_at(i64 column, i64 row, int variable) const {
    if (column < 0) return 0;
    if (reader.subgrid.first == nullptr) return reader.state(column, row, variable);
    const PixelWater<T> water = reader(column, row);
    return variable == depth ? water.h : water.discharges[variable - along];
  }

  SW_HD void operator()(i64 entry) const {
    const i64 reading = entry - first_reading;
    if (reading < 0) {
      sample[entry] = entry == 0 ? clock->time : clock->dt;
    } else if (const i64 gauge = reading / variables; gauge < gauge_count) {
      sample[entry] =
          variable_at(places[2 * gauge], places[(2 * gauge) + 1], static_cast<int>(reading % variables));
    } else {
      sample[entry] = static_cast<double>(metered[reading - (gauge_count * variables)]);
    }
  }
};

}  // namespace

GaugeSampler::GaugeSampler(const Subdomain& subdomain, const Gauges& gauges)
    : subdomain_(subdomain),
      gauges_(gauges),
      flow_count_(gauges.every != 0 ? subdomain.forcing.structures.meters.size() : 0),
      row_length_(first_reading + (std::ssize(gauges.cells) * subdomain.settings.variables()) + flow_count_),
      most_steps_(std::numeric_limits<i64>::max()) {
  if (row_length_ == first_reading) return;
  if (!(gauges.every > 0 && std::isfinite(gauges.every)))
    throw InputError(message("the time between a gauge's readings must be positive, not ", gauges.every));
  const auto [nx, ny] = subdomain.settings.pixels;
  const Box own = subdomain.pixels();
  std::vector<i64> places;
  for (const auto [column, row] : gauges.cells) {
    if (!Box{{0, nx}, {0, ny}}.contains(column, row))
      throw InputError(message("a gauge's cell (x ", column, ", y ", row, ") lies outside the grid"));
    places.insert(places.end(),
                  {own.contains(column, row) ? column - own.columns.begin : -1, row - own.rows.begin});
  }
  constexpr i64 longest_batch = 256;
  const i64 rows_that_fit =
      (subdomain.scratch_bytes() / i64{sizeof(double)} - std::ssize(places)) / row_length_;
  most_steps_ = std::clamp<i64>(rows_that_fit - 1, 1, longest_batch);
  places_ = Buffer<i64>::copy_of(subdomain.device(), places);
  samples_ = Buffer<double>::zeroed(subdomain.device(), (most_steps_ + 1) * row_length_);
}

void GaugeSampler::sample(i64 steps_done, int copy) const {
  if (row_length_ == first_reading) return;
  subdomain_.settings.with_precision([&]<class T>(T /*type*/) {
    for_each(subdomain_.device(), row_length_,
             SampleEntry<T>{{subdomain_, copy},
                            subdomain_.settings.variables(),
                            std::ssize(gauges_.cells),
                            places_.data(),
                            subdomain_.forcing.structures.metered.data(),
                            subdomain_.clock.data(),
                            samples_.data() + (steps_done * row_length_)});
  });
}

std::vector<GaugeReading> GaugeSampler::readings(Communicator& team, i64 steps) const {
  if (row_length_ == first_reading) return {};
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
      for (i64 entry = first_reading; CellState& state : reading.states) {
        for (std::size_t variable = 0; variable < variables.size(); ++variable, ++entry) {
          const double value = ((1 - share) * sampled(step - 1, entry)) + (share * sampled(step, entry));
          state[variable] = value * subdomain_.units.of(variables[variable]);
        }
      }
      for (i64 entry = row_length_ - flow_count_; entry < row_length_; ++entry)
        reading.flows.push_back(
            flow_of(sampled(step, entry), subdomain_.settings, own[(step * row_length_) + 1]));
      time = next_multiple(gauges_.every, time);
    }
  }
  return found;
}

}  // namespace shardwork::flow
