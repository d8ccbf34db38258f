#include "knn/search/least_keys.hpp"

#include <algorithm>

#include "device/algorithms/select.hpp"

namespace shardwork::knn {
namespace {

struct RankKey {
  static constexpr int stretch = 64;
  const Key* keys;
  int keys_per_query;
  int width;
  Key* lists;

  SW_HD void operator()(i64 index) const {
    const i64 query = index / keys_per_query;
    const Key* others = keys + (query * keys_per_query);
    const Key key = keys[index];
    int place = key == no_key ? width : 0;
    int first = 0;
    for (; first + stretch <= keys_per_query && place < width; first += stretch) {
      for (int other = 0; other < stretch; ++other) place += others[first + other] < key ? 1 : 0;
    }
    for (; first < keys_per_query && place < width; ++first) place += others[first] < key ? 1 : 0;
    if (place < width) lists[(query * width) + place] = key;
  }
};

}  // namespace

Buffer<Key> least_keys(Buffer<Key> keys, i64 queries, int width) {
  Device& device = keys.device();
  const auto each = static_cast<int>(keys.size() / queries);
  Buffer<Key> lists = filled(device, queries * width, no_key);
  if (device.is_cuda()) {
    for_each(device, keys.size(), RankKey{keys.data(), each, width, lists.data()});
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
