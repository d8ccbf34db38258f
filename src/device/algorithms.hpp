// Scan and sort on any device: CUB on a GPU, threaded passes on the CPU.
#pragma once

#include "device/device.hpp"

namespace shardwork {

/// Replaces each value by the sum of those before it.
void exclusive_scan(Device& device, i64* values, i64 count);

void sort_wide_keys(Device& device, WordPair* keys, i64 count);

template <class Key, class Value>
struct Pairs {
  Key* keys;
  Value* values;
};

/// A stable sort on the low `bits` bits of the keys. It leaves `input` as it was.
template <class Key, class Value>
void sort_pairs(Device& device, Pairs<const Key, const Value> input, Pairs<Key, Value> output, i64 count,
                int bits);

// Each pair of types costs seconds of compile time, so only those in use are listed.
#define SHARDWORK_FOR_SORTED_PAIRS(DO) \
  DO(u32, i64)                         \
  DO(u32, Triple<float>)               \
  DO(u32, Triple<double>)              \
  DO(u64, Triple<float>)               \
  DO(u64, Triple<double>)

namespace cuda_algorithms {
void exclusive_scan(Device& device, i64* values, i64 count);
void sort_wide_keys(Device& device, WordPair* keys, i64 count);
template <class Key, class Value>
void sort_pairs(Device& device, Pairs<const Key, const Value> input, Pairs<Key, Value> output, i64 count,
                int bits);
}  // namespace cuda_algorithms

}  // namespace shardwork
