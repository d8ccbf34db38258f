// The k-NN job's shortlists only spare work, so they must give the lists of a plain comparison of all pairs.
#include "knn/search/shortlist.hpp"

#include <algorithm>

#include "knn/search/staged_search.hpp"
#include "knn/vectors/components.hpp"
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
    std::ranges::partial_sort(keys, keys.begin() + width);
    lists.insert(lists.end(), keys.begin(), keys.begin() + width);
  }
  return lists;
}

/// The first rows ask for their neighbours among all.
struct Asking {
  Job job;
  Buffer<float> stored;
  CodedWindow block;
  Buffer<Key> lists;
  Pairing pairing;

  Asking(Communicator& team, const std::vector<float>& values, i64 queries, Shape shape, int width)
      : job{{shape, std::ssize(values) / shape.stride()},
            team,
            0,
            {},
            std::make_shared<Buffer<double>>(Buffer<double>::zeroed(team.device(), shape.stride()))},
        stored(Buffer<float>::copy_of(team.device(), values)),
        block(encode(job, {stored.data(), {0, job.rows}, {}})),
        lists(Buffer<Key>::copy_of(team.device(), std::vector(queries * width, no_key))),
        pairing{shape, {block.values, block.codes, block.summaries, {0, queries}}, block, lists.data(), width,
                true} {}
};

std::vector<Key> by_stages(const Asking& asking) {
  const Pairing& pairing = asking.pairing;
  i64 seen = 0;
  const i64 queries = pairing.queries.rows.size();
  StagedSearch(asking.job, queries, queries, pairing.width).see(pairing, 3000, [&](i64 rows) {
    seen += rows;
  });
  EXPECT_EQ(seen, asking.job.rows);
  return asking.lists.to_vector();
}

// The first range starts the lists, and the other two make one stage.
std::vector<Key> by_shortlists(const Asking& asking) {
  Device& device = asking.job.device();
  const Pairing& pairing = asking.pairing;
  const i64 queries = pairing.queries.rows.size();
  const auto starts = Buffer<u32>::copy_of(device, {0, 101, 110, static_cast<u32>(asking.job.rows)});
  std::vector<Key> probed(3 * queries);
  for (i64 index = 0; index < 3 * queries; ++index) probed[index] = key_of(0, index % 3);
  const auto keys = Buffer<Key>::copy_of(device, probed);

  const Shortlister shortlister(asking.job, queries, pairing.width);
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
  return asking.lists.to_vector();
}

void expect_lists_of_all_pairs(const Execution& execution, i64 queries, i64 rows,
                               std::vector<Key> (*search)(const Asking&)) {
  Team(execution).run([&](Communicator& team) {
    for (const Data data : {Data::noise, Data::signs, Data::copies, Data::blinding}) {
      for (const auto& [length, width] : {std::pair{5, 1}, {128, 33}, {200, 120}, {290, 8}}) {
        for (const Metric metric : {Metric::euclidean, Metric::inner_product}) {
          const Shape shape{metric, length};
          const std::vector<float> values = make_rows(data, rows, shape);
          EXPECT_EQ(search(Asking(team, values, queries, shape, width)),
                    compare_all(values, queries, shape, width))
              << static_cast<int>(data) << ' ' << length;
        }
      }
    }
  });
}

TEST_P(Shortlist, GivesTheListsOfAllPairs) {
  expect_lists_of_all_pairs(on_shards(1), 37, 1301, by_shortlists);
}

// So many queries reach Hopper's own kernel.
TEST_P(Shortlist, GivesThemFromRangesThatShareABlock) {
  expect_lists_of_all_pairs(on_shards(1), 200, 901, by_shortlists);
}

TEST_P(Shortlist, GivesThemSliceBySlice) { expect_lists_of_all_pairs(on_shards(1), 67, 4501, by_stages); }

/// Near a subspace of this rank, but for every 700th row.
std::vector<float> rows_of_rank(int rank, i64 rows, Shape shape) {
  const auto noise = [](u64 one, u64 other) {
    return static_cast<float>(random_word(2, one, other) % 2001) - 1000;
  };
  std::vector<float> values(rows * shape.stride());
  for (i64 row = 0; row < rows; ++row) {
    for (int column = 0; column < shape.length; ++column) {
      float& value = values[(row * shape.stride()) + column] =
          noise(row, column) * (row % 700 == 9 ? 3000 : 3);
      for (int axis = 0; axis < rank; ++axis) value += noise(row, 1000 + axis) * noise(rows + axis, column);
    }
  }
  return values;
}

TEST_P(Shortlist, ComponentsShortenTheCodesAndChangeNoList) {
  Team(on_shards(1)).run([](Communicator& team) {
    const Shape shape{Metric::euclidean, 517};
    for (const auto& [rank, components] : {std::pair{3, 32}, {40, 64}, {90, 128}, {170, 256}, {300, 0}}) {
      const std::vector<float> values = rows_of_rank(rank, 1501, shape);
      Asking asking(team, values, 70, shape, 9);
      asking.job.most_own_rows = max_vectors;
      asking.job.plan.batch_bytes = 16 << 20;
      fit_components(asking.job, {asking.stored.data(), {0, sample_rows}, {}});
      EXPECT_EQ(asking.job.shape.components, components);
      const CodedWindow block = encode(asking.job, {asking.stored.data(), {0, asking.job.rows}, {}});
      asking.pairing = {asking.job.shape,
                        {block.values, block.codes, block.summaries, {0, 70}},
                        block,
                        asking.lists.data(),
                        9,
                        true};
      EXPECT_EQ(by_stages(asking), compare_all(values, 70, shape, 9)) << rank;
    }
  });
}

}  // namespace
}  // namespace shardwork::knn
