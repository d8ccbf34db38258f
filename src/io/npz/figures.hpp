// Names with plain values, or with lists of those: the JSON of a result file, and the header of a .npy file,
// which is the same in Python's spelling.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "device/portable.hpp"

namespace shardwork {

class Figures {
 public:
  /// Throws InputError with the cause alone. Escapes in strings are left as they are.
  static Figures parse(std::string_view text);
  std::string json() const;

  Figures& add_integer(std::string name, i64 value);
  Figures& add_number(std::string name, double value);
  Figures& add_flag(std::string name, bool value);
  /// The text must need no escapes.
  Figures& add_text(std::string name, std::string_view text);
  Figures& add_integers(std::string name, std::span<const i64> values);
  Figures& add_null(std::string name);

  bool has(std::string_view name) const;
  /// As it is written, cut short and on one line, for a message.
  std::string shown(std::string_view name) const;

  // These give nothing for a figure that is missing, or of another kind.
  std::optional<i64> integer(std::string_view name) const;
  std::optional<double> number(std::string_view name) const;
  std::optional<bool> flag(std::string_view name) const;
  std::optional<std::string> text(std::string_view name) const;
  std::optional<std::vector<i64>> integers(std::string_view name) const;

 private:
  Figures& add(std::string name, std::string spelling);
  std::string_view spelling_of(std::string_view name) const;

  std::vector<std::pair<std::string, std::string>> spellings_;
};

/// Text from a file, as it may stand in a message of one line.
std::string printable(std::string_view text);

}  // namespace shardwork
