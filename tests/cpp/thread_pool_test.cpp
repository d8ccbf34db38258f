#include "device/cpu/thread_pool.hpp"

#include <gtest/gtest.h>

#include <barrier>
#include <numeric>
#include <stdexcept>
#include <vector>

#include "support.hpp"

namespace shardwork {
namespace {

constexpr int threads = 4;

// The counts are plain, so that ThreadSanitizer sees two threads with one piece, or with one worker's number.
void expect_each_piece_once(i64 pieces) {
  std::vector<int> runs(pieces);
  std::vector<i64> pieces_of_worker(threads);
  parallel_for(threads, pieces, [&](i64 piece, int worker) {
    ++runs[piece];
    ++pieces_of_worker.at(worker);
  });
  EXPECT_EQ(runs, std::vector<int>(pieces, 1));
  EXPECT_EQ(std::reduce(pieces_of_worker.begin(), pieces_of_worker.end()), pieces);
}

TEST(WorkerThreads, RunEachPieceOnce) {
  for (i64 pieces = 0; pieces < 300; ++pieces) expect_each_piece_once(pieces * pieces / 10);
}

TEST(WorkerThreads, ServeLoopsWithinLoopsFromSeveralTasks) {
  run_concurrently(3, [](int /*number*/) {
    parallel_for(threads, 50, [](i64 piece, int /*worker*/) { expect_each_piece_once(100 * piece); });
  });
}

TEST(WorkerThreads, RethrowTheErrorOfTheLowestPiece) {
  for (i64 lowest = 0; lowest < 5000; lowest += 97) {
    const auto fail_from_lowest = [&](i64 piece, int /*worker*/) {
      if (piece >= lowest) throw std::runtime_error(std::to_string(piece));
    };
    EXPECT_EQ(error_of<std::runtime_error>([&] { parallel_for(threads, 5000, fail_from_lowest); }),
              std::to_string(lowest));
  }
}

TEST(WorkerThreads, RunTasksThatWaitForEachOther) {
  for (int count = 1; count <= 20; ++count) {
    std::barrier all_started(count);
    std::vector<int> runs(count);
    run_concurrently(count, [&](int number) {
      all_started.arrive_and_wait();
      ++runs[number];
    });
    EXPECT_EQ(runs, std::vector<int>(count, 1));
  }
}

}  // namespace
}  // namespace shardwork
