// Whether a build has code for a GPU.
#pragma once

#include <string_view>

namespace shardwork {

/// `architectures` is CMake's list with commas, such as "75-virtual,80-real,90", and `capability` is 90 for
/// 9.0. PTX needs a driver that is as new as the toolkit.
bool has_code_for(int capability, std::string_view architectures, bool driver_compiles_ptx);

}  // namespace shardwork
