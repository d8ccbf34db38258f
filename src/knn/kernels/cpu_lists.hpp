// How the CPU puts keys into a sorted list.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "knn/rules.hpp"

namespace shardwork::knn {

/// Returns whether the list changed.
inline bool insert(Key* list, int width, Key key) {
  if (key >= list[width - 1]) return false;
  int place = 0;
  for (int size = width; size > 1; size -= size / 2)
    place += (size / 2) & -static_cast<int>(list[place + (size / 2) - 1] < (key & ~new_flag));
  if (same_entry(list[place], key)) return false;
  std::memmove(list + place + 1, list + place, (width - 1 - place) * sizeof(Key));
  list[place] = key;
  return true;
}

/// From this width on, merging a batch of keys costs less than inserting them one by one.
inline constexpr int least_merged_width = 128;
inline constexpr int most_merged_keys = 1024;

/// As `insert` for each of the keys, which may repeat. It reorders them.
void merge_into(Key* list, int width, std::span<Key> keys);

}  // namespace shardwork::knn
