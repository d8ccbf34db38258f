// The records of a zip file whose members are stored as they are. No zip library shares a member among
// processes.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "device/portable.hpp"

namespace shardwork {

struct ZipMember {
  std::string name;
  i64 header_at = 0;
  i64 data_at = 0;
  i64 bytes = 0;
  u32 checksum = 0;
};

// All sizes are written in 64 bits, and the date is fixed, so that equal results are equal files.

/// What comes before a member's data. Its length depends on the name alone.
std::string zip_header(const ZipMember& member);
/// What ends the file, from the byte `offset` on.
std::string zip_directory(const std::vector<ZipMember>& members, i64 offset);

/// Each lies within the file. Throws InputError with the cause alone.
std::vector<ZipMember> list_zip_members(std::string_view file);

}  // namespace shardwork
