#include "knn/search/least_keys.hpp"

#include <algorithm>

#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

// A key's place is the count of smaller ones. An index counts those within one stretch.
struct CountSmaller {
  static constexpr int stretch = 128;
  const Key* keys;
  i64 count;
  int keys_per_query;
  u32* places;

  SW_HD void operator()(i64 index) const {
    const i64 own = index % count;
    const Key key = keys[own];
    if (key == no_key) return;
    const Key* others = keys + (own / keys_per_query * keys_per_query);
    const int first = static_cast<int>(index / count) * stretch;
    u32 smaller = 0;
    for (int other = first; other < lesser(first + stretch, keys_per_query); ++other)
      smaller += others[other] < key ? 1 : 0;
    atomic_add(places + own, smaller);
  }
};

struct PlaceKey {
  const Key* keys;
  const u32* places;
  int keys_per_query;
  int width;
  Key* lists;

  SW_HD void operator()(i64 index) const {
    if (keys[index] != no_key && places[index] < static_cast<u32>(width))
      lists[(index / keys_per_query * width) + places[index]] = keys[index];
  }
};

}  // namespace

Buffer<Key> least_keys(Buffer<Key> keys, i64 queries, int width) {
  Device& device = keys.device();
  const auto each = static_cast<int>(keys.size() / queries);
  Buffer<Key> lists = filled(device, queries * width, no_key);
  if (device.is_cuda()) {
    const auto places = Buffer<u32>::zeroed(device, keys.size());
    for_each(device, keys.size() * divide_up(each, CountSmaller::stretch),
             CountSmaller{keys.data(), keys.size(), each, places.data()});
    for_each(device, keys.size(), PlaceKey{keys.data(), places.data(), each, width, lists.data()});
    return lists;
  }
  for (i64 query = 0; query < queries; ++query) {
    const Key* own = keys.data() + (query * each);
    std::partial_sort_copy(own, own + each, lists.data() + (query * width),
                           lists.data() + ((query + 1) * width));
  }
  return lists;
}

}  // namespace shardwork::knn
