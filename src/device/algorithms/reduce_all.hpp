// Merges many items into one value on the host, with one launch and one wait.
#pragma once

#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {

template <class Rule>
struct ReduceShare {
  using Value = typename Rule::Value;
  Rule rule;
  i64 count;
  i64 shares;
  Value* values;

  SW_HD Range items(i64 share) const { return even_share(count, share, shares); }
  SW_HD Value load(i64 index) const { return rule(index); }
  SW_HD void store(i64 share, const Value& value) const { values[share] = value; }
};

/// Merges rule(index) over [0, count). Rule::Value is as for reduce_segments.
template <class Rule>
typename Rule::Value reduce_all(Device& device, i64 count, const Rule& rule) {
  using Value = typename Rule::Value;
  constexpr i64 least_items = 512;
  constexpr i64 most_shares = 1024;
  const Buffer<Value> values(device, lesser(divide_up(count, least_items), most_shares));
  reduce_segments(device, values.size(), ReduceShare<Rule>{rule, count, values.size(), values.data()});
  Value all = Value::identity();
  for (const Value& value : values.to_vector()) all.merge(value);
  return all;
}

}  // namespace shardwork
