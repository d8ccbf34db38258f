// The hot passes over all points. Each finds a point's child word and then acts on it; the action is written
// here, once, and the loop that feeds it once for CUDA and once for the CPU. An action has two halves, so
// that a loop can start the random reads of many points before it needs the first.
#pragma once

#include "voxels/occupancy/leaf_table.hpp"
#include "voxels/point_input.hpp"

namespace shardwork::voxels {

/// A point, as far as the table knows it.
struct Hit {
  u64* address;  ///< of the child word; null if the point has no slot
  u64 word;      ///< 0 then
  u32 child_bit;
  u32 voxel;  ///< the offset in its leaf

  SW_HD bool has_leaf() const { return (children_of(word) & child_bit) != 0; }
};

/// Sets the bit of each point's leaf.
struct MarkLeaves {
  static constexpr bool inserts = true;
  using Pending = Hit;
  TableStatus* status;
  bool skip_invalid;

  SW_HD static Hit begin(const Hit& hit) { return hit; }
  SW_HD static void finish(const Hit& hit, i64 /*row*/) {
    if (hit.address != nullptr && !hit.has_leaf()) atomic_or(hit.address, hit.child_bit);
  }
  SW_HD void reject(bool finite, i64 row) const {
    if (skip_invalid && !finite) {
      atomic_add(&status->skipped, 1);
    } else {
      atomic_max(&status->inverted_bad, ~static_cast<u64>(row));
    }
  }
};

/// Sets the bit of each point's voxel. Reading first spares the atomic, and the queue at a crowded voxel.
struct MarkVoxels {
  static constexpr bool inserts = false;
  struct Pending {
    u32* address;
    u32 bit;  // 0 if there is nothing to do
    u32 seen;
  };
  u32* masks;

  SW_HD Pending begin(const Hit& hit) const {
    if (!hit.has_leaf()) return {masks, 0, 0};
    u32* address =
        masks + (i64{leaf_number(hit.word, hit.child_bit)} * (leaf_voxels / 32)) + (hit.voxel / 32);
#ifdef __CUDA_ARCH__
    return {address, 1U << (hit.voxel % 32), peek(address)};
#else
    __builtin_prefetch(address, 1);
    return {address, 1U << (hit.voxel % 32), 0};
#endif
  }
  SW_HD static void finish(Pending pending, i64 /*row*/) {
#ifndef __CUDA_ARCH__
    if (pending.bit != 0) pending.seen = peek(pending.address);
#endif
    if ((pending.bit & ~pending.seen) != 0) atomic_or(pending.address, pending.bit);
  }
  SW_HD static void reject(bool /*finite*/, i64 /*row*/) {}
};

/// Writes each point's place: its leaf's number times leaf_voxels, plus its offset there.
template <class Place>
struct LocatePoints {
  static constexpr bool inserts = false;
  using Pending = Place;
  Place* places;
  i64 first_row;
  Place nowhere;  ///< for a point with no leaf; above every place

  SW_HD Place begin(const Hit& hit) const {
    return hit.has_leaf() ? (Place{leaf_number(hit.word, hit.child_bit)} * leaf_voxels) + hit.voxel : nowhere;
  }
  SW_HD void finish(Place place, i64 row) const { places[row - first_row] = place; }
  SW_HD static void reject(bool /*finite*/, i64 /*row*/) {}
};

#define SHARDWORK_FOR_POINT_ACTIONS(DO) \
  DO(MarkLeaves)                        \
  DO(MarkVoxels)                        \
  DO(LocatePoints<u32>)                 \
  DO(LocatePoints<u64>)

template <class Action>
struct Pass {
  const PointBatch& points;
  LeafTableView table;
  Action action;
};

template <class Action>
void run_on_cpu(Device& device, const Pass<Action>& pass);
template <class Action>
void run_on_gpu(Device& device, const Pass<Action>& pass);

template <class Action>
void pass_over(Device& device, const PointBatch& points, const LeafTable& table, const Action& action) {
  if (points.rows.size() > 0) run_kernel(device, Pass<Action>{points, table.view(), action});
}

template <class Action>
void pass_over_all(Communicator& team, const char* stage, PointInput& input, const LeafTable& table,
                   const Action& action) {
  for (const Range rows : input.batches()) {
    team.report(stage, static_cast<double>(rows.begin) / static_cast<double>(input.rows()));
    pass_over(team.device(), input.batch(rows), table, action);
  }
}

}  // namespace shardwork::voxels
