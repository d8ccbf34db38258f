// Where and how a job runs, and what it reports. Nothing in Execution changes a result.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardwork/context.hpp"
#include "shardwork/ranks.hpp"

namespace shardwork {

inline constexpr int max_shards = 1024;

/// Called on the calling thread as work goes on. To stop the work, throw from it.
using Progress = std::function<void(std::string_view stage, double fraction)>;

struct Execution {
  /// "cpu", "cuda", or a list such as "cuda:0,1". "auto" is "cuda" where there is a GPU, else "cpu".
  /// Without a list, input that lies on GPUs stays on them, and host input goes to all GPUs.
  std::string device = "auto";
  /// Dealt to the devices in turn; 0 is one for each device. Ignored with `ranks`.
  int shards = 0;
  /// Bytes for each shard; with 0 the shards on a device divide its free memory.
  std::int64_t memory = 0;
  /// Makes each rank one shard, with its own input and its own part of the result.
  /// The job, and every call on its result that does work, is then collective.
  std::shared_ptr<Ranks> ranks;
  /// Hears this job, and no later call on its result. A simulation's hears every `advance` too.
  Progress progress;
  /// In place of `device`, `shards` and `ranks`. Without it, jobs that agree in those share a context.
  std::optional<Context> context{};
};

/// While it lives, `progress` hears every job and every operation that this thread runs.
class ProgressScope {
 public:
  explicit ProgressScope(Progress progress);
  ProgressScope(const ProgressScope&) = delete;
  ProgressScope& operator=(const ProgressScope&) = delete;
  ~ProgressScope();

 private:
  friend struct ProgressListeners;

  Progress progress_;
  ProgressScope* outer_;
};

struct Report {
  std::string device;  ///< "cpu", or the GPUs used, as "cuda:0,1"
  int shards = 1;
  double seconds = 0;
  std::int64_t peak_bytes = 0;       ///< of the fullest shard, as the budget counts them
  std::int64_t bytes_exchanged = 0;  ///< sent between different shards, in all
  std::string transport;             ///< what carried them: "threads", "mpi" or "nccl"
};

/// A fingerprint of a result: the sum of hash(array, global index, value).
struct Digest {
  static constexpr int version = 1;
  std::uint64_t value = 0;

  /// Such as "v1:00c0ffee00c0ffee".
  std::string text() const;
  friend bool operator==(Digest, Digest) = default;
};

struct GpuInfo {
  std::string name;
  std::int64_t bytes = 0;
  bool usable = true;  ///< whether this build has code that it runs
};

struct BuildInfo {
  std::string version;
  bool cuda = false;  ///< whether the CUDA kernels were compiled in
  bool avx2 = false;  ///< whether this processor runs the AVX2 kernels
  int threads = 1;
  std::vector<GpuInfo> gpus;
};

BuildInfo build_info();

/// Freed buffers are kept for the next job. This hands them back to the system.
void release_cached_memory();

}  // namespace shardwork
