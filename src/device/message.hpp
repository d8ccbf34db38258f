// Text for error messages.
#pragma once

#include <array>
#include <cmath>
#include <sstream>
#include <string>

#include "device/portable.hpp"

namespace shardwork {

template <class... Parts>
std::string message(const Parts&... parts) {
  std::ostringstream text;
  text.precision(15);
  (text << ... << parts);
  return text.str();
}

/// Such as "1.5 GiB". Rounded up, so that the figure can be given back as a budget.
inline std::string byte_count(i64 bytes) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return message(std::ceil(amount * 100) / 100, ' ', units.at(unit));
}

}  // namespace shardwork
