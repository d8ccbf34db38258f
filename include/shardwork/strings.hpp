// Strings as ids: a column of them, and a dictionary that turns them into integers.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "shardwork/array.hpp"
#include "shardwork/ranks.hpp"

namespace shardwork {

/// String i is bytes[offsets[i], offsets[i + 1]), as in Arrow.
struct Strings {
  std::string bytes;
  std::vector<std::int64_t> offsets = {0};

  std::int64_t size() const { return std::ssize(offsets) - 1; }
  std::string_view operator[](std::int64_t index) const {
    return std::string_view(bytes).substr(offsets[index], offsets[index + 1] - offsets[index]);
  }
  void push_back(std::string_view text) { offsets.push_back(std::ssize(bytes.append(text))); }
};

/// Numbers distinct strings from 0 in the order of their bytes. It lives on the host.
/// With ranks each holds one range of it, and every call is collective.
class Dictionary {
 public:
  struct Encoded {
    std::shared_ptr<const Dictionary> dictionary;
    std::vector<Slice> codes;  ///< int64, one for each column
  };

  static Encoded encode(std::span<const Strings* const> columns, std::shared_ptr<Ranks> ranks = nullptr);

  /// The code of each string, or -1.
  std::vector<std::int64_t> find(const Strings& strings) const;
  Strings decode(std::span<const std::int64_t> codes) const;
  /// This process's term of a digest in which the strings are array number `array`.
  std::uint64_t digest_term(std::uint64_t array) const;

 private:
  std::shared_ptr<Ranks> ranks_;
  std::vector<std::string> splitters_;
  std::vector<std::int64_t> starts_;  // the first code of each rank, and then the size
  Strings owned_;
};

}  // namespace shardwork
