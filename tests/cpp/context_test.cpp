// Contexts, progress, and the decisions that take several GPUs or machines to meet.
#include "team/context.hpp"

#include <unistd.h>

#include <fstream>

#include "device/buffer.hpp"
#include "device/cpu/host_limits.hpp"
#include "device/cpu/threads.hpp"
#include "device/cuda/architectures.hpp"
#include "support.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(TeamContext);

Execution within(const Context& context) {
  Execution execution;
  execution.context = context;
  return execution;
}

/// A result whose shards each hold so many bytes.
struct Holder : JobState<Buffer<u8>> {
  Holder(const Execution& execution, i64 bytes) : JobState(execution, Source()) {
    build([&](Communicator& shard) { return Buffer<u8>::zeroed(shard.device(), bytes); });
  }
};

TEST_P(TeamContext, JobsThatAgreeShareADefault) {
  Execution budgeted = on_shards(2);
  budgeted.memory = 4096;
  const Holder first(on_shards(2), 8);
  const Holder second(budgeted, 4096);
  const Holder third(budgeted, 4096);
  EXPECT_TRUE(first.team.context() == second.team.context());
  EXPECT_TRUE(first.team.context() == third.team.context());
  EXPECT_EQ(first.team.context() == Holder(on_shards(3), 8).team.context(), test_ranks() != nullptr);
  EXPECT_FALSE(first.team.context() == Context(on_shards(2)));
}

TEST_P(TeamContext, OneCallTakesTwoResults) {
  const Execution execution = within(Context(on_shards(3)));
  const auto fill = [](JobState<Buffer<i64>>& result, i64 factor) {
    result.build(
        [&](Communicator& team) { return Buffer<i64>::copy_of(team.device(), {factor * team.rank()}); });
  };
  JobState<Buffer<i64>> ones(execution, Source());
  JobState<Buffer<i64>> tens(execution, Source());
  fill(ones, 1);
  fill(tens, 10);
  ones.team.run([&](Communicator& team) {
    const i64 own = download_one(team.device(), ones.part_of(team).data());
    EXPECT_EQ(own + download_one(team.device(), tens.part_of(team).data()), 11 * team.rank());
  });
}

TEST_P(TeamContext, ResultsDivideItsBudget) {
  Execution budgeted = on_shards(2);
  budgeted.memory = 4096;
  const Context context(budgeted);
  {
    const Holder first(within(context), 3072);
    EXPECT_EQ(context.held_bytes(), 3072);
    EXPECT_EQ(
        error_of<BudgetError>([&] { return Holder(within(context), 2048); }),
        "a shard needs at least 2 KiB, but the memory budget is 1 KiB; the context's other results hold "
        "3 KiB more");
    EXPECT_EQ(Holder(within(context), 1024).report.peak_bytes, 1024);
  }
  EXPECT_EQ(context.held_bytes(), 0);
  EXPECT_EQ(Holder(within(context), 4096).report.peak_bytes, 4096);
}

TEST_P(TeamContext, AJobCannotContradictIt) {
  Execution execution = within(Context(on_shards(2)));
  execution.shards = 3;
  EXPECT_TRUE(mentions(error_of<InputError>([&] { return Holder(execution, 8); }), "a context settles"));
}

TEST_P(TeamContext, ProgressBelongsToACall) {
  std::vector<std::string> heard;
  const auto listener = [&](const char* name) {
    return [&heard, name](std::string_view stage, double /*fraction*/) {
      heard.push_back(name + std::string(stage));
    };
  };
  Execution execution = on_shards(2);
  execution.progress = listener("job: ");
  JobState<int> result(execution, Source());
  result.build([](Communicator& team) {
    team.report("building", 0);
    return 0;
  });
  result.team.run([](Communicator& team) { team.report("unheard", 0); });
  const ProgressScope scope(listener("scope: "));
  result.team.run([](Communicator& team) { team.report("later", 0); });
  EXPECT_EQ(heard, (std::vector<std::string>{"job: building", "scope: later"}));
}

TEST_P(TeamContext, ACallFromItsOwnProgressIsRefused) {
  Team team(on_shards(2));
  const ShardWork report = [](Communicator& shard) { shard.report("working", 0); };
  {
    const ProgressScope scope([&](std::string_view /*stage*/, double /*fraction*/) { team.run(report); });
    EXPECT_TRUE(mentions(error_of<InputError>([&] { team.run(report); }), "busy while it reports progress"));
  }
  EXPECT_GT(team.run(report).shards, 1);
}

TEST(Progress, StopsALoopThatNeverReports) {
  Execution execution{"cpu", 2, 0, nullptr, nullptr};
  execution.progress = [](std::string_view /*stage*/, double /*fraction*/) { throw InputError("stopped"); };
  const auto endless = [](Communicator& /*team*/) { parallel_tasks(2, i64{1} << 60, [](i64 /*number*/) {}); };
  EXPECT_EQ(error_of<InputError>([&] { Team(execution).run(endless); }), "stopped");
}

TEST(Sharers, AreCountedByGpuAndByMachine) {
  const auto counts = [](const std::vector<u64>& devices, int rank, int on_machine) {
    const Sharers sharers = count_sharers(devices, rank, on_machine);
    return std::pair(sharers.of_device, sharers.of_machine);
  };
  EXPECT_EQ(counts({1, 3, 5, 7, 9, 11, 13, 15}, 2, 8), std::pair(1, 8));
  EXPECT_EQ(counts({1, 3, 1, 5, 7, 5}, 0, 3), std::pair(2, 3));
  EXPECT_EQ(counts({1, 3, 1, 5, 7, 5}, 4, 3), std::pair(1, 3));
  EXPECT_EQ(counts({0, 0, 0, 0, 0, 0}, 5, 2), std::pair(2, 2));
}

TEST(Architectures, SayWhichGpusRun) {
  const char* wheel = "75,80-real,90-real,100-real,120-real";
  for (const int capability : {75, 80, 86, 89, 90, 100, 103, 120, 121})
    EXPECT_TRUE(has_code_for(capability, wheel, false)) << capability;
  EXPECT_FALSE(has_code_for(70, wheel, true));
  EXPECT_FALSE(has_code_for(130, wheel, false));
  EXPECT_TRUE(has_code_for(130, wheel, true));
  EXPECT_FALSE(has_code_for(80, "86", true));
  EXPECT_FALSE(has_code_for(120, "90-real", true));
  EXPECT_FALSE(has_code_for(75, "75-virtual", false));
  EXPECT_TRUE(has_code_for(89, "all-major", false));
}

class GroupFiles : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root); }
  void write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }

  std::filesystem::path root = testing::TempDir() + "shardwork-groups-" + std::to_string(getpid());
};

TEST_F(GroupFiles, GiveTheTightestLimitOfVersion2) {
  write("proc/self/cgroup", "0::/batch/job");
  write("sys/fs/cgroup/batch/memory.max", "1048576");
  write("sys/fs/cgroup/batch/cpu.max", "max 100000");
  write("sys/fs/cgroup/batch/job/memory.max", "max");
  write("sys/fs/cgroup/batch/job/cpu.max", "250000 100000");
  EXPECT_EQ(read_group_limits(root).memory, 1048576);
  EXPECT_EQ(read_group_limits(root).cores, 3);
}

TEST_F(GroupFiles, GiveAContainersLimitOfVersion1) {
  write("proc/self/cgroup", "5:memory:/docker/abc\n4:cpu,cpuacct:/docker/abc");
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "2097152");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000");
  EXPECT_EQ(read_group_limits(root).memory, 2097152);
  EXPECT_EQ(read_group_limits(root).cores, std::nullopt);
}

}  // namespace
}  // namespace shardwork
