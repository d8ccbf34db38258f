// Breaks a round dam in a closed basin, shows that no water is lost, and reads a gauge.
#include <iostream>

#include <shardwork/flow.hpp>

namespace sw = shardwork;

int main() try {
  sw::FlowOptions options;
  options.equation = sw::Equation::shallow_water;
  options.cells = {200, 100};
  options.cell_size = {0.1, 0.1};

  sw::FlowFields fields;
  fields.regions = {{.primitive = {1}}, {.primitive = {2}, .centre = {5, 5}, .radius = 2}};

  sw::Simulation simulation(options, fields);
  sw::FlowRun run(simulation, {.until = 2, .every = 1, .gauges = {{"pier", 10, 5}}, .gauge_every = 0.5});
  while (run.advance()) {
    std::cout << "after " << simulation.steps() << " steps the volume is "
              << sw::conserved_totals(simulation)[0] << '\n';
  }
  for (const auto& reading : run.records().gauges.rows)
    std::cout << "at " << reading[0] << " s the depth at the pier is " << reading[1] << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
