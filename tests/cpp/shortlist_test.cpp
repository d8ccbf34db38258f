// The k-NN job's shortlists only spare work, so they must give the lists of a plain comparison of all pairs.
#include "knn/search/shortlist.hpp"

#include <algorithm>

#include "knn/vectors/vectors.hpp"
#include "support.hpp"
#include "team/team.hpp"

namespace shardwork::knn {
namespace {

ON_EACH_DEVICE(Shortlist);

enum class Data : u8 {
  noise,
  signs,    // the longest codes, whose sums fill 16 bits
  copies,   // more ties than a shortlist holds
  blinding  // a column so large that the codes tell nothing else
};

std::vector<float> make_rows(Data data, i64 rows, Shape shape) {
  std::vector<float> values(rows * shape.stride());
  for (i64 row = 0; row < rows; ++row) {
    for (int column = 0; column < shape.length; ++column) {
      const u64 word = random_word(1, data == Data::copies ? row % 3 : row, column);
      float value = static_cast<float>(word % 2001) - 1000;
      if (data == Data::signs) value = (word % 50 == 0) == (row % 2 == 0) ? 1000 : -1000;
      if (data == Data::blinding && column == 0) value = row % 2 == 0 ? 1e6F : -1e6F;
      values[(row * shape.stride()) + column] = value * 512;
    }
  }
  return values;
}

std::vector<Key> compare_all(const std::vector<float>& values, i64 queries, Shape shape, int width) {
  std::vector<Key> lists;
  const auto row_at = [&](i64 row) { return values.data() + (row * shape.stride()); };
  for (i64 query = 0; query < queries; ++query) {
    std::vector<Key> keys;
    for (u32 row = 0; row < values.size() / shape.stride(); ++row) {
      if (row != query) keys.push_back(key_of(distance_between(shape, row_at(query), row_at(row)), row));
    }
    std::ranges::sort(keys);
    lists.insert(lists.end(), keys.begin(), keys.begin() + width);
  }
  return lists;
}

// The first range starts the lists, and the other two make one stage.
std::vector<Key> by_shortlists(Communicator& team, const std::vector<float>& values, i64 queries, Shape shape,
                               int width) {
  Device& device = team.device();
  const auto rows = static_cast<u32>(values.size() / shape.stride());
  const Job job{{shape, rows}, team, 0, {}, Buffer<double>::zeroed(device, shape.stride())};
  const auto stored = Buffer<float>::copy_of(device, values);
  const CodedWindow block = encode(job, {stored.data(), {0, rows}, {}});
  const auto lists = Buffer<Key>::copy_of(device, std::vector(queries * width, no_key));
  const Pairing pairing{
      shape, {block.values, block.codes, block.summaries, {0, queries}}, block, lists.data(), width, true};
  const auto starts = Buffer<u32>::copy_of(device, {0, 101, 110, rows});
  std::vector<Key> probed(3 * queries);
  for (i64 index = 0; index < 3 * queries; ++index) probed[index] = key_of(0, index % 3);
  const auto keys = Buffer<Key>::copy_of(device, probed);

  const Shortlister shortlister(job, queries, width, "testing");
  for (const Range ranks : {Range{0, 1}, Range{1, 3}}) {
    std::vector<u32> entry_lists;
    std::vector<u32> entry_ranges;
    for (i64 entry = ranks.begin * queries; entry < ranks.end * queries; ++entry) {
      entry_lists.push_back(entry % queries);
      entry_ranges.push_back(entry / queries);
    }
    shortlister.offer({pairing, std::ssize(entry_lists), Buffer<u32>::copy_of(device, entry_lists).data(),
                       Buffer<u32>::copy_of(device, entry_ranges).data(), starts.data()},
                      {keys.data(), 3, ranks}, ranks.begin == 0);
  }
  return lists.to_vector();
}

TEST_P(Shortlist, GivesTheListsOfAllPairs) {
  constexpr i64 queries = 37;
  Team(on_shards(1)).run([](Communicator& team) {
    for (const Data data : {Data::noise, Data::signs, Data::copies, Data::blinding}) {
      for (const auto& [length, width] : {std::pair{5, 1}, {128, 33}, {200, 120}}) {
        for (const Metric metric : {Metric::euclidean, Metric::inner_product}) {
          const Shape shape{metric, length};
          const std::vector<float> values = make_rows(data, 1301, shape);
          EXPECT_EQ(by_shortlists(team, values, queries, shape, width),
                    compare_all(values, queries, shape, width))
              << static_cast<int>(data) << ' ' << length;
        }
      }
    }
  });
}

}  // namespace
}  // namespace shardwork::knn
