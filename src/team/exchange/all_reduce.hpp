// All-reduce on device buffers: each shard merges one part of the array, in shard order, and shares it.
#pragma once

#include "device/launch.hpp"
#include "team/exchange/collectives.hpp"

namespace shardwork {

template <class T, class Merge>
struct MergeCopies {
  T* copies;
  i64 length;
  int count;
  Merge merge;

  SW_HD void operator()(i64 index) const {
    T value = copies[index];
    for (int copy = 1; copy < count; ++copy) value = merge(value, copies[(copy * length) + index]);
    copies[index] = value;
  }
};

/// Replaces each value by merge(a, b) over all shards, in stream order.
template <class T, class Merge>
void all_reduce(Communicator& team, T* values, i64 count, const Merge& merge) {
  if (team.size() == 1) return;
  const std::vector<i64> starts = even_boundaries(count, team.size());
  const Buffer<T> copies = AllToAll(team, starts).send(values);
  const i64 length = copies.size() / team.size();
  for_each(team.device(), length, MergeCopies<T, Merge>{copies.data(), length, team.size(), merge});
  all_gather_into(team, copies.data(), starts, values);
}

struct Plus {
  template <class T>
  SW_HD T operator()(T left, T right) const {
    return left + right;
  }
};

struct Least {
  template <class T>
  SW_HD T operator()(T left, T right) const {
    return lesser(left, right);
  }
};

struct BitwiseOr {
  template <class T>
  SW_HD T operator()(T left, T right) const {
    return left | right;
  }
};

}  // namespace shardwork
