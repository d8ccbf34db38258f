#include "device/algorithms/algorithms.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "device/algorithms/host_sort.hpp"
#include "device/buffer.hpp"
#include "device/cpu/threads.hpp"
#include "device/cuda/gpus.hpp"

namespace shardwork {
namespace {

constexpr int most_digit_bits = 10;

// Equally many ranges for each thread: long enough to pay for waking it, and short enough to stop between.
i64 thread_grain(const Device& device, i64 count) {
  constexpr i64 longest = 1 << 22;
  return std::max<i64>(1 << 15, divide_up(count, round_up(divide_up(count, longest), device.threads())));
}

struct Digit {
  int shift;
  u32 mask;

  u32 of(u64 key) const { return static_cast<u32>(key >> shift) & mask; }
};

// These two take their arguments by value, so that no store can alias them.
template <class Key>
void count_digits(const Key* keys, Range range, Digit digit, i64* counts) {
  for (i64 index = range.begin; index < range.end; ++index) ++counts[digit.of(keys[index])];
}

// The processor cannot follow so many streams, so each one's next line is asked for early.
template <class Key, class Value>
void scatter_by_digit(Pairs<const Key, const Value> from, Pairs<Key, Value> to, Range range, Digit digit,
                      i64* next) {
  constexpr i64 line_bytes = 64;
  for (i64 index = range.begin; index < range.end; ++index) {
    const Key key = from.keys[index];
    const i64 place = next[digit.of(key)]++;
    to.keys[place] = key;
    __builtin_prefetch(to.keys + place + (line_bytes / sizeof(Key)), 1);
    if constexpr (!std::is_same_v<Value, NoValue>) {
      to.values[place] = from.values[index];
      __builtin_prefetch(to.values + place + divide_up(line_bytes, sizeof(Value)), 1);
    }
  }
}

// One stable counting pass: the digits of each range are counted, and then it is scattered.
template <class Key, class Value>
void sort_by_digit(Device& device, Pairs<const Key, const Value> from, Pairs<Key, Value> to, i64 count,
                   int shift, int bits) {
  const i64 digits = i64{1} << bits;
  const i64 grain = thread_grain(device, count);
  const i64 ranges = divide_up(count, grain);
  const Digit place{shift, static_cast<u32>(digits - 1)};
  std::vector<i64> cursors(ranges * digits);
  parallel_ranges(device.threads(), count, grain, [&](Range range) {
    count_digits(from.keys, range, place, &cursors[range.begin / grain * digits]);
  });
  i64 placed = 0;
  for (i64 digit = 0; digit < digits; ++digit) {
    for (i64 range = 0; range < ranges; ++range)
      placed += std::exchange(cursors[(range * digits) + digit], placed);
  }
  parallel_ranges(device.threads(), count, grain, [&](Range range) {
    scatter_by_digit(from, to, range, place, &cursors[range.begin / grain * digits]);
  });
}

}  // namespace

void exclusive_scan(Device& device, i64* values, i64 count) {
  if (count == 0) return;
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) return cuda_algorithms::exclusive_scan(device, values, count);
  }
  const i64 grain = thread_grain(device, count);
  std::vector<i64> starts(divide_up(count, grain));
  parallel_ranges(device.threads(), count, grain, [&](Range range) {
    starts[range.begin / grain] = std::accumulate(values + range.begin, values + range.end, i64{0});
  });
  i64 total = 0;
  for (i64& start : starts) total += std::exchange(start, total);
  parallel_ranges(device.threads(), count, grain, [&](Range range) {
    i64 sum = starts[range.begin / grain];
    for (i64 index = range.begin; index < range.end; ++index) sum += std::exchange(values[index], sum);
  });
}

void sort_wide_keys(Device& device, WordPair* keys, i64 count) {
  if (count < 2) return;
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) return cuda_algorithms::sort_wide_keys(device, keys, count);
  }
  host_sort(std::span(keys, count));
}

template <class Key, class Value>
void sort_pairs(Device& device, Pairs<const Key, const Value> input, Pairs<Key, Value> output, i64 count,
                int bits) {
  if (count == 0) return;
  bits = std::max(bits, 1);
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) return cuda_algorithms::sort_pairs(device, input, output, count, bits);
  }
  const int passes = static_cast<int>(divide_up(bits, most_digit_bits));
  const Buffer<Key> spare_keys(device, passes > 1 ? count : 0);
  const Buffer<Value> spare_values(device, spare_keys.size());
  for (int pass = 0; pass < passes; ++pass) {
    const bool to_output = (passes - pass) % 2 == 1;
    const Pairs<Key, Value> to =
        to_output ? output : Pairs<Key, Value>{spare_keys.data(), spare_values.data()};
    const Range digit = even_share(bits, pass, passes);
    sort_by_digit(device, input, to, count, static_cast<int>(digit.begin), static_cast<int>(digit.size()));
    input = {to.keys, to.values};
  }
}

template <class Value>
void sort_buffers(Buffer<u64>& keys, Buffer<Value>& values, int bits) {
  if (keys.size() < 2 || bits == 0) return;
  Device& device = keys.device();
  Buffer<u64> spare_keys(device, keys.size());
  Buffer<Value> spare_values(device, values.size());
  const auto swap_buffers = [&] {
    std::swap(keys, spare_keys);
    std::swap(values, spare_values);
  };
  if constexpr (built_with_cuda) {
    if (device.is_cuda()) {
      if (cuda_algorithms::sort_between<Value>(device, {keys.data(), values.data()},
                                               {spare_keys.data(), spare_values.data()}, keys.size(), bits))
        swap_buffers();
      return;
    }
  }
  const i64 passes = divide_up(bits, most_digit_bits);
  for (i64 pass = 0; pass < passes; ++pass, swap_buffers()) {
    const Range digit = even_share(bits, pass, passes);
    sort_by_digit<u64, Value>(device, {keys.data(), values.data()}, {spare_keys.data(), spare_values.data()},
                              keys.size(), static_cast<int>(digit.begin), static_cast<int>(digit.size()));
  }
}

#define INSTANTIATE_BUFFERS(Value) template void sort_buffers(Buffer<u64>&, Buffer<Value>&, int);
SHARDWORK_FOR_SORTED_BUFFERS(INSTANTIATE_BUFFERS)

#define INSTANTIATE(Key, Value) \
  template void sort_pairs(Device&, Pairs<const Key, const Value>, Pairs<Key, Value>, i64, int);
SHARDWORK_FOR_SORTED_PAIRS(INSTANTIATE)

}  // namespace shardwork
