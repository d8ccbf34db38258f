// The process's worker threads. They sleep when there is no work, and a forked child starts its own.
#pragma once

#include <functional>

#include "device/portable.hpp"

namespace shardwork {

/// A loop's body, without its type.
struct LoopBody {
  void (*call)(const void* closure, i64 piece, int worker);
  const void* closure;
};

void run_loop(int threads, i64 pieces, LoopBody body);

/// Calls body(piece, worker) for each piece. `worker` is below `threads`, and the calling thread is worker 0.
/// The loop never waits for a worker that has not begun a piece, so a busy machine cannot stall it.
/// It stops at an error, and rethrows that of the lowest piece.
template <class Body>
void parallel_for(int threads, i64 pieces, const Body& body) {
  const auto call = [](const void* closure, i64 piece, int worker) {
    (*static_cast<const Body*>(closure))(piece, worker);
  };
  run_loop(threads, pieces, {call, &body});
}

/// Calls task(number) for `count` numbers at the same time, 0 on this thread, so tasks may wait for each
/// other. They must not throw. If the threads cannot be had, this throws InputError and runs none.
void run_concurrently(int count, const std::function<void(int)>& task);

}  // namespace shardwork
