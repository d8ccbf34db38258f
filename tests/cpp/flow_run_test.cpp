// Schedules and gauges through the public header alone, against a simulation that is stepped by hand.
#include <cmath>

#include "shardwork/flow.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(FlowRunTest);

Simulation dam_break(const Execution& execution, double manning = 0) {
  FlowCase dam = flow_case("dam-break", {{40, 20}});  // cells of 1 by 2, from (-20, -20)
  dam.options.precision = Dtype::float64;
  dam.options.manning = manning;
  dam.options.execution = execution;
  return {dam.options, dam.fields};
}

double value_at(const Simulation& simulation, int field, std::int64_t column, std::int64_t row) {
  return *static_cast<const double*>(simulation.gather(field, {column, column + 1, row, row + 1}).data);
}

std::vector<double> times_of(const TimeTable& table) {
  std::vector<double> times;
  times.reserve(table.rows.size());
  for (const std::vector<double>& row : table.rows) times.push_back(row.front());
  return times;
}

Schedule with_a_pier() {
  return {.until = 0.75, .every = 0.3, .times = {0.4, 9}, .gauges = {{"pier", 3.5, 0.5}}, .gauge_every = 0.1};
}

TEST_P(FlowRunTest, StopsAtFramesAndInterpolatesItsGauges) {
  Simulation simulation = dam_break(on_shards(3));
  FlowRun run(simulation, with_a_pier());
  std::vector<double> frames;
  while (run.advance()) frames.push_back(simulation.time());
  EXPECT_EQ(frames, (std::vector{0.3, 0.4, 0.6, 0.75}));
  EXPECT_TRUE(run.is_over());
  const TimeTable& gauges = run.records().gauges;
  EXPECT_EQ(gauges.columns, (std::vector<std::string>{"time", "pier_h", "pier_hu", "pier_hv"}));
  ASSERT_EQ(times_of(gauges), (std::vector{0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75}));

  Simulation by_hand = dam_break(one_cpu());
  auto row = gauges.rows.begin();
  for (const double frame : frames) {
    while (by_hand.time() < frame) {
      const double start = by_hand.time();
      const double before = value_at(by_hand, 0, 23, 10);
      by_hand.advance({frame, 1});
      const double slope = (value_at(by_hand, 0, 23, 10) - before) / (by_hand.time() - start);
      for (; row != gauges.rows.end() && row->front() <= by_hand.time(); ++row)
        EXPECT_NEAR((*row)[1], before + (slope * (row->front() - start)), 1e-12);
    }
  }
  EXPECT_EQ(row, gauges.rows.end());
  EXPECT_GT(gauges.rows.back()[1], 0.6);
  EXPECT_EQ(simulation.digest(), by_hand.digest());
}

TEST_P(FlowRunTest, AFloodCarriesOnFromItsRecords) {
  Simulation whole = dam_break(one_cpu(), 0.03);
  FlowRun straight(whole, with_a_pier());
  while (!straight.is_over()) straight.advance();
  const std::vector<double>& last = straight.records().gauges.rows.back();
  EXPECT_EQ(straight.records().gauges.columns.back(), "pier_speed");
  EXPECT_NEAR(last[3], std::hypot(value_at(whole, 1, 23, 10), value_at(whole, 2, 23, 10)) / last[2], 1e-14);
  EXPECT_EQ(times_of(straight.records().ledger), (std::vector{0.0, 0.3, 0.4, 0.6, 0.75}));

  Simulation halves = dam_break(on_shards(2), 0.03);
  FlowRun first(halves, with_a_pier());
  EXPECT_FALSE(first.advance(2));
  FlowRun second(halves, with_a_pier(), {}, first.records());
  while (!second.is_over()) second.advance(3);
  EXPECT_EQ(second.records().gauges.rows, straight.records().gauges.rows);
  EXPECT_EQ(second.records().ledger.rows, straight.records().ledger.rows);
  EXPECT_THROW(FlowRun(halves, {.until = 1}, {}, second.records()), InputError);
}

TEST_P(FlowRunTest, EndsAfterItsStepsAndRefusesWhatItCannotFollow) {
  Simulation simulation = dam_break(on_shards(1));
  FlowRun run(simulation, {}, 7);
  EXPECT_TRUE(run.advance());
  EXPECT_FALSE(run.advance());
  EXPECT_EQ(simulation.steps(), 7);

  const auto refusal = [&](const Schedule& schedule) {
    return error_of<InputError>([&] { FlowRun(simulation, schedule).advance(); });
  };
  EXPECT_TRUE(mentions(refusal({}), "no end"));
  EXPECT_TRUE(mentions(refusal({.until = 0}), "already"));
  EXPECT_TRUE(mentions(refusal({.until = 9, .every = 0}), "between outputs"));
  EXPECT_TRUE(mentions(refusal({.until = 9, .times = {-1}}), "no frame at time -1"));
  EXPECT_TRUE(mentions(refusal({.until = 9, .gauges = {{"a", 0, 0}, {"a", 1, 1}}}), "one name"));
  EXPECT_TRUE(mentions(refusal({.until = 9, .gauges = {{"a", 0, 21}}}), "y -20 to 20"));
  EXPECT_EQ(checked_schedule({.until = 0.7, .gauges = {{"a", 20, 20}}}, 0, false).gauge_every, 0.0014);
}

}  // namespace
}  // namespace shardwork
