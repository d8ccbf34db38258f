// Scan and sort on any device: CUB on a GPU, threaded passes on the CPU.
#pragma once

#include "device/buffer.hpp"

namespace shardwork {

/// Replaces each value by the sum of those before it.
void exclusive_scan(Device& device, i64* values, i64 count);

/// The bits that the numbers below `count` need.
inline int bits_below(u64 count) { return count <= 1 ? 0 : highest_bit(count - 1) + 1; }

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

struct NoValue {};

/// As sort_pairs, in half the memory: it sorts between the buffers and one spare each, and may swap them.
/// `values` is not touched if it holds NoValue.
template <class Value>
void sort_buffers(Buffer<u64>& keys, Buffer<Value>& values, int bits);

inline void sort_keys(Buffer<u64>& keys, int bits) {
  Buffer<NoValue> none;
  sort_buffers(keys, none, bits);
}

// Each pair of types costs seconds of compile time, so only those in use are listed.
#define SHARDWORK_FOR_SORTED_PAIRS(DO) \
  DO(u32, u32)                         \
  DO(u32, i64)                         \
  DO(u32, Triple<float>)               \
  DO(u32, Triple<double>)              \
  DO(u64, Triple<float>)               \
  DO(u64, Triple<double>)

#define SHARDWORK_FOR_SORTED_BUFFERS(DO) DO(NoValue) DO(u32) DO(u64) DO(WordPair)

namespace cuda_algorithms {
/// Returns whether the result is in the spares.
template <class Value>
bool sort_between(Device& device, Pairs<u64, Value> data, Pairs<u64, Value> spare, i64 count, int bits);
void exclusive_scan(Device& device, i64* values, i64 count);
void sort_wide_keys(Device& device, WordPair* keys, i64 count);
template <class Key, class Value>
void sort_pairs(Device& device, Pairs<const Key, const Value> input, Pairs<Key, Value> output, i64 count,
                int bits);
}  // namespace cuda_algorithms

}  // namespace shardwork
