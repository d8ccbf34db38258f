// Refuses the numbers and shapes that make no sense.
#pragma once

#include "flow/settings.hpp"

namespace shardwork::flow {

/// Also if the value is not finite.
void require(bool holds, const std::string& name, const char* rule, double value);
void check_series(const TimeSeries& series, const std::string& name, bool may_be_negative);
void check_shape(const Shape& shape, const std::string& name);
void check_flood(const Settings& settings);

}  // namespace shardwork::flow
