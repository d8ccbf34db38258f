// What outlives a call: the devices, the ranks and the memory budget. Results keep their context alive.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "shardwork/ranks.hpp"

namespace shardwork {

struct Execution;

/// A handle: copies are the same context. A call can take two results if they share one.
class Context {
 public:
  /// Takes the execution's device, shards and ranks. Its `memory` is one budget for each shard, which all
  /// jobs and results of the context divide. Under a budget, or with ranks, calls from several threads take
  /// turns.
  explicit Context(const Execution& execution);

  /// "cpu", or this process's GPUs, as "cuda:0,1".
  std::string device() const;
  /// Over all ranks.
  int shards() const;
  /// 0 if the context has no budget.
  std::int64_t memory() const;
  /// What live results hold of the budget, on this process's fullest shard.
  std::int64_t held_bytes() const;
  const std::shared_ptr<Ranks>& ranks() const;

  friend bool operator==(const Context&, const Context&) = default;

  struct State;
  explicit Context(std::shared_ptr<State> state);
  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

}  // namespace shardwork
