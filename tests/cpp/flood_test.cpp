#include <gtest/gtest.h>

#include <vector>

#include "shardwork/flow.hpp"

namespace shardwork {
namespace {

FlowOptions basin() {
  FlowOptions options;
  options.equation = Equation::shallow_water;
  options.precision = Dtype::float64;
  options.cells = {8, 4};
  options.cell_size = {10, 10};
  options.manning = 0.03;
  return options;
}

FlowFields still_water() {
  FlowFields fields;
  fields.level = 1;
  return fields;
}

TEST(Flood, APumpTakesItsDischargeUntilItIsRemoved) {
  FlowOptions options = basin();
  options.pumps.push_back({"drain", Shape{{{{15, 15}}}}, Shape{}, TimeSeries{{0}, {2}}});
  Simulation flood(options, still_water());
  flood.advance({100});
  EXPECT_NEAR(flows(flood).at(0), 2, 1e-6);
  options.pumps.clear();
  set_forcing(flood, options);
  flood.advance({200});
  EXPECT_NEAR(flood.totals()[0], 3200 - 200, 1e-6);
}

TEST(Flood, ARunReportsTheSameFlowsThroughout) {
  FlowOptions options = basin();
  options.sections.push_back({"middle", {{40, 40}, {40, 0}}});
  Simulation flood(options, still_water());
  FlowRun run(flood, {.until = 10});
  EXPECT_FALSE(run.advance(1000, 5));
  EXPECT_EQ(flood.time(), 5);
  EXPECT_EQ(run.records().gauges.columns.back(), "middle_flow");
  set_forcing(flood, basin());
  EXPECT_THROW(run.advance(), InputError);
}

TEST(Flood, TheLastAreaOverACellCountsAndHolesDoNot) {
  const Shape frame{{{{0, 0}, {30, 0}, {30, 30}, {0, 30}}, {{10, 10}, {20, 10}, {20, 20}, {10, 20}}}, true};
  const Shape corner{{{{20, 20}, {99, 20}, {99, 99}, {20, 99}}}, true};
  EXPECT_EQ(areas_over({frame, corner}, basin(), {0, 4, 1, 3}),
            (std::vector<std::int32_t>{0, -1, 0, -1, 0, 0, 1, 1}));
}

}  // namespace
}  // namespace shardwork
