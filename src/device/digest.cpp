#include "device/digest.hpp"

#include "device/atomics.hpp"
#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork {
namespace {

constexpr i64 words_per_segment = 16384;

// Changing this hash means a new Digest::version.
struct HashWords {
  using Value = Sum;
  const u32* words;
  i64 count;
  u64 first_key;
  u64* total;
  i64 row_words;
  i64 skipped_words;  // between rows

  SW_HD Range items(i64 segment) const {
    return {segment * words_per_segment, lesser(count, (segment + 1) * words_per_segment)};
  }
  SW_HD Sum load(i64 index) const {
    const i64 place = skipped_words == 0 ? index : index + (index / row_words * skipped_words);
    return {mix_bits(mix_bits(first_key + place) + words[index])};
  }
  SW_HD void store(i64 /*segment*/, Sum sum) const { atomic_add(total, sum.total); }
};

}  // namespace

u64 digest_term(Device& device, u64 array, i64 offset, const void* data, i64 bytes, RowBytes rows) {
  const auto total = Buffer<u64>::zeroed(device, 1);
  const HashWords rule{static_cast<const u32*>(data),
                       bytes / 4,
                       mix_bits(array + 1) + (offset / 4),
                       total.data(),
                       rows.own / 4,
                       (rows.whole - rows.own) / 4};
  reduce_segments(device, divide_up(rule.count, words_per_segment), rule);
  return total.read(0);
}

u64 digest_term(Device& device, u64 array, const Slice& slice) {
  const auto holder = slice.location == device.location() ? device.shared_from_this()
                                                          : Device::open(slice.location, {device.threads()});
  return digest_term(*holder, array, slice.offset * slice.columns * size_of(slice.dtype), slice.data,
                     slice.bytes());
}

}  // namespace shardwork
