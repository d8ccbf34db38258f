// Times Simulation::advance on 8192 x 8192 cells, after the first steps, and then a whole storm. An argument
// keeps the rows whose name contains it.
#include <cstdio>
#include <string>

#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "shardwork/flow.hpp"
#include "timing.hpp"

namespace shardwork::benchmark {
namespace {

struct Workload {
  std::string name;
  std::string case_name;
  std::string scheme = "kp07-split";
  Dtype precision = Dtype::float32;
  int shards = 1;
  i64 side = 8192;
  bool is_mostly_dry = false;
};

struct Hills {
  i64 side;
  float* bed;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / side;
    bed[index] =
        0.1F * sinf(static_cast<float>(index % side) * 0.01F) * sinf(static_cast<float>(row) * 0.013F);
  }
};

void run(const Workload& workload) {
  FlowCase setup = flow_case(workload.case_name, {{workload.side, workload.side}});
  setup.options.scheme = workload.scheme;
  setup.options.precision = workload.precision;
  setup.options.execution = {"cuda:0", workload.shards, 0, nullptr, nullptr};
  const auto device = Device::open(Location::cuda());
  const Buffer<float> bed(*device, workload.name.starts_with("flood") ? workload.side * workload.side : 0);
  if (bed.size() > 0) {
    for_each(*device, bed.size(), Hills{workload.side, bed.data()});
    device->synchronize();
    setup.fields.bed = view_of(bed.data(), workload.side, workload.side, device->location());
    setup.options.manning = 0.03;
    if (workload.is_mostly_dry) setup.fields.regions.erase(setup.fields.regions.begin());
  }
  Simulation simulation(setup.options, setup.fields);
  simulation.advance({.steps = 10});
  const i64 steps = workload.side < 1000 ? 2000 : 40;
  const i64 exchanged = simulation.report().bytes_exchanged;
  const Timing timing = time_call([&] { return simulation.advance({.steps = steps}), 0; }, 5);
  const auto rate = [&](double ms) {
    return static_cast<double>(workload.side * workload.side * steps) / ms / 1e6;
  };
  // A stage reads and writes the state; a second one reads the step's start too, and a flood the bed.
  const i64 variables = workload.case_name == "dam-break" ? 3 : 4;
  const i64 bytes_per_update = size_of(workload.precision) *
                               ((variables * (workload.scheme == "kp07" ? 5 : 2)) + (bed.size() > 0 ? 1 : 0));
  std::printf("| %s | %.1f | %.1f to %.1f | %.0f | %.4f | %.0f | %.2f | %s |\n", workload.name.c_str(),
              rate(timing.median_ms), rate(timing.most_ms), rate(timing.least_ms),
              rate(limit_ms(workload.side * workload.side * steps * bytes_per_update)),
              timing.median_ms / static_cast<double>(steps),
              static_cast<double>(simulation.report().peak_bytes) / 1e6,
              static_cast<double>(simulation.report().bytes_exchanged - exchanged) / 1e6 /
                  static_cast<double>(simulation.steps() - 10),
              simulation.digest().text().c_str());
  std::fflush(stdout);
}

struct Valley {
  i64 side;
  float* bed;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / side;
    const double x = static_cast<double>(index % side) / static_cast<double>(side - 1);
    const double y = static_cast<double>(row) / static_cast<double>(side - 1);
    bed[index] = static_cast<float>((20 * x) + (sin(40 * y) * cos(31 * x)) + (8 * fabs(y - 0.5)));
  }
};

/// An hour of rain, from the terrain on the device to the last step.
void run_rain(const std::string& name, i64 side, Dtype precision, int coarsen) {
  const auto device = Device::open(Location::cuda());
  const Buffer<float> bed(*device, side * side);
  for_each(*device, bed.size(), Valley{side, bed.data()});
  device->synchronize();
  FlowOptions options;
  options.equation = Equation::shallow_water;
  options.precision = precision;
  options.cell_size = {2, 2};
  options.manning = 0.04;
  options.coarsen = coarsen;
  options.rain = {{0}, {0.05 / 3600}};
  FlowFields fields;
  fields.bed = view_of(bed.data(), side, side, device->location());
  std::optional<Simulation> flood;
  const Timing timing =
      time_call([&] { return flood.emplace(options, fields).advance({.time = 3600}), 0; }, 3);
  if (!flood) return;
  const VolumeLedger ledger = flood->ledger().value_or(VolumeLedger());
  std::printf(
      "| %s | %.3f | %.3f to %.3f | %ld | %.1f | %.1e | %s |\n", name.c_str(), timing.median_ms / 1e3,
      timing.least_ms / 1e3, timing.most_ms / 1e3, flood->steps(),
      static_cast<double>(side * side * flood->steps()) / (coarsen * coarsen) / timing.median_ms / 1e6,
      std::abs(ledger.error) / ledger.entered, flood->digest().text().c_str());
}

void run_all(const std::string& filter) {
  constexpr Dtype single = Dtype::float32;
  const std::vector<Workload> workloads = {
      {"Euler kp07-split, float32", "kelvin-helmholtz"},
      {"Euler kp07-split, float32, 4 shards", "kelvin-helmholtz", "kp07-split", single, 4},
      {"Euler kp07-split, float64", "kelvin-helmholtz", "kp07-split", Dtype::float64},
      {"Euler hllc, float32", "kelvin-helmholtz", "hllc"},
      {"shallow water kp07-split, float32", "dam-break"},
      {"shallow water kp07, float32", "dam-break", "kp07"},
      {"flood, float32, all wet", "dam-break"},
      {"flood, float32, 1% wet", "dam-break", "kp07-split", single, 1, 8192, true},
      {"Euler kp07-split, float32, 2592 x 2592", "kelvin-helmholtz", "kp07-split", single, 1, 2592},
      {"Euler kp07-split, float32, 256 x 256", "kelvin-helmholtz", "kp07-split", single, 1, 256},
  };
  std::puts(
      "| scheme | G updates a second | range | limit | ms a step | peak, MB | exchanged, MB a step | digest "
      "|");
  std::puts("|---|---|---|---|---|---|---|---|");
  for (const Workload& workload : workloads) {
    if (workload.name.find(filter) != std::string::npos) run(workload);
  }
  std::puts("\n| storm | s | range | steps | G updates a second | error of the volume | digest |");
  std::puts("|---|---|---|---|---|---|---|");
  for (const auto& [name, side, precision, coarsen] :
       {std::tuple{"rain, 2048 x 2048, float32", 2048, single, 1},
        {"rain, 2048 x 2048, float32, coarsen 4", 2048, single, 4},
        {"rain, 2048 x 2048, float64", 2048, Dtype::float64, 1},
        {"rain, 256 x 256, float32", 256, single, 1}}) {
    if (std::string(name).find(filter) != std::string::npos) run_rain(name, side, precision, coarsen);
  }
}

}  // namespace
}  // namespace shardwork::benchmark

int main(int count, char** arguments) {
  return shardwork::benchmark::run_main(count, arguments, shardwork::benchmark::run_all);
}
