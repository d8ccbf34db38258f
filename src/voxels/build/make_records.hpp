#pragma once

#include "device/launch.hpp"
#include "voxels/build/compact.hpp"

namespace shardwork::voxels {

template <class Rule>
struct WriteRecord {
  Rule rule;
  i64 first;
  LeafRecord* records;

  SW_HD void operator()(i64 index) const { records[index] = rule(first + index); }
};

/// rule(item) for each of these.
template <class Rule>
Buffer<LeafRecord> make_records(Device& device, Range items, const Rule& rule) {
  Buffer<LeafRecord> records(device, items.size());
  for_each(device, items.size(), WriteRecord<Rule>{rule, items.begin, records.data()});
  return records;
}

/// For LeafSource::make.
template <class Rule>
auto records_by(Device& device, const Rule& rule) {
  return [&device, rule](Range items) { return make_records(device, items, rule); };
}

}  // namespace shardwork::voxels
