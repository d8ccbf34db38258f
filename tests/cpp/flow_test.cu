#include "shardwork/flow.hpp"

#include <cmath>
#include <filesystem>

#include "device/algorithms/atomics.hpp"
#include "device/algorithms/elementary.hpp"
#include "flow/grid/cells.hpp"
#include "flow/records/checkpoint.hpp"
#include "support.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(Flow);

Simulation run(FlowCase setup, const Execution& execution, i64 steps) {
  setup.options.execution = execution;
  Simulation simulation(setup.options, setup.fields);
  simulation.advance({.steps = steps});
  return simulation;
}

/// Hills with some NODATA, a pond, and every kind of forcing.
struct Flood {
  static constexpr i64 nx = 301;
  static constexpr i64 ny = 143;
  std::vector<double> bed = std::vector<double>(nx * ny);
  std::vector<double> manning = bed;
  FlowCase setup;

  Flood() {
    for (i64 cell = 0; cell < nx * ny; ++cell) {
      const i64 row = cell / nx;
      const double hills =
          sine_of_turns(static_cast<double>(cell % nx) / 37) * sine_of_turns(static_cast<double>(row) / 23);
      bed[cell] = mix_bits(cell) % 97 == 0 ? NAN : hills + (static_cast<double>(cell % nx) / 8);
      manning[cell] = 0.01 * static_cast<double>(cell % 5);
    }
    setup.options.equation = Equation::shallow_water;
    setup.options.sides = {
        {{SideKind::level, {}, {{0, 5}, {1, 2}}}, {}, {SideKind::open, {}, {}}, {SideKind::outflow, {}, {}}}};
    setup.options.rain = {{0, 0.9}, {0, 1e-3}};
    setup.options.inflows = {{{200, 204, 60, 63}, {{0, 1}, {0, 30}}}};
    setup.fields = {.bed = view_of(bed.data(), ny, nx),
                    .manning = view_of(manning.data(), ny, nx),
                    .state = {},
                    .pattern = {},
                    .level = 1.5,
                    .regions = {}};
  }
};

/// Calls check(case) with every scheme that these cases take, in both precisions.
template <class Check>
void for_every_scheme(std::initializer_list<std::string> names, const Check& check) {
  for (const Dtype precision : {Dtype::float32, Dtype::float64}) {
    for (const std::string scheme :
         {"lax-friedrichs", "force", "hll", "hll2", "kp07", "kp07-split", "waf", "hllc"}) {
      for (const std::string& name : names) {
        if (scheme == (name == "dam-break" ? "hllc" : "waf")) continue;
        SCOPED_TRACE(testing::Message() << scheme << ' ' << name);
        FlowCase setup = flow_case(name, {{131, 45}});
        setup.options.scheme = scheme;
        setup.options.precision = precision;
        check(setup);
      }
    }
  }
}

TEST_P(Flow, EverySchemeHasTheBytesOfTheCpu) {
  for_every_scheme({"rayleigh-taylor", "dam-break"}, [&](const FlowCase& setup) {
    EXPECT_EQ(run(setup, on_shards(1), 2).digest(), run(setup, one_cpu(), 2).digest());
  });
}

TEST_P(Flow, LargeSetsOfSchemesHaveTheSameBytesOnAnySplit) {
  int turn = 0;
  for_every_scheme(
      {"rayleigh-taylor", "kelvin-helmholtz", "shock-bubble", "dam-break"}, [&](const FlowCase& setup) {
        EXPECT_EQ(run(setup, on_shards(1 + (turn++ % 9)), 9).digest(), run(setup, one_cpu(), 9).digest());
      });
}

TEST_P(Flow, AFloodHasTheSameBytesAndLedgerOnAnySplit) {
  Flood flood;
  for (const Dtype precision : {Dtype::float32, Dtype::float64}) {
    flood.setup.options.precision = precision;
    flood.setup.options.nodata_is_outlet = precision == Dtype::float32;
    const Simulation expected = run(flood.setup, one_cpu(), 24);
    const VolumeLedger ledger = expected.ledger().value_or(VolumeLedger());
    EXPECT_GT(expected.time(), 1);
    EXPECT_GT(ledger.left, 1);
    EXPECT_LT(std::abs(ledger.error), (precision == Dtype::float32 ? 1e-6 : 1e-10) * ledger.stored);
    for (const int shards : {1, 2}) {
      const Simulation simulation = run(flood.setup, on_shards(shards), 24);
      EXPECT_EQ(simulation.digest(), expected.digest());
      EXPECT_EQ(simulation.ledger().value_or(VolumeLedger()).error, ledger.error);
    }
  }
}

// Whatever a step reads outside its cells must have been written first.
TEST_P(Flow, APulseCrossesAPeriodicCornerWhoseGhostsHeldNaN) {
  FlowCase setup = flow_case("bump", {{24, 20}});
  setup.fields.regions = {{.primitive = {2, -1, -1}, .centre = {-9, -9}, .radius = 2}};
  const auto digest_on = [&](int shards) {
    return Team(on_shards(shards)).collect_digest([&](Communicator& team) {
      flow::Subdomain subdomain = flow::start_subdomain(
          team, flow::check_settings(setup.options, setup.fields), setup.fields, nullptr);
      std::array<Buffer<u8>, 3> state;
      for (int field = 0; field < 3; ++field)
        state[field] = flow::pack_cells(subdomain, subdomain.settings.fields[field], subdomain.local());
      const std::vector<float> poison(subdomain.planes.size() / sizeof(float), NAN);
      team.device().copy_in(subdomain.planes.data(), poison.data(), Location::host(),
                            subdomain.planes.bytes());
      for (int field = 0; field < 3; ++field) {
        flow::place_cells(team.device(), subdomain.settings, state[field].data(), subdomain.local(),
                          subdomain.plane<float>(field), subdomain.pitch);
      }
      flow::exchange_halos(team, subdomain, 0, 3);
      flow::advance(team, subdomain, {.steps = 20});
      return flow::digest_of_results(subdomain);
    });
  };
  EXPECT_EQ(digest_on(1), run(setup, one_cpu(), 20).digest());
  EXPECT_EQ(digest_on(4), digest_on(1));
}

TEST_P(Flow, ACheckpointResumesOnAnotherSplitAndDevice) {
  const auto path =
      std::filesystem::path(testing::TempDir()) / ("flow-" + std::to_string(getpid()) + ".checkpoint");
  const Flood flood;
  for (const FlowCase& setup : {flow_case("quadrants", {{50, 33}}), flood.setup}) {
    run(setup, on_shards(4), 7).save(path, "a note");
    Simulation resumed = Simulation::resume(path, one_cpu());
    resumed.advance({.steps = 13});
    const Simulation straight = run(setup, on_shards(1), 20);
    EXPECT_EQ(std::tuple(resumed.digest(), resumed.time(), resumed.steps(), resumed.note()),
              std::tuple(straight.digest(), straight.time(), 20, "a note"));
  }
  std::filesystem::remove(path);
}

TEST_P(Flow, GaugesReadBetweenStepsAndChangeNone) {
  for (const std::string scheme : {"kp07", "hllc"}) {
    FlowCase setup = flow_case("quadrants", {{20, 14}});
    setup.options.scheme = scheme;
    Gauges gauges{{{9, 6}, {19, 13}}, 0.01};
    Simulation watched = run(setup, on_shards(4), 0);
    watched.advance({.time = 0.3}, gauges);
    ASSERT_EQ(gauges.readings.size(), 30);
    EXPECT_EQ(gauges.readings[6].time, 0.07);

    Simulation plain = run(setup, one_cpu(), 0);
    const auto energy_there = [&] {
      return ShardedArray{{plain.gather(3, {9, 10, 6, 7})}}.to_vector<float>().at(0);
    };
    std::pair<double, double> before;
    for (const GaugeReading& reading : gauges.readings) {
      while (plain.time() < reading.time) {
        before = {plain.time(), energy_there()};
        plain.advance({.time = 0.3, .steps = 1});
      }
      const double share = (reading.time - before.first) / (plain.time() - before.first);
      EXPECT_NEAR(reading.states[0][3], std::lerp(before.second, double{energy_there()}, share), 1e-14);
    }
    EXPECT_EQ(watched.digest(), plain.digest());
  }
}

TEST_P(Flow, CopiesOfTheFieldsDoNotDependOnTheSplit) {
  const FlowCase setup = flow_case("vortex", {{70, 41}});
  const Simulation simulation = run(setup, on_shards(6), 3);
  const auto values = [](const Slice& slice) { return ShardedArray{{slice}}.to_vector<float>(); };
  const std::vector<float> expected = values(run(setup, one_cpu(), 3).fields(0, 4));
  EXPECT_EQ(values(simulation.fields(0, 4, location())), expected);
  EXPECT_EQ(values(simulation.fields(0, 4)), expected);
  EXPECT_EQ(values(simulation.gather(3, {0, 70, 0, 41})),
            std::vector(expected.end() - (70 * 41), expected.end()));
  EXPECT_EQ(values(simulation.gather(0, {69, 70, 1, 2})).at(0), expected[139]);
}

struct CountInexact {
  u32* count;

  SW_HD void operator()(i64 bits) const {
    const auto value = bits_as<float>(static_cast<u32>(bits));
    if (flow::scalar::reciprocal(value) != 1 / greater(value, flow::least_divisor<float>) ||
        flow::scalar::root(value) != sqrtf(greater(value, flow::least_square<float>))) {
      atomic_add(count, 1);
    }
  }
};

TEST_P(Flow, LargeRangesOfReciprocalsAndRootsAreCorrectlyRounded) {
  if (!location().is_cuda()) GTEST_SKIP() << "the CPU divides and takes roots in hardware";
  const auto device = Device::open(location());
  const auto count = Buffer<u32>::zeroed(*device, 1);
  for_each(*device, bits_as<u32>(0x1p125F), CountInexact{count.data()});
  EXPECT_EQ(count.read(0), 0);
}

TEST(FlowParts, OurOwnFunctionsAgreeWithTheLibrarys) {
  for (int step = -300; step <= 300; ++step) {
    const double value = step / 37.0;
    EXPECT_NEAR(sine_of_turns(value), std::sin(two_pi * value), 2e-14);
    EXPECT_NEAR(exponential(value) / std::exp(value), 1, 1e-15);
    EXPECT_NEAR(logarithm(std::exp(value)), value, 4e-15);
    EXPECT_NEAR(flow::inverse_cube_root(flow::Lanes<double>(std::exp(value)))[0] * std::exp(value / 3), 1,
                1e-15);
    EXPECT_NEAR(flow::inverse_cube_root(flow::Lanes<float>(std::exp(value)))[0] * std::exp(value / 3), 1,
                3e-7);
  }
}

TEST(FlowParts, MultiplesAreCountedInDecimal) {
  EXPECT_EQ(next_multiple(0.1, 0.2), 0.3);
  EXPECT_EQ(next_multiple(0.1, 0.3), 0.4);
  EXPECT_EQ(next_multiple(1.25e-7, 0), 1.25e-7);
  EXPECT_EQ(next_multiple(600, 1e9), 1000000200);
  EXPECT_EQ(next_multiple(1e308, 1e308), INFINITY);
  EXPECT_THROW(next_multiple(1e-30, 1), InputError);
}

TEST(FlowParts, TheProcessGridLeavesTheLeastHalo) {
  for (const int side : {3, 4, 6, 8})
    EXPECT_EQ(process_grid({1000, 1000}, side * side), (std::array{side, side}));
  EXPECT_EQ(process_grid({4096, 64}, 4), (std::array{4, 1}));
  EXPECT_EQ(process_grid({100, 100}, 7), (std::array{1, 7}));
  EXPECT_EQ(subdomain({100, 100}, 1, 7).y_end, 30);
  EXPECT_EQ(subdomain({100, 100}, 6, 7).y_begin, 86);
  EXPECT_TRUE(mentions(error_of<InputError>([] { process_grid({4, 4}, 3); }),
                       "the most shards that fit, below that, is 2"));
}

}  // namespace
}  // namespace shardwork
