// Processes that run a job together, each as one shard. mpi.hpp makes them from MPI.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace shardwork {

struct Send {
  int to = 0;
  const void* data = nullptr;
  std::int64_t bytes = 0;
};

struct Receive {
  int from = 0;
  void* data = nullptr;
  std::int64_t bytes = 0;
};

/// Moves host memory between processes. Every rank makes the same calls in the same order.
class Ranks {
 public:
  struct Place {
    int rank = 0;
    int size = 1;
  };

  virtual ~Ranks() = default;

  virtual Place in_job() const = 0;
  /// Among the ranks that share this machine's cores and GPUs.
  virtual Place on_machine() const = 0;
  /// Fills `all` with every rank's `bytes`, in rank order.
  virtual void all_gather(const void* mine, std::int64_t bytes, void* all) = 0;
  /// Returns when all are done. Messages between two ranks match in the order listed.
  virtual void exchange(std::span<const Send> sends, std::span<const Receive> receives) = 0;

  // Optional, and not collective: they let busy ranks learn early that one has failed. Every rank clears each
  // alarm.
  virtual void raise_alarm() {}
  virtual bool hears_alarm() { return false; }
  virtual void clear_alarm(int /*from*/) {}
};

/// Every rank's text, of any length, in rank order. Collective.
std::vector<std::string> gather_text(Ranks& ranks, const std::string& mine);

}  // namespace shardwork
