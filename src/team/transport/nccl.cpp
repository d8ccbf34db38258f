#include "team/transport/nccl.hpp"

#ifdef SHARDWORK_NCCL
#include <dlfcn.h>
#include <nccl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <list>
#include <mutex>
#include <random>
#include <set>
#include <thread>

#include "device/cuda/check.hpp"

namespace shardwork {
namespace {

struct Nccl {
  void* library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL);

  template <class Function>
  Function* find(const char* name) const {
    return library == nullptr ? nullptr : reinterpret_cast<Function*>(dlsym(library, name));
  }
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member
#define SW_NCCL_FUNCTION(name) decltype(::name)* name = find<decltype(::name)>(#name)
  SW_NCCL_FUNCTION(ncclGetUniqueId);
  SW_NCCL_FUNCTION(ncclCommInitRank);
  SW_NCCL_FUNCTION(ncclCommAbort);
  SW_NCCL_FUNCTION(ncclCommGetAsyncError);
  SW_NCCL_FUNCTION(ncclGroupStart);
  SW_NCCL_FUNCTION(ncclGroupEnd);
  SW_NCCL_FUNCTION(ncclSend);
  SW_NCCL_FUNCTION(ncclRecv);
  SW_NCCL_FUNCTION(ncclGetErrorString);

  static const Nccl& loaded() {
    static const Nccl nccl;
    return nccl;
  }

  void check(ncclResult_t status) const {
    if (status != ncclSuccess)
      throw Error(message("NCCL failed: ", ncclGetErrorString(status),
                          "; NCCL_DEBUG=WARN says why, and SHARDWORK_NO_NCCL=1 does without it"));
  }
};

template <class T>
std::vector<T> gather(Ranks& ranks, const T& mine) {
  std::vector<T> all(ranks.in_job().size);
  ranks.all_gather(&mine, sizeof mine, all.data());
  return all;
}

struct Member {
  u64 process = 0;
  u64 gpu = 0;  // as NCCL tells them apart; 0 if this rank cannot use it

  bool operator==(const Member& other) const { return process == other.process && gpu == other.gpu; }
};

Member describe_self(const Device& device) {
  static const u64 process = mix_bits(std::random_device{}() + (u64{std::random_device{}()} << 32));
  if (!device.is_cuda() || std::getenv("SHARDWORK_NO_NCCL") != nullptr || Nccl::loaded().ncclSend == nullptr)
    return {};
  std::array<char, 256> host{};
  std::array<char, 32> bus{};
  gethostname(host.data(), host.size() - 1);
  check_cuda(cudaDeviceGetPCIBusId(bus.data(), bus.size(), device.location().gpu), "naming a GPU");
  const char* given = std::getenv("NCCL_HOSTID");
  return {process,
          std::hash<std::string>{}(std::string(given != nullptr ? given : host.data()) + bus.data()) | 1};
}

struct Connection {
  std::vector<Member> members;
  u64 name = 0;  // the same on all of them
  ncclComm_t handle = nullptr;
};

// Connecting takes seconds, so connections wait here for the next job of the same ranks.
struct IdleConnections {
  std::mutex mutex;
  std::list<Connection> list;

  static IdleConnections& all() {
    static auto& idle = *new IdleConnections;
    return idle;
  }
};

class NcclLinks final : public GpuLinks {
 public:
  NcclLinks(Ranks& ranks, const std::vector<Member>& members) {
    take_idle(members);
    const std::vector<u64> names = gather(ranks, held_.empty() ? 0 : held_.front().name);
    if (names.front() != 0 && std::ranges::count(names, names.front()) == std::ssize(names)) return;
    give_back();
    ncclUniqueId id{};
    // If this fails, all ranks fail on the empty id.
    if (ranks.in_job().rank == 0) nccl_.ncclGetUniqueId(&id);
    id = gather(ranks, id).front();
    Connection made{members, std::hash<std::string_view>{}({id.internal, sizeof id.internal}) | 1};
    nccl_.check(nccl_.ncclCommInitRank(&made.handle, ranks.in_job().size, id, ranks.in_job().rank));
    held_.push_back(made);
  }
  NcclLinks(const NcclLinks&) = delete;
  NcclLinks& operator=(const NcclLinks&) = delete;
  ~NcclLinks() override { give_back(); }

  void exchange(Device& device, std::span<const Send> sends, std::span<const Receive> receives) override {
    // Ahead of a stalled GPU, a launch would block where nothing watches the network.
    constexpr int most_queued_exchanges = 32;
    if (++exchanges_ % most_queued_exchanges == 0) device.synchronize();
    ncclComm_t handle = held_.front().handle;
    ncclResult_t status = nccl_.ncclGroupStart();
    for (const Send& send : sends) {
      if (status == ncclSuccess)
        status = nccl_.ncclSend(send.data, send.bytes, ncclChar, send.to, handle, stream_of(device));
    }
    for (const Receive& receive : receives) {
      if (status == ncclSuccess)
        status =
            nccl_.ncclRecv(receive.data, receive.bytes, ncclChar, receive.from, handle, stream_of(device));
    }
    if (const ncclResult_t ended = nccl_.ncclGroupEnd(); status == ncclSuccess) status = ended;
    require_success(status);
  }

  void check_network() override {
    ncclResult_t status = ncclSuccess;
    if (!held_.empty()) nccl_.ncclCommGetAsyncError(held_.front().handle, &status);
    if (status != ncclInProgress) require_success(status);
  }

  void abandon_transfers(Device& device) noexcept override {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
    while (cudaStreamQuery(stream_of(device)) == cudaErrorNotReady) {
      if (std::chrono::steady_clock::now() > deadline) return disconnect();
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }

 private:
  void disconnect() noexcept {
    if (!held_.empty()) nccl_.ncclCommAbort(held_.front().handle);
    held_.clear();
  }

  void require_success(ncclResult_t status) {
    if (status != ncclSuccess) disconnect();
    nccl_.check(status);
  }

  void take_idle(const std::vector<Member>& members) {
    IdleConnections& idle = IdleConnections::all();
    const std::scoped_lock lock(idle.mutex);
    const auto found = std::ranges::find(idle.list, members, &Connection::members);
    if (found != idle.list.end()) held_.splice(held_.end(), idle.list, found);
  }

  void give_back() noexcept {
    IdleConnections& idle = IdleConnections::all();
    const std::scoped_lock lock(idle.mutex);
    idle.list.splice(idle.list.begin(), held_);
  }

  const Nccl& nccl_ = Nccl::loaded();
  std::list<Connection> held_;  // one, or none
  i64 exchanges_ = 0;
};

}  // namespace

std::unique_ptr<GpuLinks> link_gpus(Ranks& ranks, Device& device) {
  const std::vector<Member> members = gather(ranks, describe_self(device));
  std::set<u64> gpus;
  for (const Member& member : members) gpus.insert(member.gpu);
  if (gpus.contains(0) || gpus.size() < members.size()) return nullptr;
  return std::make_unique<NcclLinks>(ranks, members);
}

}  // namespace shardwork
#else
namespace shardwork {

std::unique_ptr<GpuLinks> link_gpus(Ranks& /*ranks*/, Device& /*device*/) { return nullptr; }

}  // namespace shardwork
#endif
