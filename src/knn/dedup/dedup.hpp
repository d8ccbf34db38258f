// dedup_neighbors on one batch of rows. A row's sequence is its candidates and then endless random ids; the
// result is the first k of them that are valid and come for the first time.
#pragma once

#include "device/device.hpp"
#include "knn/rules.hpp"

namespace shardwork::knn {

/// So that rows which count their filled slots do not all wait for one word.
inline constexpr i64 fill_counters = 256;

/// Ids are unsigned here, which makes the negative ones too large.
template <class Id>
struct Dedup {
  const Id* candidates;
  u32 columns;
  Range rows;
  u64 total_rows;
  int k;
  u64 seed;
  Id* kept;
  const void* distances;  ///< may be null
  bool distances_are_double;
  void* kept_distances;
  u64* filled;

  /// Of a hash set that holds the kept ids, and one warp's worth more.
  SW_HD int set_bits() const { return highest_bit(3 * (k + 32) / 2) + 1; }
  SW_HD u32 slot_of(Id id) const { return static_cast<u32>((id * 0x9e3779b97f4a7c15) >> (64 - set_bits())); }

  SW_HD Id id_at(i64 row, u32 position) const {
    if (position < columns) return candidates[(row * columns) + position];
    return static_cast<Id>(draw(seed, Draw::fill, rows.begin + row, position - columns) % total_rows);
  }

  SW_HD bool is_valid(i64 row, Id id) const {
    return id < total_rows && id != static_cast<u64>(rows.begin + row);
  }

  SW_HD void keep(i64 row, u32 position, Id id, int place) const {
    kept[(row * k) + place] = id;
    if (distances == nullptr) return;
    if (distances_are_double) {
      move_distance<double>(row, position, place);
    } else {
      move_distance<float>(row, position, place);
    }
  }

  template <class T>
  SW_HD void move_distance(i64 row, u32 position, int place) const {
    static_cast<T*>(kept_distances)[(row * k) + place] =
        position < columns ? static_cast<const T*>(distances)[(row * columns) + position] : T{INFINITY};
  }
};

template <class Id>
void run_on_gpu(Device& device, const Dedup<Id>& dedup);

}  // namespace shardwork::knn
