// Runs a test on the CPU and on the GPU.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <string>

#include "device/cuda/gpus.hpp"
#include "shardwork/execution.hpp"

namespace shardwork {

/// Set when the tests run with --mpi.
std::shared_ptr<Ranks>& test_ranks();

inline Execution one_cpu() { return {"cpu", 1, 0, nullptr, nullptr}; }

class OnEachDevice : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (location().is_cuda() && gpu_count() == 0) GTEST_SKIP() << "there is no GPU";
  }

  static Location location() { return GetParam() == "cpu" ? Location::host() : Location::cuda(); }
  static Execution on_shards(int shards) { return {GetParam(), shards, 0, test_ranks(), nullptr}; }
};

#define ON_EACH_DEVICE(Suite)                                                     \
  class Suite /* NOLINT: a name takes no parentheses */ : public OnEachDevice {}; \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "cuda"),               \
                           [](const testing::TestParamInfo<std::string>& device) { return device.param; })

/// The message of the error of this type that `call` throws.
template <class Thrown, class Call>
std::string error_of(const Call& call) {
  try {
    call();
  } catch (const Thrown& error) {
    return error.what();
  }
  return "nothing was thrown";
}

inline testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  return testing::AssertionResult(text.find(part) != std::string::npos) << "the text is: " << text;
}

}  // namespace shardwork
