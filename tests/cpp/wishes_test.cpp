// A spilled table gives the rows that are wished for, and reads few others.
#include "knn/vectors/wishes.hpp"

#include <numeric>

#include "support.hpp"

namespace shardwork::knn {
namespace {

ON_EACH_DEVICE(Wished);

TEST_P(Wished, RowsComeInTheirPlacesAndFarOnesStayBehind) {
  constexpr i64 rows = 5000;
  constexpr i64 width = 64;
  const auto device = Device::open(location());
  std::vector<u64> words(rows * width);
  std::iota(words.begin(), words.end(), 1);
  Spill spill(*device);
  spill.append(Buffer<u64>::copy_of(*device, words).as<u8>());
  const std::vector<u32> listed{4999, 63, 64, 66, 1000, 1000, 1001, 2499, 2500, no_row};
  const auto on_device = Buffer<u32>::copy_of(*device, listed);
  const WishedRuns wished(*device, rows, width, wish_for_listed(*device, on_device.data(), on_device.size()));
  EXPECT_TRUE(wished.within({1002, 2499}).empty());

  for (const Range block : {Range{0, 2500}, {2500, rows}, {63, 65}}) {
    const std::vector<Range> runs = wished.within(block);
    EXPECT_LT(total_size(runs), 10);
    Spill::Parts parts;
    for (const Range run : runs) parts.push_back({8 * width * run.begin, 8 * width * run.end});
    const std::vector<u64> found = wished.spread(spill.read(parts).as<u64>(), runs, block).to_vector();
    ASSERT_EQ(std::ssize(found), block.size() * width);
    for (const i64 row : listed) {
      if (!block.contains(row)) continue;
      EXPECT_TRUE(
          std::equal(&words[row * width], &words[row * width] + width, &found[(row - block.begin) * width]))
          << row;
    }
  }
}

}  // namespace
}  // namespace shardwork::knn
