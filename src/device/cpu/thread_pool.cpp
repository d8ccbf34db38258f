#include "device/cpu/thread_pool.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "device/message.hpp"
#include "shardwork/errors.hpp"

namespace shardwork {
namespace {

// A job's loops, and its staged copies to a GPU, follow each other sooner than a sleeper wakes. Yielding
// leaves the core to whoever wants it.
template <class Condition>
void yield_briefly_until(const Condition& holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(400);
  while (!holds() && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
}

// Threads do not survive a fork, and their locks may be held, so a child abandons the parent's pools.
// Pools are never destroyed, since their threads are never joined.
template <class Pool>
Pool& pool_of_this_process() {
  static Pool* pool = [] {
    pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });
    return new Pool;
  }();
  return *pool;
}

struct Loop {
  LoopBody body;
  i64 pieces;
  int threads;
  int joined = 1;
  std::atomic<int> helpers = 0;
  std::atomic<i64> next_piece = 0;
  std::mutex error_mutex{};
  std::exception_ptr error{};
  i64 failed_piece = pieces;

  // Pieces are claimed in order, so all below a failed one still run.
  void work(int worker) {
    for (i64 piece = next_piece++; piece < pieces; piece = next_piece++) {
      try {
        body.call(body.closure, piece, worker);
      } catch (...) {
        next_piece = pieces;
        const std::scoped_lock lock(error_mutex);
        if (piece > failed_piece) return;
        failed_piece = piece;
        error = std::current_exception();
      }
    }
  }

  bool wants_help() const { return joined < threads && next_piece < pieces; }
};

class LoopPool {
 public:
  void run(Loop& loop) {
    offer(loop);
    loop.work(0);
    withdraw(loop);
  }

 private:
  void offer(Loop& loop) {
    {
      const std::scoped_lock lock(mutex_);
      loops_.push_back(&loop);
      wanted_ += loop.threads - 1;
      ++offers_;
      try {
        for (; started_ < wanted_; ++started_) std::thread([this] { serve(); }).detach();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do the same work
      }
    }
    offered_.notify_one();
  }

  void withdraw(Loop& loop) {
    std::unique_lock lock(mutex_);
    std::erase(loops_, &loop);
    wanted_ -= loop.threads - 1;
    lock.unlock();
    const auto is_done = [&] { return loop.helpers == 0; };
    yield_briefly_until(is_done);
    if (is_done()) return;
    lock.lock();
    finished_.wait(lock, is_done);
  }

  void serve() {
    std::unique_lock lock(mutex_);
    while (true) {
      const auto found = std::ranges::find_if(loops_, &Loop::wants_help);
      if (found != loops_.end()) {
        help(**found, lock);
        continue;
      }
      const auto has_news = [this, seen = offers_.load()] { return offers_ != seen; };
      lock.unlock();
      yield_briefly_until(has_news);
      lock.lock();
      offered_.wait(lock, has_news);
    }
  }

  void help(Loop& loop, std::unique_lock<std::mutex>& lock) {
    const int worker = loop.joined++;
    ++loop.helpers;
    const bool wants_more = std::ranges::any_of(loops_, &Loop::wants_help);
    lock.unlock();
    // Each helper wakes two more, so that the caller pays for one wake-up alone.
    if (wants_more) {
      offered_.notify_one();
      offered_.notify_one();
    }
    loop.work(worker);
    lock.lock();
    if (--loop.helpers == 0) finished_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable offered_;
  std::condition_variable finished_;
  std::vector<Loop*> loops_;
  std::atomic<u64> offers_ = 0;
  int wanted_ = 0;
  int started_ = 0;
};

/// A thread that runs one task at a time.
class TaskThread {
 public:
  TaskThread() : thread_([this] { serve(); }) {}
  TaskThread(const TaskThread&) = delete;
  TaskThread& operator=(const TaskThread&) = delete;
  ~TaskThread() {
    set([&] { is_retired_ = true; });
    thread_.join();
  }

  void start(const std::function<void(int)>& task, int number) {
    set([&] {
      number_ = number;
      task_ = &task;
    });
  }
  void finish() {
    await([&] { return task_ == nullptr; });
  }

 private:
  template <class Change>
  void set(const Change& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  }

  template <class Condition>
  void await(const Condition& holds) {
    yield_briefly_until(holds);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, holds);
  }

  void serve() {
    while (true) {
      await([&] { return task_ != nullptr || is_retired_; });
      if (is_retired_) return;
      (*task_)(number_);
      set([&] { task_ = nullptr; });
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<const std::function<void(int)>*> task_ = nullptr;
  std::atomic<bool> is_retired_ = false;
  int number_ = 0;
  std::thread thread_;
};

class TaskPool {
 public:
  using Threads = std::vector<std::unique_ptr<TaskThread>>;

  Threads take(int count) {
    Threads taken;
    const std::scoped_lock lock(mutex_);
    for (; std::ssize(taken) < count && !idle_.empty(); idle_.pop_back())
      taken.push_back(std::move(idle_.back()));
    while (std::ssize(taken) < count) taken.push_back(std::make_unique<TaskThread>());
    return taken;
  }

  void give_back(Threads threads) {
    const std::scoped_lock lock(mutex_);
    for (auto& thread : threads) {
      if (idle_.size() < most_idle) idle_.push_back(std::move(thread));
    }
  }

 private:
  static constexpr std::size_t most_idle = 64;

  std::mutex mutex_;
  Threads idle_;
};

}  // namespace

void run_loop(int threads, i64 pieces, LoopBody body) {
  if (threads <= 1 || pieces <= 1) {
    for (i64 piece = 0; piece < pieces; ++piece) body.call(body.closure, piece, 0);
    return;
  }
  Loop loop{body, pieces, static_cast<int>(lesser<i64>(threads, pieces))};
  pool_of_this_process<LoopPool>().run(loop);
  if (loop.error) std::rethrow_exception(loop.error);
}

void run_concurrently(int count, const std::function<void(int)>& task) {
  if (count == 1) return task(0);
  TaskPool::Threads threads;
  try {
    threads = pool_of_this_process<TaskPool>().take(count - 1);
  } catch (const std::system_error& error) {
    throw InputError(
        message("cannot start a thread for each of ", count, " shards (", error.what(), "): use fewer"));
  }
  for (int number = 1; number < count; ++number) threads[number - 1]->start(task, number);
  task(0);
  for (const auto& thread : threads) thread->finish();
  pool_of_this_process<TaskPool>().give_back(std::move(threads));
}

}  // namespace shardwork
