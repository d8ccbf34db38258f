// A team at its limits: a failure on one shard, more data than the budget, a message past 32 bits.
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <numeric>
#include <thread>

#include "device/buffer.hpp"
#include "support.hpp"
#include "team/shared_file.hpp"
#include "team/tables/deal.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(TeamLimits);

// The first of two ranks, whose partner says whatever it says.
class EchoedRanks final : public Ranks {
 public:
  explicit EchoedRanks(int on_this_machine) : on_this_machine_(on_this_machine) {}

  Place in_job() const override { return {0, 2}; }
  Place on_machine() const override { return {0, on_this_machine_}; }
  void all_gather(const void* mine, i64 bytes, void* all) override {
    for (const i64 offset : {i64{0}, bytes}) std::memcpy(static_cast<char*>(all) + offset, mine, bytes);
  }
  void exchange(std::span<const Send> /*sends*/, std::span<const Receive> /*receives*/) override {}

 private:
  int on_this_machine_;
};

TEST(SharedFile, WritesThroughOnlyWhereRanksSpanMachines) {
  const std::filesystem::path path = testing::TempDir() + "shared-" + std::to_string(getpid());
  const auto writes_through = [&](std::shared_ptr<Ranks> ranks) {
    const auto write = [&](Communicator& team) {
      int answer = -1;
      write_shared_file(team, path, [&](AtomicFile& file) { answer = file.writes_through() ? 1 : 0; });
      return answer;
    };
    return Team({"cpu", 2, 0, std::move(ranks), nullptr}).collect(write).front();
  };
  EXPECT_EQ(writes_through(nullptr), 0);
  EXPECT_EQ(writes_through(std::make_shared<EchoedRanks>(2)), 0);
  EXPECT_EQ(writes_through(std::make_shared<EchoedRanks>(1)), 1);
  std::filesystem::remove(path);
}

TEST_P(TeamLimits, AnAllocationThatFailsOnOneShardStopsThoseThatAreBusy) {
  Team team(on_shards(3));
  const auto fail_on_the_last = [](Communicator& shard) {
    if (shard.rank() == shard.size() - 1) Buffer<u8>(shard.device(), i64{1} << 50).zero();
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) shard.report("never done", 0);
  };
  EXPECT_TRUE(mentions(error_of<BudgetError>([&] { team.run(fail_on_the_last); }), "needs at least 1 PiB"));
  const auto count = [](Communicator& shard) {
    shard.report("no alarm is left", 0);
    return shard.sum(1) - shard.size();
  };
  EXPECT_EQ(team.collect(count).front(), 0);
}

// Stable order is by shard and then by arrival, which the payload counts here.
TEST_P(TeamLimits, RunsSortMoreThanTheBudgetHolds) {
  Execution execution = on_shards(3);
  execution.memory = 256 << 10;
  constexpr u64 per_shard = 20'000;
  constexpr i64 most = 2000;
  for (const u64 distinct : {u64{1}, u64{7}, u64{1} << 40}) {
    const auto key_of = [&](u64 position) { return mix_bits(position) % distinct; };
    Team(execution).run([&](Communicator& team) {
      Device& device = team.device();
      const auto owner_of_position = [&](u64 position) { return key_of(position) * team.size() / distinct; };
      RunsOf<u32> runs(device, 1, 40);
      for (const Range batch : pieces_of({0, per_shard}, 1500)) {
        std::vector<u32> positions(batch.size());
        std::iota(positions.begin(), positions.end(), (team.rank() * per_shard) + batch.begin);
        std::vector<u64> keys(positions.size());
        std::ranges::transform(positions, keys.begin(), key_of);
        std::vector<u32> owners(positions.size());
        std::ranges::transform(positions, owners.begin(), owner_of_position);
        deal_records(team, {Buffer<u64>::copy_of(device, keys), Buffer<u32>::copy_of(device, positions)},
                     Buffer<u32>::copy_of(device, owners), most, false, runs);
      }
      std::vector<std::pair<u64, u64>> found;
      std::move(runs).for_chunks(most, 1, [&](const RecordsOf<u32>& chunk) {
        EXPECT_LE(chunk.keys.size(), most);
        const std::vector<u32> positions = chunk.payload.to_vector();
        for (std::size_t index = 0; const u64 key : chunk.keys.to_vector())
          found.emplace_back(key, positions[index++]);
      });
      std::vector<std::pair<u64, u64>> expected(per_shard * team.size());
      for (u64 position = 0; position < expected.size(); ++position)
        expected[position] = {key_of(position), position};
      std::ranges::sort(expected);
      const std::vector<i64> starts = team.offsets(std::ssize(found));
      ASSERT_EQ(starts.back(), std::ssize(expected));
      EXPECT_TRUE(std::equal(found.begin(), found.end(), expected.begin() + starts[team.rank()]));
    });
  }
}

TEST_P(TeamLimits, LargeMessagesPassTwoGiB) {
  if (std::getenv("SHARDWORK_HUGE_TESTS") == nullptr)
    GTEST_SKIP() << "it needs 10 GB: set SHARDWORK_HUGE_TESTS";
  constexpr i64 words = (i64{1} << 28) + 1000;
  Team(on_shards(2)).run([&](Communicator& team) {
    const auto data = Buffer<u64>::zeroed(team.device(), team.rank() < 2 ? words : 0);
    const u64 mark = 42;
    if (team.rank() == 0)
      team.device().copy_in(data.data() + words - 1, &mark, Location::host(), sizeof mark);
    const Send send{1, data.data(), data.bytes()};
    const Receive receive{0, data.data(), data.bytes()};
    team.exchange({&send, team.rank() == 0 ? 1U : 0U}, {&receive, team.rank() == 1 ? 1U : 0U});
    EXPECT_TRUE(team.rank() != 1 || data.read(words - 1) == mark);
  });
}

}  // namespace
}  // namespace shardwork
