// Gives each distinct id that a shard meets a slot: a small number, in order of arrival. Frequent ids arrive
// early, so the arrays that slots index have their busy part at the front, where it stays in cache.
// Which id gets which slot varies from run to run, and must never reach a result.
#pragma once

#include "device/buffer.hpp"

namespace shardwork {

inline constexpr i64 most_slots = 0xfffffffe;

/// Ids on the device.
struct IdBatch {
  const void* first = nullptr;   ///< null for the ids start, start + 1, ...
  const void* second = nullptr;  ///< if given, the two arrays alternate
  bool is_int32 = false;
  i64 count = 0;
  i64 start = 0;

  template <class Id>
  static IdBatch of(const Id* ids, i64 count) {
    static_assert(sizeof(Id) == 8 || std::is_same_v<Id, i32>);
    return {ids, nullptr, sizeof(Id) == 4, count};
  }
  static IdBatch of(Range ids) { return {nullptr, nullptr, false, ids.size(), ids.begin}; }

  SW_HD u64 operator[](i64 index) const {
    if (first == nullptr) return start + index;
    const void* array = second != nullptr && index % 2 == 1 ? second : first;
    const i64 at = second != nullptr ? index / 2 : index;
#ifdef __CUDA_ARCH__
    return is_int32 ? __ldcs(static_cast<const i32*>(array) + at)
                    : __ldcs(static_cast<const i64*>(array) + at);
#else
    return is_int32 ? static_cast<const i32*>(array)[at] : static_cast<const i64*>(array)[at];
#endif
  }
};

class IdTable {
 public:
  /// What it holds at most, for each slot that it may give.
  static constexpr i64 bytes_per_slot = 32;

  /// `total` bounds the ids, repeats included, that all calls bring. It gives `slot_limit` slots at most.
  /// A table that has room for `most_distinct` ids, if that bound is known, takes any batch in one step.
  IdTable(Device& device, i64 total, i64 slot_limit = most_slots, i64 most_distinct = INT64_MAX);

  i64 size() const { return count_; }
  /// Writes each id's slot at its index, unless `slots` is null.
  void add(const IdBatch& ids, u32* slots);
  /// The same from the id at `from`, until over three quarters of the limit are taken. Returns where it
  /// stopped: at the end, or after an even number of ids.
  i64 add_until_full(const IdBatch& ids, i64 from, u32* slots);
  /// The id in each slot.
  Buffer<u64> take_ids() &&;

 private:
  i64 capacity() const { return buckets_.size() - 1; }
  i64 enough_for_the_rest() const;
  Buffer<u64> empty_into_ids();
  void grow();

  Device& device_;
  i64 to_come_;
  i64 slot_limit_;
  i64 most_distinct_;
  i64 count_ = 0;
  Buffer<u64> counter_;
  Buffer<u64> front_;
  Buffer<WordPair> buckets_;
};

/// Throws if one shard would have to number more than most_slots of these.
void check_slot_count(i64 count, const char* things);

}  // namespace shardwork
