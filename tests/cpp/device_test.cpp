#include <algorithm>
#include <numeric>

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/digest.hpp"
#include "device/algorithms/pack.hpp"
#include "device/spill.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(DeviceTest);

template <class T>
std::vector<T> seeded(i64 count, u64 limit) {
  std::vector<T> values(count);
  for (i64 index = 0; index < count; ++index) values[index] = static_cast<T>(mix_bits(index + count) % limit);
  return values;
}

TEST_P(DeviceTest, CopiesOfEverySizeComeBackWhole) {
  const auto device = Device::open(location());
  for (const i64 count : {0, 1, 8192, 8193, 1 << 20, (3 << 20) + 5, (9 << 20) + 1}) {
    const auto values = seeded<u64>(count, ~u64{0});
    EXPECT_TRUE(Buffer<u64>::copy_of(*device, values).to_vector() == values) << count;
  }
}

TEST_P(DeviceTest, BudgetCountsLiveBuffersAndNamesTheShortfall) {
  const auto device = Device::open(location(), {0, 4096});
  {
    const Buffer<u8> first(*device, 3072);
    EXPECT_EQ(error_of<BudgetError>([&] { return Buffer<u8>(*device, 2048); }),
              "a shard needs at least 5 KiB, but the memory budget is 4 KiB");
  }
  const Buffer<u8> second(*device, 4096);
  EXPECT_EQ(device->peak_bytes(), 4096);
}

TEST_P(DeviceTest, ASideCopyGivesItsBufferBackWhenTheBudgetRunsShort) {
  constexpr i64 count = 1 << 18;
  const auto device = Device::open(location(), {0, 24 * count});
  const auto values = seeded<u64>(count, ~u64{0});
  std::vector<u64> copied(count);
  SideCopy copy(Buffer<u64>::copy_of(*device, values).as<u8>(),
                [&](Device& lane, const u8* from) { lane.download(copied.data(), from, 8 * count); });
  EXPECT_EQ(device->spare_bytes(), 24 * count);
  const Buffer<u64> fits(*device, count);
  EXPECT_EQ(copy.bytes(), 8 * count);
  const Buffer<u64> crowds(*device, 2 * count);
  EXPECT_TRUE(copied == values);
  EXPECT_EQ(copy.finish().size(), 0);
  EXPECT_EQ(device->peak_bytes(), 24 * count);
}

TEST_P(DeviceTest, ASideCopysErrorComesWhenItIsFinished) {
  const auto device = Device::open(location());
  SideCopy copy(Buffer<u8>(*device, 8), [](Device& /*lane*/, u8* /*buffer*/) { throw FileError("no room"); });
  copy.repay();
  EXPECT_EQ(error_of<FileError>([&] { return copy.finish(); }), "no room");
}

TEST_P(DeviceTest, ASpillGivesTheLatestBytesWhateverWasReadAhead) {
  constexpr i64 count = 1 << 18;
  const auto device = Device::open(location());
  auto expected = seeded<u64>(3 * count, ~u64{0});
  Spill spill(*device);
  for (auto first = expected.begin(); first != expected.end(); first += count)
    spill.append(Buffer<u64>::copy_of(*device, {first, first + count}).as<u8>());
  const Spill::Parts all{{0, 8}, {8, spill.size()}};
  spill.read_ahead(all);
  EXPECT_EQ(spill.items<u64>({5, 6}).read(0), expected[5]);
  EXPECT_TRUE(spill.read(all).as<u64>().to_vector() == expected);

  spill.read_ahead(all);
  expected.back() = 7;
  spill.write(spill.size() - 8, Buffer<u64>::copy_of(*device, {7}).data(), 8);
  EXPECT_TRUE(spill.read(all).as<u64>().to_vector() == expected);
}

TEST_P(DeviceTest, ASpillJoinsManyShortParts) {
  constexpr i64 count = 1 << 21;
  const auto device = Device::open(location());
  const auto words = seeded<u64>(count, ~u64{0});
  Spill spill(*device);
  for (auto first = words.begin(); first != words.end(); first += count / 8)
    spill.append(Buffer<u64>::copy_of(*device, {first, first + (count / 8)}).as<u8>());
  Spill::Parts parts;
  std::vector<u64> expected;
  for (i64 first = 0; first + 1000 < count; first += 601) {
    const i64 end = first + static_cast<i64>(words[first] % 1000);
    parts.push_back({8 * first, 8 * end});
    expected.insert(expected.end(), words.begin() + first, words.begin() + end);
  }
  EXPECT_TRUE(spill.read(parts).as<u64>().to_vector() == expected);
}

TEST_P(DeviceTest, AbsurdSizesAreRefused) {
  const auto device = Device::open(location());
  EXPECT_THROW(Buffer<u64>(*device, i64{1} << 61), BudgetError);
  EXPECT_THROW(Buffer<u8>::result(*device, i64{1} << 50), BudgetError);
  EXPECT_EQ(Buffer<u64>::zeroed(*device, 1).read(0), 0U);
}

TEST_P(DeviceTest, ScanPasses32Bits) {
  const auto device = Device::open(location());
  for (const i64 count : {1, 1000, 200'001}) {
    auto values = seeded<i64>(count, u64{1} << 40);
    const auto buffer = Buffer<i64>::copy_of(*device, values);
    exclusive_scan(*device, buffer.data(), count);
    std::vector<i64> expected(count);
    std::exclusive_scan(values.begin(), values.end(), expected.begin(), i64{0});
    EXPECT_TRUE(buffer.to_vector() == expected) << count;
  }
}

TEST_P(DeviceTest, SortIsStableAtEveryKeyWidth) {
  const auto device = Device::open(location());
  constexpr i64 count = 70'001;
  for (const int bits : {1, 10, 11, 25, 32}) {
    const auto keys = seeded<u32>(count, u64{1} << bits);
    std::vector<i64> order(count);
    std::iota(order.begin(), order.end(), 0);
    const auto keys_in = Buffer<u32>::copy_of(*device, keys);
    const auto values_in = Buffer<i64>::copy_of(*device, order);
    const Buffer<u32> keys_out(*device, count);
    const Buffer<i64> values_out(*device, count);
    sort_pairs<u32, i64>(*device, {keys_in.data(), values_in.data()}, {keys_out.data(), values_out.data()},
                         count, bits);
    std::ranges::sort(order, {}, [&](i64 index) { return std::pair(keys[index], index); });
    EXPECT_TRUE(values_out.to_vector() == order) << bits;
    EXPECT_TRUE(std::ranges::is_sorted(keys_out.to_vector())) << bits;
  }
}

TEST_P(DeviceTest, WideKeysSortWithRepeatsAndExtremes) {
  const auto device = Device::open(location());
  for (const i64 count : {2, 1023, 1025, 5000}) {
    std::vector<WordPair> keys(count);
    for (i64 index = 0; index < count; ++index)
      keys[index] = {(mix_bits(index) % 30) - 2, (mix_bits(~index) % 5) - 2};
    const auto buffer = Buffer<WordPair>::copy_of(*device, keys);
    sort_wide_keys(*device, buffer.data(), count);
    std::sort(keys.begin(), keys.end());
    EXPECT_TRUE(buffer.to_vector() == keys) << count;
  }
}

TEST_P(DeviceTest, PackReadsAnyStridesFromAnywhere) {
  const auto device = Device::open(location());
  const std::vector<i32> table = {1, 2, 3, 4, 5, 6, 7, 8};
  const auto on_device = Buffer<i32>::copy_of(*device, table);
  const auto backwards = [](const i32* data, Location where) {
    return ArrayView{data + 4, Dtype::int32, 2, 2, -4, 2, where};
  };
  for (const ArrayView& view :
       {backwards(table.data(), Location::host()), backwards(on_device.data(), location())}) {
    const Buffer<double> packed(*device, 4);
    pack_rows(*device, view, Dtype::float64, packed.data());
    EXPECT_EQ(packed.to_vector(), (std::vector<double>{5, 7, 1, 3}));
  }
}

TEST_P(DeviceTest, DigestTermsAddUpAndSeePositionAndArray) {
  const auto device = Device::open(location());
  const auto words = Buffer<u32>::copy_of(*device, seeded<u32>(50'000, 3));
  const u64 whole = digest_term(*device, 0, 0, words.data(), words.bytes());
  EXPECT_EQ(digest_term(*device, 0, 0, words.data(), 28) +
                digest_term(*device, 0, 28, words.data() + 7, words.bytes() - 28),
            whole);
  EXPECT_NE(digest_term(*device, 0, 4, words.data(), words.bytes()), whole);
  EXPECT_NE(digest_term(*device, 1, 0, words.data(), words.bytes()), whole);
}

}  // namespace
}  // namespace shardwork
