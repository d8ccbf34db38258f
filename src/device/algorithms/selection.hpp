// A choice among many items, as a bit for each. Counts beside the bits give every chosen item its rank.
#pragma once

#include "device/algorithms/algorithms.hpp"
#include "device/algorithms/bitmap.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {

#ifdef __CUDACC__
template <class Test>
__global__ void __launch_bounds__(block_threads)
    bitmap_kernel(i64 count, i64 words, const Test is_chosen, u32* bitmap) {
  const i64 stride = i64{gridDim.x} * block_threads;
  for (i64 item = (i64{blockIdx.x} * block_threads) + threadIdx.x; item < 32 * words; item += stride) {
    const u32 bits = __ballot_sync(0xffffffffU, item < count && is_chosen(item));
    if (item % 32 == 0) bitmap[item / 32] = bits;
  }
}
#endif

/// Calls the test once for each item in [0, count).
template <class Test>
Buffer<u32> make_bitmap(Device& device, i64 count, const Test& is_chosen) {
  Buffer<u32> bitmap(device, bitmap_words(count));
#ifdef __CUDACC__
  if (device.is_cuda()) {
    bitmap_kernel<<<grid_size(divide_up(32 * bitmap.size(), block_threads)), block_threads, 0,
                    stream_of(device)>>>(count, bitmap.size(), is_chosen, bitmap.data());
    check_launch();
    return bitmap;
  }
#endif
  parallel_ranges(device.threads(), bitmap.size(), 1024, [&](Range words) {
    const Test local = is_chosen;
    for (i64 word = words.begin; word < words.end; ++word) {
      u32 bits = 0;
      for (i64 item = 32 * word; item < lesser(count, 32 * (word + 1)); ++item)
        bits |= (local(item) ? 1U : 0U) << (item & 31);
      bitmap.data()[word] = bits;
    }
  });
  return bitmap;
}

/// A test for bytes that an earlier loop has marked.
struct IsMarked {
  const u8* marks;

  SW_HD bool operator()(i64 item) const { return marks[item] != 0; }
};

struct SelectionView {
  const WordPair* words = nullptr;  ///< the bits of 64 items, and how many are chosen before them

  SW_HD bool has(i64 item) const { return (words[item >> 6].first >> (item & 63) & 1) != 0; }
  /// How many are chosen before this item, which may be the one after the last.
  SW_HD i64 rank(i64 item) const {
    const WordPair word = words[item >> 6];
    return static_cast<i64>(word.second) + count_bits(word.first & ((u64{1} << (item & 63)) - 1));
  }
};

template <class T>
struct KeepChosen {
  SelectionView chosen;
  const T* values;
  T* kept;

  SW_HD void operator()(i64 item) const {
    if (chosen.has(item)) kept[chosen.rank(item)] = values[item];
  }
};

/// It holds a quarter of a byte for each item, and twice that while it is made.
class Selection {
 public:
  Selection() = default;
  /// Waits for the device.
  Selection(const Buffer<u32>& bitmap, i64 count);
  template <class Test>
  static Selection of(Device& device, i64 count, const Test& is_chosen) {
    return {make_bitmap(device, count, is_chosen), count};
  }

  /// How many are chosen.
  i64 size() const { return size_; }
  SelectionView view() const { return {words_.data()}; }
  /// The chosen items, ascending, and then the count of all.
  Buffer<i64> indices() const;

  /// The values of the chosen items, in order.
  template <class T>
  Buffer<T> keep(const T* values) const {
    Buffer<T> kept(words_.device(), size_);
    for_each(words_.device(), count_, KeepChosen<T>{view(), values, kept.data()});
    return kept;
  }

 private:
  Buffer<WordPair> words_;
  i64 count_ = 0;
  i64 size_ = 0;
};

}  // namespace shardwork
