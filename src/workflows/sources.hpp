// One job's result as the next one's input.
#pragma once

#include "shardwork/source.hpp"

namespace shardwork::workflows {

/// A chunk for each shard, so that each reads its own. It views the array.
inline Source source_of(const ShardedArray& array) {
  Source source;
  for (const Slice& slice : array.slices) source.add(slice.view());
  return source;
}

/// The same, with all values in one column.
inline Source column_of(const ShardedArray& array) {
  Source source;
  for (Slice slice : array.slices) {
    slice.rows *= slice.columns;
    slice.columns = 1;
    source.add(slice.view());
  }
  return source;
}

}  // namespace shardwork::workflows
