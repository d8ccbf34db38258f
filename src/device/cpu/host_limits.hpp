// How much of its machine this process may use.
#pragma once

#include <filesystem>
#include <optional>

#include "device/portable.hpp"

namespace shardwork {

/// The tightest limits of a process's control groups and their parents, in version 1 or 2.
struct GroupLimits {
  std::optional<i64> memory;
  std::optional<int> cores;
};

/// `root` is where /proc and /sys are looked for.
GroupLimits read_group_limits(const std::filesystem::path& root = "/");

/// The cores that all processes of this control group share.
int machine_cores();
/// The threads that a job uses: OMP_NUM_THREADS, or else the cores that this process may run on.
int usable_threads();

/// The memory that all processes of this control group share.
i64 machine_memory();
/// What this process can still take: of the machine, of its control group, and under `ulimit -v` and `-d`.
i64 free_host_memory();

}  // namespace shardwork
