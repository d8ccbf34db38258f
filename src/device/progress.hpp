// Tells the callers on this thread how far their job is, which lets them stop it.
#pragma once

#include <string_view>

namespace shardwork {

/// Calls every ProgressScope that encloses this call, innermost first.
void report_progress(std::string_view stage, double fraction);

}  // namespace shardwork
