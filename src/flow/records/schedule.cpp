// The times of readings and frames.
#include <charconv>
#include <cmath>

#include "device/message.hpp"
#include "shardwork/flow.hpp"

namespace shardwork {
namespace {

/// digits x 10^exponent.
struct Decimal {
  u128 digits = 0;
  int exponent = 0;
};

/// The shortest that reads back as the value.
Decimal decimal_of(double value) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), value, std::chars_format::scientific).ptr;
  Decimal decimal{0, 1};
  const char* letter = text.data();
  for (; *letter != 'e'; ++letter) {
    if (*letter == '.') continue;
    decimal.digits = (decimal.digits * 10) + (*letter - '0');
    --decimal.exponent;
  }
  decimal.exponent += std::stoi(std::string(letter + 1, end));
  return decimal;
}

double nearest_double(Decimal decimal) {
  std::string digits;
  for (; decimal.digits > 0; decimal.digits /= 10)
    digits.push_back(static_cast<char>('0' + (decimal.digits % 10)));
  const std::string text = message(std::string(digits.rbegin(), digits.rend()), 'e', decimal.exponent);
  double value = INFINITY;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value;
}

}  // namespace

double next_multiple(double interval, double time) {
  if (!(interval > 0 && std::isfinite(interval) && time >= 0 && time / interval < 0x1p50))
    throw InputError(message("cannot count in steps of ", interval, " up to ", time));
  const Decimal step = decimal_of(interval);
  for (u64 count = greater<u64>(1, static_cast<u64>(time / interval));; ++count) {
    if (const double multiple = nearest_double({step.digits * count, step.exponent}); multiple > time)
      return multiple;
  }
}

}  // namespace shardwork
