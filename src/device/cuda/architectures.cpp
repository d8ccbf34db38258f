#include "device/cuda/architectures.hpp"

#include <charconv>
#include <sstream>
#include <string>

namespace shardwork {

bool has_code_for(int capability, std::string_view architectures, bool driver_compiles_ptx) {
  std::istringstream list{std::string(architectures)};
  for (std::string name; std::getline(list, name, ',');) {
    int built_for = 0;
    std::from_chars(name.data(), name.data() + name.size(), built_for);
    if (built_for == 0) return true;  // such as "native" or "all"
    if (built_for > capability) continue;
    if (!name.ends_with("-virtual") && built_for / 10 == capability / 10) return true;
    if (!name.ends_with("-real") && driver_compiles_ptx) return true;
  }
  return architectures.empty();
}

}  // namespace shardwork
