#include <cstdlib>

#include "shardwork/mpi.hpp"
#include "support.hpp"

namespace {

// With SHARDWORK_STRICT_SKIPS set, as in CI, a skip for any other reason is a failure.
constexpr const char* expected_skips[] = {"there is no GPU", "SHARDWORK_HUGE_TESTS", "on the GPU only",
                                          "the CPU divides", "the CPU's id table"};

class StrictSkips : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo& test) override {
    if (!test.result()->Skipped()) return;
    const std::string reason = test.result()->GetTestPartResult(0).message();
    for (const char* expected : expected_skips) {
      if (shardwork::mentions(reason, expected)) return;
    }
    ADD_FAILURE() << "that reason to skip is not among the expected_skips";
  }
};

}  // namespace

std::shared_ptr<shardwork::Ranks>& shardwork::test_ranks() {
  static std::shared_ptr<Ranks> ranks;
  return ranks;
}

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  if (std::getenv("SHARDWORK_STRICT_SKIPS") != nullptr)
    testing::UnitTest::GetInstance()->listeners().Append(new StrictSkips);
#ifdef SHARDWORK_MPI
  if (count > 1 && std::string(arguments[1]) == "--mpi") shardwork::test_ranks() = shardwork::mpi_world();
#endif
  return RUN_ALL_TESTS();
}
