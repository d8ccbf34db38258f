#include "team/context.hpp"

#include <algorithm>
#include <charconv>
#include <set>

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

std::vector<Location> choose_devices(const std::string& name, const std::vector<Location>& input_gpus) {
  if (name == "cpu") return {Location::host()};
  if (name != "auto" && name != "cuda") return listed_gpus(name);
  std::vector<Location> gpus = input_gpus;
  for (int gpu = 0; input_gpus.empty() && gpu < gpu_count(); ++gpu) gpus.push_back(Location::cuda(gpu));
  std::erase_if(gpus, [](Location gpu) { return why_unusable(gpu).has_value(); });
  if (!gpus.empty()) return gpus;
  if (name == "auto") return {Location::host()};
  return {input_gpus.empty() ? Location::cuda()
                             : input_gpus.front()};  // which will be refused, with the cause
}

/// Deals the shards of this machine to the devices in turn, and returns those of this process.
std::vector<Location> place_shards(const Execution& execution, const std::vector<Location>& input_gpus) {
  if (execution.shards < 0 || execution.shards > max_shards)
    throw InputError(message("shards must be between 1 and ", max_shards, ", not ", execution.shards));
  if (execution.memory < 0) throw InputError("the memory budget must be positive");
  const std::vector<Location> devices = choose_devices(execution.device, input_gpus);
  const int first = execution.ranks ? execution.ranks->on_machine().rank : 0;
  const int asked = execution.shards > 0 ? execution.shards : static_cast<int>(devices.size());
  std::vector<Location> locations;
  for (int shard = first; shard < (execution.ranks ? first + 1 : asked); ++shard)
    locations.push_back(devices[shard % devices.size()]);
  return locations;
}

std::shared_ptr<Context::State> open_context(const std::vector<Location>& locations,
                                             std::shared_ptr<Ranks> ranks, i64 memory) {
  std::set<int> gpus;
  for (const Location location : locations) {
    if (location.is_cuda() && gpus.insert(location.gpu).second) require_usable(location);
  }
  for (const int reader : gpus) {
    for (const int owner : gpus) {
      if (reader != owner) connect_gpus(Location::cuda(reader), Location::cuda(owner));
    }
  }
  auto state = std::make_shared<Context::State>();
  state->locations = locations;
  state->ranks = std::move(ranks);
  state->memory = memory;
  while (memory > 0 && state->held.size() < locations.size())
    state->held.push_back(std::make_shared<HeldBytes>());
  return state;
}

Context default_context(const std::vector<Location>& locations, const std::shared_ptr<Ranks>& ranks) {
  static std::mutex mutex;
  static auto& contexts = *new std::vector<std::weak_ptr<Context::State>>;  // jobs may run at exit
  const std::scoped_lock lock(mutex);
  std::erase_if(contexts, [](const auto& context) { return context.expired(); });
  for (const auto& context : contexts) {
    auto state = context.lock();
    if (state && state->locations == locations && state->ranks == ranks) return Context(std::move(state));
  }
  auto state = open_context(locations, ranks, 0);
  contexts.emplace_back(state);
  return Context(std::move(state));
}

}  // namespace

Context::Context(const Execution& execution)
    : state_(open_context(place_shards(execution, {}), execution.ranks, execution.memory)) {}
Context::Context(std::shared_ptr<State> state) : state_(std::move(state)) {}

std::string Context::device() const { return name_devices(state_->locations); }
int Context::shards() const {
  return state_->ranks ? state_->ranks->in_job().size : static_cast<int>(state_->locations.size());
}
i64 Context::memory() const { return state_->memory; }
const std::shared_ptr<Ranks>& Context::ranks() const { return state_->ranks; }

i64 Context::held_bytes() const {
  i64 most = 0;
  for (const auto& held : state_->held) most = greater<i64>(most, *held);
  return most;
}

std::vector<Location> gpus_of(const Source& input) {
  std::vector<Location> gpus;
  for (const Source::Chunk& chunk : input.chunks()) {
    const Location location = chunk.array.location;
    if (location.is_cuda() && std::ranges::count(gpus, location) == 0) gpus.push_back(location);
  }
  return gpus;
}

Context context_for(const Execution& execution, const std::vector<Location>& input_gpus) {
  if (!execution.context) return default_context(place_shards(execution, input_gpus), execution.ranks);
  const Context& context = *execution.context;
  if (execution.device != "auto" || execution.shards != 0 ||
      (execution.ranks && execution.ranks != context.ranks()))
    throw InputError(
        "a context settles the device, the shards and the ranks: give them to it, not to the job");
  if (execution.memory < 0) throw InputError("the memory budget must be positive");
  if (execution.memory > 0 && context.memory() > 0)
    throw InputError("the context has a memory budget, so the job cannot have another");
  return context;
}

std::string name_devices(const std::vector<Location>& locations) {
  std::set<int> gpus;
  for (const Location location : locations) {
    if (location.is_cuda()) gpus.insert(location.gpu);
  }
  std::string name;
  for (const int gpu : gpus) name += (name.empty() ? "cuda:" : ",") + std::to_string(gpu);
  return gpus.empty() ? "cpu" : name;
}

Sharers count_sharers(std::span<const u64> devices, int rank, int shards_on_machine) {
  const bool is_cpu = devices[rank] == 0;
  return {is_cpu ? shards_on_machine : static_cast<int>(std::ranges::count(devices, devices[rank])),
          shards_on_machine};
}

}  // namespace shardwork
