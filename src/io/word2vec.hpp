// word2vec's binary rows: a word, a blank, and float32 values. Words differ in length, so rows are found in
// turn.
#pragma once

#include <cstdint>
#include <filesystem>

#include "shardwork/array.hpp"

namespace shardwork {

struct Word2vecHeader {
  std::int64_t bytes = 0;
  std::int64_t rows = 0;
  std::int64_t length = 0;
};

/// The rows [first, end). Whoever reads the last also checks that nothing follows it.
Slice read_word2vec_rows(const std::filesystem::path& path, const Word2vecHeader& header, std::int64_t first,
                         std::int64_t end);

}  // namespace shardwork
