// The times of readings and frames.
#include <charconv>
#include <cmath>
#include <set>

#include "device/message.hpp"
#include "shardwork/flow.hpp"

namespace shardwork {
namespace {

constexpr double most_outputs = 1e7;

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

/// In decimal, so that the 500th multiple is the value itself.
double five_hundredth_of(double value) {
  const Decimal decimal = decimal_of(value);
  return nearest_double({decimal.digits * 2, decimal.exponent - 3});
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

Schedule checked_schedule(Schedule schedule, double now, bool has_step_limit, bool has_flows) {
  const double until = schedule.until;
  const bool has_end = until != INFINITY;
  if (!has_end && !has_step_limit)
    throw InputError("the case has no end: give it `until`, or say --until or --steps");
  if (!(until >= now))
    throw InputError(message("cannot run until ", until, ": the time is ", now, " already"));
  if ((has_flows || !schedule.gauges.empty()) && !schedule.gauge_every && has_end && until > 0)
    schedule.gauge_every = five_hundredth_of(until);

  const double least = has_end ? until / most_outputs : 0;
  for (const std::optional<double>& interval : {schedule.every, schedule.gauge_every}) {
    if (interval && !(*interval > least && std::isfinite(*interval)))
      throw InputError(message("the time between outputs must be above ", least, ", not ", *interval));
  }
  for (const double time : schedule.times) {
    if (!(time >= 0 && std::isfinite(time)))
      throw InputError(message("there can be no frame at time ", time));
  }
  std::set<std::string> names;
  for (const Gauge& gauge : schedule.gauges) {
    if (!names.insert(gauge.name).second) throw InputError("two gauges have one name");
  }
  return schedule;
}

}  // namespace shardwork
