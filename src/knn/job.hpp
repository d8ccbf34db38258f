// What every step of the job knows: the sizes, and how the budget is spent.
#pragma once

#include <limits>

#include "device/buffer.hpp"
#include "knn/rules.hpp"
#include "team/communicator.hpp"

namespace shardwork::knn {

/// Up to here exact search is as quick as any other.
inline constexpr i64 most_rows_searched_exactly = 8192;
inline constexpr i64 sample_rows = 1024;
inline constexpr int most_probes = 512;
/// A round follows this many of a row's neighbours, and as many of the rows that list it.
inline constexpr int links_each_way = 16;
inline constexpr int links_per_row = 2 * links_each_way;
inline constexpr int candidates_per_row = (links_per_row + 1) * links_per_row;

struct Sizes {
  Shape shape;
  i64 rows = 0;
  i64 most_own_rows = 0;  ///< of any shard
  i64 most_own_queries = 0;
  int k = 0;  ///< without the row itself
  bool may_approximate = false;

  /// NN-descent finds little along very short lists.
  int list_width() const {
    return may_approximate ? static_cast<int>(lesser<i64>(greater(k, 16), rows - 1)) : k;
  }
  i64 cell_count() const {
    return greater<i64>(1, lesser(rows / 256, static_cast<i64>(8 * std::sqrt(rows))));
  }
  i64 value_bytes() const { return 4 * i64{shape.pitch()}; }
  /// A row with its code, or else with its part of a tree and of the sort that makes one.
  i64 coded_bytes() const { return value_bytes() + (shape.is_spatial() ? 128 : shape.code_stride() + 16); }
};

/// The same on every shard.
struct Plan {
  bool resident = true;  ///< whether tables stay on the device
  i64 block_rows = 0;    ///< of a table that is visited
  i64 batch_bytes = 0;
  bool has_replicas = false;  ///< whether a shard keeps the vectors and links that others send it
};

struct Needs {
  i64 fixed_bytes;        ///< that every shard holds whatever the budget
  i64 resident_bytes;     ///< more, if the tables stay on the device
  i64 replica_bytes = 0;  ///< yet more, for replicas; 0 if there is no use for any
};

/// For a graph, or the neighbours of queries.
Needs needs_of(const Sizes& sizes, int shards);
/// Collective. Throws BudgetError, with the least that would do.
Plan make_plan(Communicator& team, const Sizes& sizes, Needs needs);
inline Plan make_plan(Communicator& team, const Sizes& sizes) {
  return make_plan(team, sizes, needs_of(sizes, team.size()));
}

struct Job : Sizes {
  Communicator& team;
  u64 seed;
  Plan plan;
  std::shared_ptr<const Buffer<double>> centre;  ///< of the codes
  Buffer<float> basis{};                         ///< of the coded components: all of them for each column
  double largest = 0;                            ///< of the stored values
  mutable i64 queued_products = 0;

  Device& device() const { return team.device(); }
  /// For work that needs this much for each row, besides a row's values and code.
  i64 batch_rows(i64 bytes_per_row) const {
    return greater<i64>(1, plan.batch_bytes / (bytes_per_row + coded_bytes()));
  }
  /// Call it before a kernel that compares so many pairs. Ctrl-C must wait for all that a GPU has queued, so
  /// this waits for the GPU whenever that has grown to some tenths of a second.
  void limit_queue(i64 pairs) const {
    constexpr i64 most_queued_products = i64{1} << 44;
    if (queued_products > most_queued_products) {
      device().synchronize();
      queued_products = 0;
    }
    queued_products += pairs * shape.code_stride();
  }
  /// Whether to fetch some rows of a table beats visiting all of them.
  bool can_fetch() const { return plan.resident && team.size() > 1; }
  /// Whether a visit copies nothing, so that small batches cost nothing.
  bool visits_are_free() const { return plan.resident && team.size() == 1; }
};

}  // namespace shardwork::knn
