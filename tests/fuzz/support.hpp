// What the fuzz targets share.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <iostream>
#include <string>
#include <string_view>

#include "shardwork/errors.hpp"
#include "shardwork/execution.hpp"

namespace shardwork::fuzz {

/// Whatever path a parser opens, it gets these bytes.
void set_file(std::string bytes);

/// The bytes that `save` writes.
std::string saved_by(const std::function<void(const std::filesystem::path&)>& save);

/// With a budget, buffers come from the heap and not from the cache, where an overrun would go unseen.
inline Execution execution_for(std::uint8_t choice) {
  Execution execution;
  execution.shards = choice < 224 ? 1 : 2;
  execution.memory = 64 << 20;
  return execution;
}

inline void check(bool holds, std::string_view otherwise) {
  if (holds) return;
  std::cerr << otherwise << '\n';
  std::abort();
}

/// A refusal is an InputError of one line. Any other exception ends the fuzzer.
template <class Read>
bool accepts(const Read& read) {
  try {
    read();
    return true;
  } catch (const InputError& error) {
    check(std::string_view(error.what()).find_first_of("\r\n") == std::string_view::npos, error.what());
    return false;
  }
}

}  // namespace shardwork::fuzz
