// Delimited text, read by many threads in byte ranges, so that each rank can read its own part.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "shardwork/array.hpp"
#include "shardwork/strings.hpp"

namespace shardwork {

struct TextLayout {
  char separator = ' ';  ///< a space stands for any run of spaces and tabs
  char line_end = '\n';
  bool decimal_comma = false;
  bool ids_have_point = false;  ///< 12.0 is then the id 12
  std::int64_t begin = 0;       ///< the byte range of the rows, below any title and header
  std::int64_t end = 0;
  int most_fields = 0;  ///< a longer row is an error; 0 allows any
  int least_fields = 0;
  bool may_end_in_words = false;  ///< lets a row be longer, if no number is the first field too many
  /// For each column, whether it holds numbers in the first rows.
  std::vector<bool> numeric;
  /// The lines above the rows, comments too, top first: the header is among them.
  std::vector<std::vector<std::string>> headers;
  std::vector<std::string> names;  ///< a row that repeats these is an error
  bool ids_are_integers = false;   ///< a row that looks like a footer or a gap is then an error, not a name
  bool gaps_are_nan = false;       ///< an empty cell, or one such as NA, is then no error
};

/// Finds the separator, the header and the first row of a table of numbers.
/// A decimal comma is found too, except where it could group thousands: then `decimal_comma` must say so.
TextLayout inspect_text(const std::filesystem::path& path, bool decimal_comma = false);

struct TextLine {
  std::int64_t offset = 0;
  bool is_comment = false;
  std::vector<std::string> fields;
  std::int64_t number = 0;  ///< from 1
};

struct TextSample {
  TextLayout layout;  ///< it begins at the first row, whatever that holds
  std::vector<TextLine> lines;
};

/// For a table that may hold words, where only the caller can tell a header: the separator and the first
/// lines.
/// A `separator` of 0 is found.
TextSample sample_text(const std::filesystem::path& path, bool decimal_comma = false, char separator = 0);

/// The given columns (from 0) as float64, from the rows that start in bytes [begin, end).
/// Blank rows and comment lines (#, % or //) are passed over; any other row must hold those numbers.
Slice read_text_numbers(const std::filesystem::path& path, const TextLayout& layout,
                        const std::vector<int>& columns, std::int64_t begin, std::int64_t end);

struct TextIds {
  std::vector<Slice> ids;  ///< int64, one for each id column
  Slice numbers;           ///< float64, if there are number columns
};

/// As read_text_numbers, with ids too, which never pass through a double.
/// Nothing if some id is not an int64 in its plain form: "007" and "7" are different ids.
std::optional<TextIds> read_text_ids(const std::filesystem::path& path, const TextLayout& layout,
                                     const std::vector<int>& id_columns,
                                     const std::vector<int>& number_columns, std::int64_t begin,
                                     std::int64_t end);

struct TextWords {
  std::vector<Strings> ids;  ///< as they are written, without quotes
  Slice numbers;
};

/// As read_text_ids, for ids of any spelling.
TextWords read_text_words(const std::filesystem::path& path, const TextLayout& layout,
                          const std::vector<int>& id_columns, const std::vector<int>& number_columns,
                          std::int64_t begin, std::int64_t end);

/// A column whose cells each hold `length` numbers, as "[0.1, 0.2]" or "[0.1 0.2]": float64.
Slice read_text_lists(const std::filesystem::path& path, const TextLayout& layout, int column,
                      std::int64_t length, std::int64_t begin, std::int64_t end);

/// One column as it is written, without quotes.
Strings read_text_strings(const std::filesystem::path& path, const TextLayout& layout, int column,
                          std::int64_t begin, std::int64_t end);

/// The offset after `rows` rows from `layout.begin`. Throws if there are fewer.
std::int64_t skip_text_rows(const std::filesystem::path& path, const TextLayout& layout, std::int64_t rows);

/// The line, from 1, of a row that is counted from 0 at `layout.begin`. It reads the file down to there.
std::int64_t line_of_text_row(const std::filesystem::path& path, const TextLayout& layout, std::int64_t row);

}  // namespace shardwork
