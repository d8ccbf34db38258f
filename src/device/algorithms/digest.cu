#include "device/algorithms/digest.hpp"

#include "device/algorithms/add_up.hpp"

namespace shardwork {
namespace {

// Changing this hash means a new Digest::version.
struct HashWord {
  const u32* words;
  u64 first_key;
  i64 row_words;
  i64 skipped_words;  // between rows

  SW_HD u64 operator()(i64 index) const {
    const i64 place = skipped_words == 0 ? index : index + (index / row_words * skipped_words);
    return mix_bits(mix_bits(first_key + place) + words[index]);
  }
};

}  // namespace

u64 digest_term(Device& device, u64 array, i64 offset, const void* data, i64 bytes, RowBytes rows) {
  return add_up(device, bytes / 4,
                HashWord{static_cast<const u32*>(data), mix_bits(array + 1) + (offset / 4), rows.own / 4,
                         (rows.whole - rows.own) / 4});
}

u64 digest_term(Device& device, u64 array, const Slice& slice) {
  const auto holder = slice.location == device.location() ? device.shared_from_this()
                                                          : Device::open(slice.location, {device.threads()});
  return digest_term(*holder, array, slice.offset * slice.columns * size_of(slice.dtype), slice.data,
                     slice.bytes());
}

}  // namespace shardwork
