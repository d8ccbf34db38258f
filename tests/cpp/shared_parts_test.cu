// Reduce-by-key, the id table, halos and the rendezvous, against the standard library's containers.
#include <map>
#include <set>
#include <thread>

#include "device/algorithms/host_sort.hpp"
#include "device/algorithms/reduce_by_key.hpp"
#include "splits.hpp"
#include "support.hpp"
#include "team/exchange/all_reduce.hpp"
#include "team/exchange/halo.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(SharedParts);
ON_EACH_DEVICE(TeamParts);

std::vector<u64> random_below(u64 bound, i64 count, u64 seed) {
  std::vector<u64> values(count);
  for (i64 index = 0; index < count; ++index) values[index] = mix_bits(mix_bits(seed) + index) % bound;
  return values;
}

// The documented order of a sum: pieces from the left, and then their sums likewise.
double sum_in_pieces(std::vector<double> values) {
  while (values.size() > 1) {
    std::vector<double> sums(divide_up(std::ssize(values), reduce_piece_items));
    for (std::size_t index = 0; index < values.size(); ++index)
      sums[index / reduce_piece_items] += values[index];
    values = sums;
  }
  return values.front();
}

TEST_P(SharedParts, ReduceByKeySumsEachRunInAFixedOrder) {
  const auto device = Device::open(location());
  const std::vector<std::vector<i64>> cases{{}, {1}, {1023, 1024, 1025, 1, 2048}, {3, (1 << 20) + 1, 2}};
  for (const std::vector<i64>& lengths : cases) {
    std::vector<u64> keys;
    std::vector<double> values;
    std::vector<u64> distinct;
    std::vector<double> sums;
    for (const i64 length : lengths) {
      distinct.push_back(distinct.size() << 61);
      std::vector<double> run;
      for (const u64 value : random_below(1000, length, length))
        run.push_back(static_cast<double>(value) / 7);
      sums.push_back(sum_in_pieces(run));
      keys.insert(keys.end(), length, distinct.back());
      values.insert(values.end(), run.begin(), run.end());
    }
    auto reduced_keys = Buffer<u64>::copy_of(*device, keys);
    auto reduced = Buffer<double>::copy_of(*device, values);
    reduce_by_key(reduced_keys, reduced, Plus{});
    EXPECT_EQ(reduced_keys.to_vector(), distinct);
    EXPECT_EQ(reduced.to_vector(), sums);
  }
}

TEST_P(SharedParts, AFullIdTableStopsBetweenPairsAndKeepsWhatItTook) {
  const auto device = Device::open(location());
  const std::vector<u64> ids = random_below(5000, 20'000, 1);
  const auto on_device = Buffer<u64>::copy_of(*device, ids);
  for (const i64 limit : {8, 1001, 10'000}) {
    const Buffer<u32> slots(*device, on_device.size());
    IdTable table(*device, on_device.size(), limit);
    const i64 taken = table.add_until_full(IdBatch::of(on_device.data(), on_device.size()), 0, slots.data());
    const std::vector<u64> of_slots = std::move(table).take_ids().to_vector();
    EXPECT_EQ(taken == on_device.size(), limit == 10'000);
    EXPECT_EQ(taken % 2, 0);
    EXPECT_LE(std::ssize(of_slots), limit);
    EXPECT_EQ(of_slots.size(), std::set(ids.begin(), ids.begin() + taken).size());
    const std::vector<u32> found = slots.to_vector();
    for (i64 index = 0; index < taken; ++index) ASSERT_EQ(of_slots.at(found[index]), ids[index]);
  }
}

TEST(HostSort, AHeartbeatStopsIt) {
  std::vector<u64> values = random_below(UINT64_MAX, 100'000, 2);
  const Heartbeat heartbeat([] { throw InputError("stop"); });
  std::this_thread::sleep_for(std::chrono::milliseconds(110));  // until a beat is due
  EXPECT_THROW(host_sort(std::span(values)), InputError);
}

// The first shard of several lists nothing.
std::vector<u64> list_of(const Communicator& team, int shard, u64 bound) {
  return random_below(bound, shard == 0 && team.size() > 1 ? 0 : 700, shard);
}

TEST_P(TeamParts, AHaloReadsAndCombinesFloats) {
  on_splits(on_shards(0), [](Communicator& team) {
    Device& device = team.device();
    for (const i64 rows : {1, 3, 2000}) {
      const auto value_at = [](std::size_t index) { return static_cast<float>(mix_bits(index) % 201) - 100; };
      std::vector<float> before(rows);
      for (i64 row = 0; row < rows; ++row) before[row] = value_at(row + 1000);
      std::vector<float> least = before;
      for (int shard = 0; shard < team.size(); ++shard) {
        for (std::size_t index = 0; const u64 row : list_of(team, shard, rows))
          least[row] = std::min(least[row], value_at(index++));
      }
      const std::vector<u64> list = list_of(team, team.rank(), rows);
      std::vector<float> listed;
      std::vector<float> offers;
      for (const u64 row : list) {
        listed.push_back(before[row]);
        offers.push_back(value_at(offers.size()));
      }

      const Range mine = even_share(rows, team.rank(), team.size());
      const auto own_part = [&](const std::vector<float>& all) {
        return std::vector(all.begin() + mine.begin, all.begin() + mine.end);
      };
      const auto owned = Buffer<float>::copy_of(device, own_part(before));
      const auto on_device = Buffer<u64>::copy_of(device, list);
      const Halo halo =
          Halo::of(team, IdBatch::of(on_device.data(), on_device.size()), even_boundaries(rows, team.size()));
      EXPECT_EQ(halo.read(owned.data()).to_vector(), listed);
      halo.write(Buffer<float>::copy_of(device, offers).data(), owned.data(), AtomicMin{}, 1e9F);
      EXPECT_EQ(owned.to_vector(), own_part(least));
    }
  });
}

TEST_P(TeamParts, ARendezvousCountsEachKeyOverAllShards) {
  on_splits(on_shards(0), [](Communicator& team) {
    Device& device = team.device();
    for (const u64 bound : {u64{1}, u64{300}, UINT64_MAX}) {
      std::map<u64, i32> counts;
      for (int shard = 0; shard < team.size(); ++shard) {
        for (const u64 key : list_of(team, shard, bound)) --counts[key];
      }
      const std::vector<u64> list = list_of(team, team.rank(), bound);
      std::vector<i32> expected(list.size());
      std::ranges::transform(list, expected.begin(), [&](u64 key) { return counts[key]; });

      auto keys = Buffer<u64>::copy_of(device, list);
      const Rendezvous owners = Rendezvous::by_key(team, keys, 64, false);
      const auto totals = Buffer<i32>::zeroed(device, keys.size());
      owners.push(filled<i32>(device, owners.slots(), -1).data(), totals.data(), AtomicAdd{});
      EXPECT_EQ(team.sum(keys.size()), std::ssize(counts));
      EXPECT_EQ(owners.pull(totals.data()).to_vector(), expected);
    }
  });
}

}  // namespace
}  // namespace shardwork
