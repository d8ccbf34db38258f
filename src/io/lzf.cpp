// Unpacks LZF, in which PCD files are compressed: runs of literal bytes, and copies of earlier output.
#include "shardwork/formats.hpp"

namespace shardwork {

bool unpack_lzf(std::span<const std::uint8_t> packed, std::span<std::uint8_t> plain) {
  constexpr std::size_t longest_short_copy = 7;
  std::size_t read = 0;
  std::size_t written = 0;
  while (read < packed.size()) {
    const std::size_t high_bits = packed[read] >> 5;
    const std::size_t low_bits = packed[read++] & 31;
    if (high_bits == 0) {
      const std::size_t literals = low_bits + 1;
      if (literals > packed.size() - read || literals > plain.size() - written) return false;
      for (const std::size_t end = read + literals; read < end;) plain[written++] = packed[read++];
      continue;
    }
    const bool is_long = high_bits == longest_short_copy;
    if (packed.size() - read < (is_long ? 2U : 1U)) return false;
    const std::size_t length = high_bits + 2 + (is_long ? packed[read++] : 0);
    const std::size_t distance = (low_bits << 8) + packed[read++] + 1;
    if (distance > written || length > plain.size() - written) return false;
    for (const std::size_t end = written + length; written < end; ++written)
      plain[written] = plain[written - distance];
  }
  return written == plain.size();
}

}  // namespace shardwork
