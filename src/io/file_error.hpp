// The system's reason for a failed file operation, as an error.
#pragma once

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "shardwork/errors.hpp"

namespace shardwork {

inline FileError file_error(const std::filesystem::path& path, const char* doing, int code = errno) {
  return FileError{path.string() + ": cannot " + doing + ": " + std::generic_category().message(code)};
}

}  // namespace shardwork
