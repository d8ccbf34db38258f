#include "team/team.hpp"

#include <algorithm>
#include <chrono>

#include "device/cpu/heartbeat.hpp"
#include "device/cpu/host_limits.hpp"
#include "device/cuda/gpus.hpp"
#include "device/message.hpp"
#include "team/context.hpp"

namespace shardwork {
namespace {

struct ShardFigures {
  i64 gpu;
  i64 peak_bytes;
  i64 bytes_sent;
};

Report summarize(const std::vector<ShardFigures>& shards) {
  Report report;
  report.shards = static_cast<int>(shards.size());
  std::vector<Location> locations;
  for (const ShardFigures& shard : shards) {
    locations.push_back({static_cast<int>(shard.gpu)});
    report.peak_bytes = std::max(report.peak_bytes, shard.peak_bytes);
    report.bytes_exchanged += shard.bytes_sent;
  }
  report.device = name_devices(locations);
  return report;
}

template <class Action>
class AtScopeEnd {
 public:
  explicit AtScopeEnd(Action action) : action_(std::move(action)) {}
  AtScopeEnd(const AtScopeEnd&) = delete;
  AtScopeEnd& operator=(const AtScopeEnd&) = delete;
  ~AtScopeEnd() { action_(); }

 private:
  Action action_;
};

}  // namespace

Digest sum_of_terms(Communicator& team, u64 own_term) {
  Digest digest;
  for (const u64 term : team.gather(own_term)) digest.value += term;
  return digest;
}

Team::Team(Execution execution, const Source& input)
    : execution_(std::move(execution)), input_gpus_(gpus_of(input)) {}

void Team::join_context() {
  const Context context = context_for(execution_, input_gpus_);
  const Context::State& state = context.state();
  const int cores_each = state.ranks ? machine_cores() / state.ranks->on_machine().size
                                     : usable_threads() / static_cast<int>(state.locations.size());
  const int threads = std::clamp(cores_each, 1, usable_threads());
  std::vector<std::shared_ptr<Device>> devices;
  for (const Location location : state.locations) {
    const DeviceShare share = state.memory > 0
                                  ? DeviceShare{threads, state.memory, state.held[devices.size()]}
                                  : DeviceShare{threads, execution_.memory};
    devices.push_back(Device::open(location, share));
  }
  devices_ = std::move(devices);
  context_ = context;
}

Execution Team::execution_for_results() const {
  Execution execution;
  execution.memory = execution_.memory;
  execution.context = context();
  return execution;
}

std::vector<Shard> Team::shards() {
  std::vector<Shard> shards;
  for (const auto& device : devices_) {
    const Ranks::Place in_process{static_cast<int>(shards.size()), static_cast<int>(devices_.size())};
    shards.push_back(
        {device.get(), context().ranks() ? context().ranks()->in_job() : in_process, in_process});
  }
  return shards;
}

void Team::run_shard(Communicator& team, const ShardWork& work, Report& report) {
  Device& device = team.device();
  const GpuScope scope(device.location());
  if (!knows_sharers_) {
    const int on_machine = context().ranks() ? context().ranks()->on_machine().size : team.size();
    device.share_with(count_sharers(team.gather(identity_of(device.location())), team.rank(), on_machine));
  }
  try {
    const Heartbeat heartbeat([&] { team.report_again(); });
    work(team);
    device.synchronize();
  } catch (...) {
    // Queued kernels may still read the caller's input.
    if (device.is_cuda()) wait_until_idle(device.location());
    throw;
  }
  const auto figures =
      team.gather(ShardFigures{device.location().gpu, device.peak_bytes(), team.bytes_sent()});
  if (team.in_process().rank != 0) return;
  report = summarize(figures);
  report.transport = team.transport();
}

Report Team::run(const ShardWork& work) {
  if (caller_ == std::this_thread::get_id())
    throw InputError("a result is busy while it reports progress: use it after the call has returned");
  const std::scoped_lock lock(running_);
  caller_ = std::this_thread::get_id();
  std::unique_lock<std::recursive_mutex> turn;
  const AtScopeEnd end_call([&] {
    for (const auto& device : devices_) device->end_call();
    caller_ = std::thread::id();
  });
  const auto start = std::chrono::steady_clock::now();
  const ProgressScope progress(execution_.progress);
  Report report;
  const auto open_shards = [&] {
    if (!context_) join_context();
    if (context().state().takes_turns()) turn = std::unique_lock(context().state().turn);
    return shards();
  };
  const auto each_shard = [&](Communicator& team) { run_shard(team, work, report); };
  try {
    if (Ranks* ranks = ranks_of(execution_).get()) {
      run_on_ranks(*ranks, [&] { return open_shards().front(); }, each_shard);
    } else {
      run_on_threads(open_shards(), each_shard);
    }
  } catch (const BudgetError& error) {
    i64 held = 0;
    for (const auto& device : devices_) held = std::max(held, device->held_by_others());
    if (held == 0) throw;
    throw BudgetError(
        message(error.what(), "; the context's other results hold ", byte_count(held), " more"));
  }
  knows_sharers_ = true;
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  return report;
}

Digest Team::collect_digest(const std::function<u64(Communicator&)>& work) {
  return collect([&](Communicator& team) { return sum_of_terms(team, work(team)); }).front();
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
