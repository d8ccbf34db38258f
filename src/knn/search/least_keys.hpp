// Picks each query's least keys from unsorted ones.
#pragma once

#include "device/buffer.hpp"
#include "knn/rules.hpp"

namespace shardwork::knn {

/// A GPU compares all of a query's keys with each other, which is quick for no more than these.
inline constexpr i64 most_unsorted_keys = 8192;

/// Each query has equally many keys, which are distinct but for no_key. Returns a sorted list for each.
Buffer<Key> least_keys(Buffer<Key> keys, i64 queries, int width);

}  // namespace shardwork::knn
