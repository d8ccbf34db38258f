#include "team/team.hpp"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <set>

#include "device/cpu/host_limits.hpp"
#include "device/cuda/gpus.hpp"
#include "device/message.hpp"

namespace shardwork {
namespace {

std::vector<Location> listed_gpus(const std::string& name) {
  const auto refuse = [&] {
    return InputError("unknown device '" + name + "': use auto, cpu, cuda, or a list such as cuda:0,1");
  };
  if (!name.starts_with("cuda:")) throw refuse();
  std::vector<Location> gpus;
  const char* end = name.data() + name.size();
  for (const char* next = name.data() + 4; next != end;) {
    int gpu = -1;
    next = std::from_chars(next + 1, end, gpu).ptr;
    if (gpu < 0 || (next != end && *next != ',')) throw refuse();
    gpus.push_back(Location::cuda(gpu));
  }
  return gpus;
}

std::vector<Location> choose_locations(const std::string& name, const std::vector<Location>& input_gpus) {
  if (name == "cpu" || (name == "auto" && gpu_count() == 0)) return {Location::host()};
  if (name != "auto" && name != "cuda") return listed_gpus(name);
  if (!input_gpus.empty()) return input_gpus;
  // With no GPU, opening the first says why.
  std::vector<Location> gpus(std::max(1, gpu_count()));
  for (int gpu = 0; Location& location : gpus) location = Location::cuda(gpu++);
  return gpus;
}

struct ShardFigures {
  i64 gpu;
  i64 peak_bytes;
  i64 bytes_sent;
};

Report summarize(const std::vector<ShardFigures>& shards) {
  Report report;
  report.shards = static_cast<int>(shards.size());
  std::set<i64> gpus;
  for (const ShardFigures& shard : shards) {
    if (shard.gpu >= 0) gpus.insert(shard.gpu);
    report.peak_bytes = std::max(report.peak_bytes, shard.peak_bytes);
    report.bytes_exchanged += shard.bytes_sent;
  }
  for (const i64 gpu : gpus) report.device += (report.device.empty() ? "cuda:" : ",") + std::to_string(gpu);
  if (gpus.empty()) report.device = "cpu";
  return report;
}

}  // namespace

Team::Team(Execution execution, const Source& input) : execution_(std::move(execution)) {
  for (const Source::Chunk& chunk : input.chunks()) {
    const Location location = chunk.array.location;
    if (location.is_cuda() && std::ranges::count(input_gpus_, location) == 0) input_gpus_.push_back(location);
  }
}

std::vector<Seat> Team::take_seats() {
  if (devices_.empty()) {
    if (execution_.shards < 0 || execution_.shards > max_shards) {
      throw InputError(message("shards must be between 1 and ", max_shards, ", not ", execution_.shards));
    }
    if (execution_.memory < 0) throw InputError("the memory budget must be positive");
    const std::vector<Location> locations = choose_locations(execution_.device, input_gpus_);
    const int choices = static_cast<int>(locations.size());
    const Ranks* ranks = execution_.ranks.get();
    const int asked = execution_.shards > 0 ? execution_.shards : choices;
    const Ranks::Place machine = ranks != nullptr ? ranks->on_machine() : Ranks::Place{0, asked};
    const int cores = ranks != nullptr ? machine_cores() : usable_threads();
    const int threads = std::clamp(cores / machine.size, 1, usable_threads());

    std::vector<std::shared_ptr<Device>> devices;
    for (int shard = machine.rank; shard < (ranks != nullptr ? machine.rank + 1 : asked); ++shard) {
      const int sharers = static_cast<int>(even_share(machine.size, shard % choices, choices).size());
      devices.push_back(Device::open(locations[shard % choices], {threads, execution_.memory, sharers}));
    }
    const int used = std::min(choices, static_cast<int>(devices.size()));
    for (int pair = 0; pair < used * used; ++pair) {
      const Location reader = locations[pair / used];
      const Location owner = locations[pair % used];
      if (reader != owner) connect_gpus(reader, owner);
    }
    devices_ = std::move(devices);
  }
  std::vector<Seat> seats;
  for (const auto& device : devices_) {
    const Ranks::Place in_process{static_cast<int>(seats.size()), static_cast<int>(devices_.size())};
    seats.push_back({device.get(), execution_.ranks ? execution_.ranks->in_job() : in_process, in_process,
                     seats.empty() ? &execution_.progress : nullptr});
  }
  return seats;
}

Report Team::run(const ShardWork& work) {
  const std::scoped_lock lock(running_);
  const auto start = std::chrono::steady_clock::now();
  Report report;
  const auto run_shard = [&](Communicator& team) {
    Device& device = team.device();
    const GpuScope scope(device.location());
    try {
      work(team);
    } catch (...) {
      // Queued kernels may still read the caller's input.
      if (device.is_cuda()) wait_until_idle(device.location());
      throw;
    }
    device.synchronize();
    const auto figures =
        team.gather(ShardFigures{device.location().gpu, device.peak_bytes(), team.bytes_sent()});
    if (team.in_process().rank != 0) return;
    report = summarize(figures);
    report.transport = team.transport();
  };
  if (execution_.ranks) {
    run_on_ranks(*execution_.ranks, [&] { return take_seats().front(); }, run_shard);
  } else {
    run_on_threads(take_seats(), run_shard);
  }
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

Digest Team::collect_digest(const std::function<u64(Communicator&)>& work) {
  const auto add_terms = [&](Communicator& team) {
    Digest digest;
    for (const u64 term : team.gather(work(team))) digest.value += term;
    return digest;
  };
  return collect(add_terms).front();
}

ShardedArray Team::collect_slices(const std::function<Slice(Communicator&)>& work) {
  ShardedArray array;
  array.slices = collect([&](Communicator& team) {
    Slice slice = work(team);
    const std::vector<i64> starts = team.offsets(slice.rows);
    slice.offset = starts[team.rank()];
    if (team.in_process().rank == 0) array.total_rows = starts.back();
    return slice;
  });
  return array;
}

}  // namespace shardwork
