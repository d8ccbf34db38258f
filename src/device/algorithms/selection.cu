#include "device/algorithms/selection.hpp"

namespace shardwork {
namespace {

SW_HD u64 bits_of(const u32* bitmap, i64 word) {
  return bitmap[2 * word] | u64{bitmap[(2 * word) + 1]} << 32;
}

struct CountBits {
  const u32* bitmap;
  i64 words;
  i64* counts;

  SW_HD void operator()(i64 word) const {
    counts[word] = word < words ? count_bits(bits_of(bitmap, word)) : 0;
  }
};

struct JoinRanks {
  const u32* bitmap;
  const i64* ranks;
  WordPair* words;

  SW_HD void operator()(i64 word) const {
    words[word] = {bits_of(bitmap, word), static_cast<u64>(ranks[word])};
  }
};

// A thread takes eight items, which suits both dense and sparse choices.
struct ListChosen {
  SelectionView chosen;
  i64 count;
  i64* indices;

  SW_HD void operator()(i64 octet) const {
    const i64 first = 8 * octet;
    i64 next = chosen.rank(first);
    for (u64 rest = chosen.words[first >> 6].first >> (first & 63) & 0xff; rest != 0; rest &= rest - 1)
      indices[next++] = first + lowest_bit(rest);
    if (octet == count / 8) indices[next] = count;
  }
};

}  // namespace

Selection::Selection(const Buffer<u32>& bitmap, i64 count)
    : words_(bitmap.device(), bitmap.size() / 2), count_(count) {
  Device& device = bitmap.device();
  const Buffer<i64> ranks(device, words_.size() + 1);
  for_each(device, ranks.size(), CountBits{bitmap.data(), words_.size(), ranks.data()});
  exclusive_scan(device, ranks.data(), ranks.size());
  for_each(device, words_.size(), JoinRanks{bitmap.data(), ranks.data(), words_.data()});
  size_ = ranks.read(words_.size());
}

Buffer<i64> Selection::indices() const {
  Buffer<i64> indices(words_.device(), size_ + 1);
  for_each(words_.device(), (count_ / 8) + 1, ListChosen{view(), count_, indices.data()});
  return indices;
}

}  // namespace shardwork
