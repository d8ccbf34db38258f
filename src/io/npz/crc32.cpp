#include "io/npz/crc32.hpp"

#include <array>
#include <vector>

#include "device/cpu/threads.hpp"

namespace shardwork {
namespace {

// A word is a polynomial over GF(2), whose highest bit is the coefficient of x^0.
constexpr u32 polynomial = 0xedb88320;
constexpr u32 one = 0x80000000;
constexpr int bytes_per_step = 16;
constexpr i64 bytes_per_task = i64{512} << 10;

constexpr u32 times_x(u32 word) { return (word >> 1) ^ ((word & 1) * polynomial); }

u32 product(u32 left, u32 right) {
  u32 sum = 0;
  for (u32 bit = one; bit != 0; bit >>= 1, right = times_x(right)) {
    if ((left & bit) != 0) sum ^= right;
  }
  return sum;
}

// Table n holds the remainder of each byte that n more follow ("slicing by 16").
constexpr auto remainders = [] {
  std::array<std::array<u32, 256>, bytes_per_step> tables{};
  for (u32 byte = 0; byte < 256; ++byte) {
    u32 word = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) word = times_x(word);
      table[byte] = word;
    }
  }
  return tables;
}();

u32 checksum_of(const u8* next, const u8* end) {
  u32 word = ~u32{0};
  for (; end - next >= bytes_per_step; next += bytes_per_step) {
    const u32 before = word;
    word = 0;
#pragma GCC unroll 16
    for (int place = bytes_per_step - 1; place >= 0; --place) {
      const u8 carried = place < 4 ? static_cast<u8>(before >> (8 * place)) : 0;
      word ^= remainders[bytes_per_step - 1 - place][next[place] ^ carried];
    }
  }
  for (; next != end; ++next) word = (word >> 8) ^ remainders[0][*next ^ static_cast<u8>(word)];
  return ~word;
}

}  // namespace

Crc32 Crc32::of(const void* data, i64 bytes, int threads) {
  std::vector<Crc32> parts(divide_up(bytes, bytes_per_task));
  parallel_tasks(threads, std::ssize(parts), [&](i64 task) {
    const u8* first = static_cast<const u8*>(data) + (task * bytes_per_task);
    const i64 size = lesser(bytes_per_task, bytes - (task * bytes_per_task));
    parts[task] = {checksum_of(first, first + size), size};
  });
  Crc32 whole;
  for (const Crc32 part : parts) whole.append(part);
  return whole;
}

void Crc32::append(Crc32 next) {
  u32 power = one >> 8;  // x^8 shifts by a byte
  for (i64 shift = next.bytes; shift > 0; shift /= 2, power = product(power, power)) {
    if (shift % 2 == 1) value = product(value, power);
  }
  value ^= next.value;
  bytes += next.bytes;
}

}  // namespace shardwork
