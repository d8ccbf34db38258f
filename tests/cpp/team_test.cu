// With --mpi, each rank is a shard in place of the threads.
#include "team/team.hpp"

#include <algorithm>
#include <numeric>

#include "splits.hpp"
#include "support.hpp"
#include "team/exchange/all_reduce.hpp"
#include "team/exchange/route.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(TeamTest);

TEST_P(TeamTest, MessagesMatchInOrderRoundARing) {
  on_splits(on_shards(0), [](Communicator& team) {
    const int right = (team.rank() + 1) % team.size();
    const int left = (team.rank() + team.size() - 1) % team.size();
    auto held = Buffer<i64>::copy_of(team.device(), {team.rank(), -1});
    for (int step = 0; step < team.size() + 1; ++step) {
      Buffer<i64> next(team.device(), 2);
      team.exchange(std::vector<Send>{{right, held.data(), 8}, {right, held.data() + 1, 8}},
                    std::vector<Receive>{{left, next.data(), 8}, {left, next.data() + 1, 8}});
      held = std::move(next);
    }
    EXPECT_EQ(held.to_vector(), (std::vector<i64>{left, -1}));
  });
}

TEST_P(TeamTest, AllReduceMergesEveryShardAtAnyLength) {
  on_splits(on_shards(0), [](Communicator& team) {
    for (const i64 count : {0, 1, 1001}) {
      std::vector<u64> mine(count);
      std::vector<u64> expected(count);
      for (i64 index = 0; index < count; ++index) {
        mine[index] = u64{1} << (team.rank() + (index % 50));
        expected[index] = ((u64{1} << team.size()) - 1) << (index % 50);
      }
      const auto values = Buffer<u64>::copy_of(team.device(), mine);
      all_reduce(team, values.data(), count, BitwiseOr{});
      EXPECT_EQ(values.to_vector(), expected);
    }
  });
}

TEST_P(TeamTest, LargeMessagesPass2GiB) {
  Team(on_shards(2)).run([](Communicator& team) {
    constexpr i64 bytes = (i64{1} << 31) + 1;
    const auto mine = Buffer<u8>::zeroed(team.device(), team.rank() == 0 ? bytes : 0);
    const u8 last = 7;
    if (team.rank() == 0) team.device().copy_in(mine.data() + bytes - 1, &last, Location::host(), 1);
    std::vector<i64> boundaries(team.size() + 1, mine.size());
    boundaries[0] = boundaries[1] = 0;
    const Buffer<u8> received = AllToAll(team, boundaries).send(mine.data());
    EXPECT_EQ(received.size(), team.rank() == 1 ? bytes : 0);
    EXPECT_TRUE(team.rank() != 1 || received.read(bytes - 1) == last);
  });
}

// Sends sorted keys to their owners, and returns everyone's keys and this shard's.
std::pair<std::vector<u64>, std::vector<u64>> split_keys(Communicator& team, std::vector<u64> keys) {
  std::sort(keys.begin(), keys.end());
  const auto sorted = Buffer<u64>::copy_of(team.device(), keys);
  const Splitters splitters = balanced_splitters(team, sorted.data(), sorted.size());
  const AllToAll to_owners(team, find_boundaries(team.device(), sorted.data(), sorted.size(), splitters));
  return {all_gather(team, sorted.data(), sorted.size()).to_vector(),
          to_owners.send(sorted.data()).to_vector()};
}

TEST_P(TeamTest, SplittersNeverCutARunEvenOneThatCoversMostShards) {
  on_splits(on_shards(0), [](Communicator& team) {
    for (const u64 run_key : {u64{0}, u64{20}, ~u64{0}}) {
      std::vector<u64> keys(team.rank() == 1 ? 0 : 900, run_key);
      for (std::size_t index = 0; index < keys.size() / 9; ++index)
        keys[index] = mix_bits(index + team.rank()) % 40;
      const auto [all, mine] = split_keys(team, keys);
      EXPECT_EQ(team.sum(std::ssize(mine)), std::ssize(all));
      for (const u64 key : mine)
        EXPECT_EQ(std::count(mine.begin(), mine.end(), key), std::count(all.begin(), all.end(), key));
    }
    EXPECT_TRUE(split_keys(team, {}).second.empty());
  });
}

TEST_P(TeamTest, SplittersBalanceUnevenShards) {
  on_splits(on_shards(0), [](Communicator& team) {
    std::vector<u64> keys(1 + (5000 * team.rank()));
    for (std::size_t index = 0; index < keys.size(); ++index)
      keys[index] = mix_bits((index * 8) + team.rank()) >> team.rank();
    const auto [all, mine] = split_keys(team, keys);
    const double fair = static_cast<double>(all.size()) / team.size();
    EXPECT_NEAR(static_cast<double>(mine.size()), fair, 0.04 * fair);
  });
}

TEST_P(TeamTest, RouteKeepsGlobalOrderAndBringsAnswersBack) {
  on_splits(on_shards(0), [](Communicator& team) {
    constexpr i64 rows = 500;
    const auto key_of = [&](i64 position) { return mix_bits(position) % (team.size() + 1); };
    std::vector<i64> positions(rows);
    std::iota(positions.begin(), positions.end(), rows * team.rank());
    std::vector<u64> keys;
    std::vector<i64> answers;
    for (const i64 position : positions) {
      keys.push_back(key_of(position));
      answers.push_back(static_cast<int>(keys.back()) == team.size() ? -1 : position);
    }
    std::vector<i64> expected;
    for (i64 position = 0; position < rows * team.size(); ++position) {
      if (static_cast<int>(key_of(position)) == team.rank()) expected.push_back(position);
    }
    const Route route(team, Buffer<u64>::copy_of(team.device(), keys).data(), rows,
                      even_splitters(team.size() + 1, team.size() + 1));
    const Buffer<i64> arrived = route.send(Buffer<i64>::copy_of(team.device(), positions).data());
    const Buffer<i64> returned(team.device(), rows);
    route.reply<i64>(arrived.data(), -1, returned.data());
    EXPECT_EQ(arrived.to_vector(), expected);
    EXPECT_EQ(returned.to_vector(), answers);
  });
}

TEST_P(TeamTest, AnErrorAtAnyStepEndsAllShardsWithItsMessage) {
  Team shards(on_shards(3));
  for (int trial = 0; trial < 3 * 4; ++trial) {
    const auto work = [&](Communicator& team) {
      const auto values = Buffer<u64>::zeroed(team.device(), 100);
      for (int step = 0; step < 4; ++step) {
        if (team.rank() >= trial / 4 && step == trial % 4)
          throw InputError("shard " + std::to_string(team.rank()));
        if (step < 3) all_reduce(team, values.data(), values.size(), BitwiseOr{});
      }
    };
    EXPECT_EQ(error_of<InputError>([&] { shards.run(work); }), "shard " + std::to_string(trial / 4));
  }
  shards.run([](Communicator& team) { EXPECT_EQ(team.sum(1), team.size()); });
}

}  // namespace
}  // namespace shardwork
