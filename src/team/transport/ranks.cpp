// Shards as processes. Every step opens by agreeing that nobody has failed: a rank that throws joins the
// others' next agreement, so none is left waiting. It also raises an alarm, for ranks that are busy.
// GPU buffers travel over NCCL, or else through pinned host memory.
#include <deque>
#include <utility>

#include "device/cuda/gpus.hpp"
#include "team/communicator.hpp"
#include "team/transport/failure.hpp"
#include "team/transport/nccl.hpp"

namespace shardwork {
namespace {

// A failure that every rank already knows of.
struct AgreedFailure : std::exception {
  explicit AgreedFailure(std::exception_ptr cause) { error.swap(cause); }
  std::exception_ptr error;
};

class RankCommunicator final : public Communicator {
 public:
  RankCommunicator(const Shard& shard, Ranks& ranks) : Communicator(shard), ranks_(ranks) {}

 private:
  void agree() {
    const std::exception_ptr error = agree_on_failure(ranks_, nullptr);
    if (!error) return;
    if (links_) links_->abandon_transfers(device());
    throw AgreedFailure(error);
  }

  const char* transport() const override { return links_ ? "nccl" : "mpi"; }

  bool spans_machines() const override { return ranks_.on_machine().size < size(); }

  void stop_if_doomed() override {
    if (links_) links_->check_network();
    if (has_waited_enough(ranks_.hears_alarm())) agree();
  }

  void gather_bytes(const void* mine, i64 bytes, void* all) override {
    agree();
    ranks_.all_gather(mine, bytes, all);
  }

  void transfer(std::span<const Send> sends, std::span<const Receive> receives) override {
    if (!std::exchange(has_tried_linking_, true) && size() > 1) {
      agree();
      links_ = link_gpus(ranks_, device());
      if (links_) device().watch([this] { stop_if_doomed(); });
    }
    if (!device().is_cuda()) {
      agree();
      ranks_.exchange(sends, receives);
      return;
    }
    std::vector<Send> remote_sends;
    std::vector<Receive> remote_receives;
    std::ranges::copy_if(sends, std::back_inserter(remote_sends),
                         [&](const Send& send) { return send.to != rank() && send.bytes > 0; });
    auto own = sends.begin();
    for (const Receive& receive : receives) {
      if (receive.from == rank()) {
        own = std::find_if(own, sends.end(), [&](const Send& send) { return send.to == rank(); });
        if (own == sends.end()) throw Error("a shard expected a message that it did not send");
        device().copy_in(receive.data, (own++)->data, device().location(), receive.bytes);
      } else if (receive.bytes > 0) {
        remote_receives.push_back(receive);
      }
    }
    if (!links_) return transfer_through_host(remote_sends, remote_receives);
    agree();
    links_->exchange(device(), remote_sends, remote_receives);
  }

  void transfer_through_host(std::span<const Send> sends, std::span<const Receive> receives) {
    std::deque<Block> staging;
    std::vector<Send> host_sends;
    std::vector<Receive> host_receives;
    for (const Send& send : sends) {
      std::byte* staged = staging.emplace_back(pinned_blocks(), send.bytes).data();
      device().download(staged, send.data, send.bytes);
      host_sends.push_back({send.to, staged, send.bytes});
    }
    for (const Receive& receive : receives) {
      host_receives.push_back(
          {receive.from, staging.emplace_back(pinned_blocks(), receive.bytes).data(), receive.bytes});
    }
    agree();
    ranks_.exchange(host_sends, host_receives);
    for (std::size_t index = 0; index < receives.size(); ++index) {
      device().copy_in(receives[index].data, host_receives[index].data, Location::host(),
                       receives[index].bytes);
    }
  }

  Ranks& ranks_;
  bool has_tried_linking_ = false;
  std::unique_ptr<GpuLinks> links_;
};

}  // namespace

void run_on_ranks(Ranks& ranks, const std::function<Shard()>& open_shard, const ShardWork& work) {
  std::exception_ptr mine;
  try {
    RankCommunicator team(open_shard(), ranks);
    work(team);
  } catch (const AgreedFailure& failure) {
    std::rethrow_exception(failure.error);
  } catch (...) {
    mine = std::current_exception();
  }
  if (const std::exception_ptr error = agree_on_failure(ranks, mine)) std::rethrow_exception(error);
}

}  // namespace shardwork
