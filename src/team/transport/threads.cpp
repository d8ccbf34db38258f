// Shards as threads of one process. A receiver copies from its sender's memory, ordered by stream events.
#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "device/cpu/thread_pool.hpp"
#include "team/communicator.hpp"

namespace shardwork {
namespace {

struct PeerFailed : std::exception {};

// A barrier that a failed shard can break.
class Barrier {
 public:
  explicit Barrier(std::size_t size) : size_(size) {}

  void arrive_and_wait() {
    std::unique_lock lock(mutex_);
    const u64 round = round_;
    if (++arrived_ == size_) {
      arrived_ = 0;
      ++round_;
      changed_.notify_all();
      return;
    }
    lock.unlock();
    // Waking a sleeper takes longer than most steps between two barriers.
    const auto released = [&] { return round_ != round || failed_before(size_); };
    const auto sleep_at = std::chrono::steady_clock::now() + std::chrono::milliseconds(2);
    while (!released() && std::chrono::steady_clock::now() < sleep_at) std::this_thread::yield();
    if (!released()) {
      lock.lock();
      changed_.wait(lock, released);
    }
    // A finished round lets everyone through, so the error that wins does not depend on timing.
    if (round_ == round) throw PeerFailed();
  }

  bool failed_before(std::size_t shard) const { return first_failed_ < shard; }

  void break_up(std::size_t shard) {
    const std::scoped_lock lock(mutex_);
    first_failed_ = std::min<std::size_t>(first_failed_, shard);
    changed_.notify_all();
  }

 private:
  std::size_t size_;
  std::size_t arrived_ = 0;
  std::atomic<u64> round_ = 0;
  std::atomic<std::size_t> first_failed_ = size_;
  std::mutex mutex_;
  std::condition_variable changed_;
};

struct Mailbox {
  Device* device = nullptr;
  std::span<const Send> sends;
  std::array<std::vector<std::byte>, 2> gathered;  // used in turn, which saves a second barrier
};

class ThreadCommunicator final : public Communicator {
 public:
  ThreadCommunicator(const Shard& shard, Barrier& barrier, std::vector<Mailbox>& mailboxes)
      : Communicator(shard), barrier_(barrier), mailboxes_(mailboxes) {}

 private:
  const char* transport() const override { return "threads"; }

  void stop_if_doomed() override {
    if (barrier_.failed_before(rank()) || has_waited_enough(barrier_.failed_before(size())))
      throw PeerFailed();
  }

  void gather_bytes(const void* mine, i64 bytes, void* all) override {
    turn_ = 1 - turn_;
    const auto* first = static_cast<const std::byte*>(mine);
    mailboxes_[rank()].gathered[turn_].assign(first, first + bytes);
    barrier_.arrive_and_wait();
    auto* next = static_cast<std::byte*>(all);
    for (const Mailbox& mailbox : mailboxes_) {
      if (std::ssize(mailbox.gathered[turn_]) != bytes)
        throw Error("shards gathered values of different sizes");
      next = std::ranges::copy(mailbox.gathered[turn_], next).out;
    }
  }

  void transfer(std::span<const Send> sends, std::span<const Receive> receives) override {
    mailboxes_[rank()].sends = sends;
    device().mark(Milestone::sends_ready);
    barrier_.arrive_and_wait();
    // Peers are reading our buffers, so we may not unwind before the second barrier.
    std::exception_ptr error;
    try {
      copy_from_senders(receives);
    } catch (...) {
      error = std::current_exception();
    }
    barrier_.arrive_and_wait();
    if (error) std::rethrow_exception(error);
    for (const Send& send : sends) {
      if (send.bytes > 0 && send.to != rank())
        device().wait_for(*mailboxes_[send.to].device, Milestone::receives_done);
    }
  }

  void copy_from_senders(std::span<const Receive> receives) {
    std::vector<std::size_t> cursors(size());
    for (const Receive& receive : receives) {
      const Mailbox& sender = mailboxes_.at(receive.from);
      std::size_t& next = cursors[receive.from];
      while (next < sender.sends.size() && sender.sends[next].to != rank()) ++next;
      if (next == sender.sends.size() || sender.sends[next].bytes != receive.bytes) {
        throw Error("a shard expected a message that its peer did not send");
      }
      const Send& send = sender.sends[next++];
      if (send.bytes == 0) continue;
      if (receive.from != rank()) device().wait_for(*sender.device, Milestone::sends_ready);
      device().copy_in(receive.data, send.data, sender.device->location(), send.bytes);
    }
    device().mark(Milestone::receives_done);
  }

  Barrier& barrier_;
  std::vector<Mailbox>& mailboxes_;
  int turn_ = 0;
};

}  // namespace

void run_on_threads(const std::vector<Shard>& shards, const ShardWork& work) {
  Barrier barrier(shards.size());
  std::vector<Mailbox> mailboxes(shards.size());
  for (std::size_t shard = 0; shard < shards.size(); ++shard) mailboxes[shard].device = shards[shard].device;
  std::vector<std::exception_ptr> errors(shards.size());

  const auto run_shard = [&](int shard) {
    try {
      ThreadCommunicator team(shards[shard], barrier, mailboxes);
      work(team);
    } catch (const PeerFailed&) {
      return;
    } catch (...) {
      errors[shard] = std::current_exception();
      barrier.break_up(shard);
    }
  };
  run_concurrently(static_cast<int>(shards.size()), run_shard);
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace shardwork
