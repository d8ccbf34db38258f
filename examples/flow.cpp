// Breaks a round dam in a closed basin, and shows that no water is lost.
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
  for (const double time : {0.0, 1.0, 2.0}) {
    simulation.advance({.time = time});
    std::cout << "after " << simulation.steps() << " steps the volume is " << simulation.totals()[0] << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
