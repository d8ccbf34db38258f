#include "device/cpu/host_limits.hpp"

#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>
#include <thread>

namespace shardwork {
namespace {

namespace fs = std::filesystem;

template <class T>
void tighten(std::optional<T>& limit, T value) {
  limit = std::min(limit.value_or(value), value);
}

// "max", -1 and a missing file all mean no limit, and give 0.
i64 limit_in(const fs::path& file, int position = 0) {
  std::ifstream text(file);
  i64 value = 0;
  for (int read = 0; read <= position; ++read) {
    if (!(text >> value)) return 0;
  }
  return std::max<i64>(value, 0);
}

void add_limits_of(const fs::path& group, GroupLimits& limits) {
  for (const char* name : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
    if (const i64 bytes = limit_in(group / name); bytes > 0) tighten(limits.memory, bytes);
  }
  const i64 quota = limit_in(group / "cpu.max") + limit_in(group / "cpu.cfs_quota_us");
  const i64 period = limit_in(group / "cpu.max", 1) + limit_in(group / "cpu.cfs_period_us");
  if (quota > 0 && period > 0) tighten(limits.cores, static_cast<int>(divide_up(quota, period)));
}

const GroupLimits& own_group_limits() {
  static const GroupLimits limits = read_group_limits();
  return limits;
}

/// Positions in /proc/self/statm.
enum class Pages : u8 { mapped = 0, resident = 1, of_files = 2, data = 5 };

i64 own_bytes(Pages pages) {
  return limit_in("/proc/self/statm", static_cast<int>(pages)) * sysconf(_SC_PAGE_SIZE);
}

std::optional<i64> available_on_machine() {
  std::ifstream figures("/proc/meminfo");
  for (std::string word; figures >> word;) {
    if (i64 kibibytes = 0; word == "MemAvailable:" && figures >> kibibytes) return kibibytes << 10;
  }
  return std::nullopt;
}

int cores_in_affinity_mask() {
  cpu_set_t mask;
  return sched_getaffinity(0, sizeof mask, &mask) == 0 ? CPU_COUNT(&mask) : machine_cores();
}

}  // namespace

GroupLimits read_group_limits(const fs::path& root) {
  GroupLimits limits;
  std::ifstream groups(root / "proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string name;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') &&
         std::getline(groups, name)) {
    // A container sees its own group at the top, whatever its name outside.
    fs::path group = root / "sys/fs/cgroup" / controllers;
    add_limits_of(group, limits);
    for (const fs::path& child : fs::path(name).relative_path()) add_limits_of(group /= child, limits);
  }
  return limits;
}

int machine_cores() {
  static const int installed = std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  return std::min(installed, own_group_limits().cores.value_or(installed));
}

int usable_threads() {
  // Schedulers and launchers set this variable for every threaded library.
  const char* given = std::getenv("OMP_NUM_THREADS");
  constexpr long most = 4096;
  const long asked = given != nullptr ? std::strtol(given, nullptr, 10) : 0;
  if (asked > 0) return static_cast<int>(std::min(asked, most));
  return std::min(cores_in_affinity_mask(), machine_cores());
}

i64 machine_memory() {
  static const i64 installed = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
  return std::min(installed, own_group_limits().memory.value_or(installed));
}

i64 free_host_memory() {
  i64 left = machine_memory() - (own_bytes(Pages::resident) - own_bytes(Pages::of_files));
  left = std::min(left, available_on_machine().value_or(left));
  for (const auto& [resource, pages] : {std::pair{RLIMIT_AS, Pages::mapped}, {RLIMIT_DATA, Pages::data}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      left = std::min(left, static_cast<i64>(limit.rlim_cur) - own_bytes(pages));
  }
  return std::max<i64>(0, left);
}

}  // namespace shardwork
