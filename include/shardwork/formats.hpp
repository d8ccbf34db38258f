// The parts of other programs' formats that are too slow to read in Python.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

#include "shardwork/array.hpp"

namespace shardwork {

/// Lines of numbers between blanks, for formats whose grammar is fixed: nothing is quoted, and nothing
/// guessed. Rows may differ in length. A row belongs to the byte range in which it starts.
struct LineGrammar {
  std::int64_t begin = 0;         ///< the first byte below the header
  std::string comment;            ///< if any, it starts a comment, which runs to the end of the line
  std::string tag;                ///< if any, only the lines whose first word it is are rows
  bool starts_with_word = false;  ///< of any spelling; it is passed over, with the other words that follow it
  bool blank_is_row = false;
};

struct NumberLines {
  Slice numbers;  ///< float64, row after row
  Slice lengths;  ///< int64, for each row
};

NumberLines read_number_lines(const std::filesystem::path& path, const LineGrammar& grammar,
                              std::int64_t begin, std::int64_t end);

/// The rows that start before byte `end`.
std::int64_t count_number_lines(const std::filesystem::path& path, const LineGrammar& grammar,
                                std::int64_t end);

/// The line, from 1, of a row that is counted from 0 at byte `begin`. It reads the file down to there.
std::int64_t line_of_number_row(const std::filesystem::path& path, const LineGrammar& grammar,
                                std::int64_t begin, std::int64_t row);

struct Word2vecHeader {
  std::int64_t bytes = 0;
  std::int64_t rows = 0;
  std::int64_t length = 0;
};

/// The rows [first, end) of word2vec's binary format. Whoever reads the last also checks that nothing follows
/// it.
Slice read_word2vec_rows(const std::filesystem::path& path, const Word2vecHeader& header, std::int64_t first,
                         std::int64_t end);

/// For compressed PCD files. False unless `packed` is well formed and fills `plain` exactly.
bool unpack_lzf(std::span<const std::uint8_t> packed, std::span<std::uint8_t> plain);

}  // namespace shardwork
