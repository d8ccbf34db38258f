// Rows that wait for their turn in a frontier, by a key that only falls. A rule has key_of(row), which is
// `not_waiting` once the row has had its turn, and start(row).
#pragma once

#include "graph/traversal/frontier.hpp"

namespace shardwork::graph {

inline constexpr u64 not_waiting = UINT64_MAX;

struct RowList {
  u32* rows;
  u64* count;

  SW_HD void append(i64 row) const { rows[atomic_add(count, 1)] = static_cast<u32>(row); }
};

template <class Rule>
struct FindLeastKey {
  Rule rule;
  const u32* rows;
  u64* inverted_least;

  SW_HD void operator()(i64 index) const { atomic_max(inverted_least, ~rule.key_of(rows[index])); }
};

template <class Rule>
struct ReleaseRow {
  Rule rule;
  const u32* rows;
  u64 limit;
  ActiveQueue queue;
  RowList kept;

  SW_HD void operator()(i64 index) const {
    const u32 row = rows[index];
    const u64 key = rule.key_of(row);
    if (key <= limit) {
      rule.start(row);
      queue.add(queue.graph.first_row + row);
    } else if (key != not_waiting) {
      kept.append(row);
    }
  }
};

/// It holds 8 bytes for each row of the shard.
class Backlog {
 public:
  enum class Start : u8 { empty, with_all_rows };

  Backlog(Communicator& team, i64 rows, Start start)
      : team_(team),
        rows_(sequence<u32>(team.device(), rows)),
        spare_(team.device(), rows),
        count_(filled<u64>(team.device(), 1, start == Start::empty ? 0 : rows)) {}

  /// Each row may be appended once.
  RowList list() const { return {rows_.data(), count_.data()}; }
  i64 size() const { return static_cast<i64>(count_.read(0)); }

  /// Collective.
  template <class Rule>
  u64 least_key(const Rule& rule) {
    const auto inverted_least = Buffer<u64>::zeroed(team_.device(), 1);
    inspected_ = size();
    for_each(team_.device(), inspected_, FindLeastKey<Rule>{rule, rows_.data(), inverted_least.data()});
    return team_.min(~inverted_least.read(0));
  }

  /// Follows least_key. Starts the rows whose keys are at most `limit`, and adds them to the frontier.
  template <class Rule>
  void release(const Rule& rule, u64 limit, const Frontier& frontier) {
    std::swap(rows_, spare_);
    count_.zero();
    for_each(team_.device(), inspected_,
             ReleaseRow<Rule>{rule, spare_.data(), limit, frontier.queue(), list()});
  }

  /// How many rows the last least_key looked at.
  i64 inspected() const { return inspected_; }

 private:
  Communicator& team_;
  Buffer<u32> rows_;
  Buffer<u32> spare_;
  Buffer<u64> count_;
  i64 inspected_ = 0;
};

}  // namespace shardwork::graph
