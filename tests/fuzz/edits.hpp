// A binary file is fuzzed by edits to a valid one, since random bytes would not get past its first checks.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace shardwork::fuzz {

class Original {
 public:
  /// A grid is mostly zeros, so the edits keep near the bytes that are not.
  explicit Original(std::string bytes) : bytes_(std::move(bytes)) {
    constexpr std::size_t reach = 40;
    for (std::size_t at = 0; at < bytes_.size(); ++at) {
      const std::size_t from = at - std::min(at, reach);
      if (std::string_view(bytes_).substr(from, 2 * reach).find_first_not_of('\0') != std::string_view::npos)
        places_.push_back(at);
    }
  }

  /// Each edit is two bytes of place, one of kind and width, and a value of that width.
  std::string edited(std::span<const std::uint8_t> edits) const {
    std::string bytes = bytes_;
    while (edits.size() > 3) {
      const std::size_t at = places_[(edits[0] + (256U * edits[1])) % places_.size()];
      const int kind = edits[2] / 4 % 16;
      const std::size_t width = std::min(std::size_t{1} << (edits[2] % 4), edits.size() - 3);
      const auto value = edits.subspan(3, width);
      edits = edits.subspan(3 + width);
      if (at + width > bytes.size()) continue;
      if (kind == 15) {
        bytes.resize(at);
      } else if (kind == 14) {
        bytes.insert(at, width, '\0');
      } else if (kind >= 10) {
        bytes[at] = static_cast<char>(bytes[at] ^ (1 << (value[0] % 8)));
      } else {
        std::memcpy(&bytes[at], value.data(), width);
      }
    }
    return bytes;
  }

 private:
  std::string bytes_;
  std::vector<std::size_t> places_;
};

}  // namespace shardwork::fuzz
