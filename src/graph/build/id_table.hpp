// Gives each distinct id that a shard meets a slot: a small number, in order of arrival. Frequent ids arrive
// early, so the arrays that slots index have their busy part at the front, where it stays in cache.
// Which id gets which slot varies from run to run, and never reaches a result.
#pragma once

#include "device/buffer.hpp"

namespace shardwork::graph {

inline constexpr i64 most_slots = 0xfffffffe;

/// Ids on the device.
struct IdBatch {
  const void* first = nullptr;   ///< null for the ids start, start + 1, ...
  const void* second = nullptr;  ///< if given, the two arrays alternate
  bool is_int32 = false;
  i64 count = 0;
  i64 start = 0;
  u64 mask = ~u64{0};

  SW_HD u64 operator[](i64 index) const {
    if (first == nullptr) return start + index;
    const void* array = second != nullptr && index % 2 == 1 ? second : first;
    const i64 at = second != nullptr ? index / 2 : index;
#ifdef __CUDA_ARCH__
    return mask & (is_int32 ? __ldcs(static_cast<const i32*>(array) + at)
                            : __ldcs(static_cast<const i64*>(array) + at));
#else
    return mask & (is_int32 ? static_cast<const i32*>(array)[at] : static_cast<const i64*>(array)[at]);
#endif
  }
};

class IdTable {
 public:
  /// `total` bounds the ids, repeats included, that all calls of `add` bring.
  IdTable(Device& device, i64 total);

  /// For a caller that never lets it hold more than `ids`.
  static IdTable of_fixed_size(Device& device, i64 ids);

  i64 size() const { return count_; }
  /// Writes each id's slot, unless `slots` is null.
  void add(const IdBatch& ids, u32* slots);
  /// The id in each slot. The table is empty afterwards.
  Buffer<u64> take_ids();

 private:
  IdTable(Buffer<WordPair> cells, i64 total);

  i64 capacity() const { return cells_.size() - 1; }
  i64 enough_for_the_rest() const;
  void grow();

  Device& device_;
  i64 to_come_;
  i64 count_ = 0;
  Buffer<u64> counter_;
  Buffer<WordPair> cells_;
};

/// Throws if one shard would have to number more than most_slots of these.
void check_slot_count(i64 count, const char* things);

/// Unsigned order of these is signed order of labels. Its own inverse.
SW_HD inline u64 sortable(u64 label) { return label ^ (u64{1} << 63); }
/// Applies it to each. `to` may be `from`.
void flip_labels(Device& device, const u64* from, i64 count, u64* to);

}  // namespace shardwork::graph
