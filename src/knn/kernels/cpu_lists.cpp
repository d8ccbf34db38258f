#include "knn/kernels/cpu_lists.hpp"

#include <array>
#include <numeric>

namespace shardwork::knn {
namespace {

/// Distances spread evenly enough for a bucket sort, which mispredicts far fewer branches than std::sort.
void sort_by_buckets(std::span<Key> keys) {
  const auto [least, greatest] = std::ranges::minmax(keys);
  const int bits = highest_bit(keys.size()) + 1;
  const int shift = greater(0, highest_bit((greatest - least) | 1) + 1 - bits);
  std::array<u16, (2 * most_merged_keys) + 1> ends;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::array<Key, most_merged_keys> dealt;           // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::fill_n(ends.begin(), (1 << bits) + 1, 0);
  u16 fullest = 0;
  for (const Key key : keys) fullest = greater(fullest, ++ends[((key - least) >> shift) + 1]);
  if (fullest > 32) return static_cast<void>(std::ranges::sort(keys));
  std::partial_sum(ends.begin(), ends.begin() + (1 << bits), ends.begin());
  for (const Key key : keys) dealt[ends[(key - least) >> shift]++] = key;
  for (std::size_t next = 0; next < keys.size(); ++next) {
    std::size_t place = next;
    for (; place > 0 && keys[place - 1] > dealt[next]; --place) keys[place] = keys[place - 1];
    keys[place] = dealt[next];
  }
}

}  // namespace

void merge_into(Key* list, int width, std::span<Key> keys) {
  if (std::ssize(keys) < 24) {
    for (const Key key : keys) insert(list, width, key);
    return;
  }
  sort_by_buckets(keys);
  const auto end = std::unique(keys.begin(), keys.end());
  std::array<Key, max_neighbors + 1> before;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  std::copy_n(list, width, before.begin());
  const Key* old = before.data();
  int place = 0;
  for (auto fresh = keys.begin(); fresh != end && place < width; ++place) {
    const Key kept = *old;
    const Key offered = *fresh;
    list[place] = lesser(kept, offered);  // of equal entries the old one, whose flag may be cleared
    old += (kept | new_flag) <= offered ? 1 : 0;
    fresh += (kept | new_flag) >= offered ? 1 : 0;
  }
  std::copy_n(old, width - place, list + place);
}

}  // namespace shardwork::knn
