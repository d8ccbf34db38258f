// Finds how a table is laid out from its first lines. The separator is the one that yields the most numbers;
// the rows start at the first line that has numbers where the later lines do.
#include <algorithm>
#include <map>
#include <utility>

#include "device/message.hpp"
#include "io/mapped_file.hpp"
#include "io/text_fields.hpp"
#include "io/text_lookalikes.hpp"
#include "shardwork/text.hpp"

namespace shardwork {
namespace {

constexpr std::size_t sampled_rows = 1000;
constexpr std::size_t sampled_bytes = std::size_t{4} << 20;  // once there are a few rows
constexpr std::size_t few_rows = 8;

using Texts = std::vector<std::string_view>;

Texts split(std::string_view line, char separator) {
  Texts cells;
  for (text::Fields fields(line, separator); !fields.done();) cells.push_back(fields.next());
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

// Generous, so that a row with numbers that we refuse (1,234.5) is reported, and not taken for a title.
bool looks_numeric(std::string_view cell) {
  const auto is_digit = [](char letter) { return letter >= '0' && letter <= '9'; };
  const auto is_numeral = [&](char letter) { return is_digit(letter) || letter == '.' || letter == ','; };
  if (text::parse_number(cell, false) || text::parse_number(cell, true)) return !cell.ends_with(',');
  if (cell.starts_with('-')) cell.remove_prefix(1);
  return !cell.empty() && is_digit(cell.front()) && is_digit(cell.back()) &&
         std::ranges::all_of(cell, is_numeral);
}

constexpr std::array separators = {'\t', ';', '|', ',', ' '};

// The first separator that splits most rows into equally many fields.
char most_regular_separator(const Texts& lines) {
  char best = ' ';
  i64 most_rows = 0;
  for (const char separator : separators) {
    std::map<std::size_t, i64> rows_by_width;
    for (const std::string_view line : lines) {
      const std::size_t width = text::is_row(line, separator) ? split(line, separator).size() : 0;
      if (width > 1 && ++rows_by_width[width] > most_rows)
        std::tie(best, most_rows) = std::pair(separator, rows_by_width[width]);
    }
  }
  return best;
}

bool is_list_of_numbers(std::string_view cell) {
  return text::is_list(cell) && cell.find(']') == cell.size() - 1 &&
         cell.find_first_of(", ") != std::string_view::npos &&
         text::trimmed(cell.substr(1)).find_first_of("+-.0123456789") == 0;
}

// The commas and blanks within a list separate no columns.
std::optional<char> separator_around_lists(const Texts& lines) {
  for (const char separator : separators) {
    const auto is_row = [=](std::string_view line) { return text::is_row(line, separator); };
    const auto has_list = [=](std::string_view line) {
      return line.find('[') != std::string_view::npos && is_row(line) &&
             std::ranges::any_of(split(line, separator), is_list_of_numbers);
    };
    if (3 * std::ranges::count_if(lines, has_list) > std::ranges::count_if(lines, is_row)) return separator;
  }
  return std::nullopt;
}

char choose_separator(const Texts& lines, bool may_hold_words) {
  if (const std::optional<char> separator = separator_around_lists(lines)) return *separator;
  char best = ' ';
  i64 most_numbers = 0;
  for (const char separator : separators) {
    i64 numbers = 0;
    for (const std::string_view line : lines) {
      if (!text::is_row(line, separator)) continue;
      const Texts cells = split(line, separator);
      if (cells.size() > 1) numbers += std::ranges::count_if(cells, looks_numeric);
    }
    if (numbers > most_numbers) std::tie(best, most_numbers) = std::pair(separator, numbers);
  }
  const i64 rows =
      std::ranges::count_if(lines, [&](std::string_view line) { return text::is_row(line, best); });
  // Words may hold numbers and blanks ("Apollo 11"), so counting numbers decides only where there are no
  // words.
  const auto is_all_numbers = [&](std::string_view line) {
    const Texts cells = text::is_row(line, best) ? split(line, best) : Texts();
    return cells.size() > 1 && std::ranges::all_of(cells, looks_numeric);
  };
  if (may_hold_words && (most_numbers == 0 || 2 * std::ranges::count_if(lines, is_all_numbers) < rows))
    return most_regular_separator(lines);
  if (most_numbers > 0 || lines.empty()) return best;
  const std::size_t found = lines.back().find_first_of("\t;|,");  // a header with no rows below it
  return found == std::string_view::npos || looks_numeric(text::trimmed(lines.back())) ? ' '
                                                                                       : lines.back()[found];
}

// Most rows have the width that holds most numbers; a column is numeric if half of those rows say so.
std::vector<bool> find_numeric_columns(const std::vector<Texts>& rows) {
  std::map<std::size_t, i64> numbers_by_width;
  for (const Texts& row : rows) numbers_by_width[row.size()] += std::ranges::count_if(row, looks_numeric);
  std::size_t width = 0;
  i64 most = 0;
  for (const auto& [each, numbers] : numbers_by_width) {
    if (numbers > most) std::tie(width, most) = std::pair(each, numbers);
  }
  std::vector<i64> votes(width);
  i64 voters = 0;
  for (const Texts& row : rows) {
    if (row.size() != width || std::ranges::none_of(row, looks_numeric)) continue;
    ++voters;
    for (std::size_t column = 0; column < width; ++column)
      votes[column] += looks_numeric(row[column]) ? 1 : 0;
  }
  std::vector<bool> numeric(width);
  for (std::size_t column = 0; column < width; ++column) numeric[column] = 2 * votes[column] >= voters;
  return numeric;
}

// True of 1.5m and -1.#IND too, and with a typographic minus.
bool starts_like_a_number(std::string_view cell) {
  for (const std::string_view sign : {"-", "+", "\xE2\x88\x92"}) {
    if (cell.starts_with(sign)) cell.remove_prefix(sign.size());
  }
  return !cell.empty() && cell.front() >= '0' && cell.front() <= '9';
}

bool is_value(std::string_view cell) {
  return looks_numeric(cell) || starts_like_a_number(cell) || text::marks_a_gap(cell);
}

// A damaged first row must count as a row, or it would be dropped as a title.
bool is_data(const Texts& row, const std::vector<bool>& numeric) {
  i64 values = 0;
  i64 words = 0;
  for (std::size_t column = 0; column < std::min(row.size(), numeric.size()); ++column) {
    if (!numeric[column] || row[column].empty()) continue;
    ++(is_value(row[column]) ? values : words);
  }
  if (values >= 2) return true;
  return values == 1 && row.size() == numeric.size() && (words == 0 || looks_numeric(row.front()));
}

// Whatever stands above the header is a title, however many numbers it holds. Null without a header.
const char* find_header(const std::vector<Texts>& rows, const std::vector<bool>& numeric) {
  for (const Texts& row : rows) {
    if (row.size() > 1 && std::ranges::all_of(row, looks_numeric)) break;
    if (row.size() < numeric.size() || row.empty()) continue;
    bool has_all_numbers = true;
    bool has_all_names = true;
    for (std::size_t column = 0; column < numeric.size(); ++column) {
      if (!numeric[column]) continue;
      has_all_numbers = has_all_numbers && looks_numeric(row[column]);
      has_all_names = has_all_names && !is_value(row[column]);
    }
    if (has_all_numbers) break;
    if (has_all_names) return row.front().data();
  }
  return nullptr;
}

// The first number with a comma, unless some other shows that the comma is the decimal mark.
std::optional<std::string_view> find_decimal_comma(const std::vector<Texts>& rows, bool& certain) {
  std::optional<std::string_view> first;
  for (const Texts& row : rows) {
    for (const std::string_view cell : row) {
      if (cell.find(',') == std::string_view::npos || !text::parse_number(cell, true)) continue;
      if (!first) first = cell;
      certain = certain || !text::could_group_thousands(cell, ',');
    }
  }
  return first;
}

// No program writes 1.250 and 950 in one column, unless the point groups thousands. A number such as 0.5
// anywhere shows that it does not.
std::optional<std::string_view> find_thousands_point(const std::vector<Texts>& rows) {
  std::map<std::size_t, std::string_view> padded;
  std::vector<bool> has_integers;
  for (const Texts& row : rows) {
    has_integers.resize(std::max(has_integers.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string_view cell = row[column];
      if (!text::parse_number(cell, false)) continue;
      const bool is_grouped = text::could_group_thousands(cell, '.');
      if (!is_grouped && (cell.size() > 4 || !text::parse_integer(cell))) return std::nullopt;
      if (!is_grouped && cell.size() > 1) has_integers[column] = true;
      if (is_grouped && cell.ends_with('0')) padded.emplace(column, cell);
    }
  }
  for (const auto& [column, cell] : padded) {
    if (has_integers[column]) return cell;
  }
  return std::nullopt;
}

// The top of a file, split by its separator.
struct Top {
  Top(const std::filesystem::path& path, bool may_hold_words, char separator = 0)
      : name(path.string()), mapped(path), file(mapped.bytes()) {
    layout.begin = layout.end = std::ssize(file);
    const std::string_view start = file.substr(0, text::longest_line);
    if (start.find('\n') == std::string_view::npos && start.find('\r') != std::string_view::npos)
      layout.line_end = '\r';
    sample_lines();
    layout.separator = separator != 0 ? separator : choose_separator(lines, may_hold_words);
    for (const std::string_view line : lines) {
      if (!is_row(line)) continue;
      text::Fields fields(line, layout.separator);
      while (!fields.done()) fields.next();
      if (fields.has_open_quote()) refuse(line, text::open_quote_cause);
      rows.push_back(split(line, layout.separator));
    }
  }

  [[noreturn]] void refuse(std::string_view place, const std::string& cause) const {
    throw InputError(message(name, ": line ", text::line_number(file, place, layout.line_end), ": ", cause));
  }

  void sample_lines() {
    std::size_t at = file.starts_with(text::byte_order_mark) ? text::byte_order_mark.size() : 0;
    std::size_t bytes = 0;
    for (std::size_t found = 0;
         at < file.size() && found < (bytes > sampled_bytes ? few_rows : sampled_rows);) {
      const std::string_view line =
          text::take_line(file.substr(0, at + text::longest_line + 1), at, layout.line_end);
      if (line.size() > text::longest_line || line.find('\0') != std::string_view::npos)
        refuse(line, "this is not a UTF-8 text table (UTF-16, binary, or a line over 1 MiB)");
      if (text::trimmed(line).find_first_of("\r\n") != std::string_view::npos)
        refuse(line, "lines end in both CR and LF");
      if (line.find_first_not_of(" \t\r,;|\"") == std::string_view::npos) continue;
      const bool is_comment = text::is_comment(text::trimmed(line));
      // Of a very long run of comments only the last can be a header.
      const bool is_full = bytes > sampled_bytes || lines.size() > 2 * sampled_rows;
      if (is_comment && is_full && text::is_comment(text::trimmed(lines.back()))) lines.pop_back();
      lines.push_back(line);
      bytes += line.size();
      found += is_comment ? 0 : 1;
    }
  }

  bool is_row(std::string_view line) const { return text::is_row(line, layout.separator); }

  // A header may stand in a comment.
  Texts fields_of(std::string_view line) const {
    if (text::is_comment(text::trimmed(line)))
      line.remove_prefix(std::min(line.find_first_not_of("#%/ \t"), line.size()));
    return split(line, layout.separator);
  }

  void settle_decimal_mark(bool decimal_comma) {
    std::erase_if(rows, [&](const Texts& row) {
      return row.empty() || row.front().data() < file.data() + layout.begin;
    });
    layout.decimal_comma = decimal_comma;
    const auto with_comma = find_decimal_comma(rows, layout.decimal_comma);
    if (layout.decimal_comma) return;
    if (with_comma) {
      refuse(*with_comma,
             text::quoted_for_message(*with_comma) +
                 " may hold a decimal comma or group thousands: say --decimal-comma, or save plain numbers");
    }
    const bool is_from_spreadsheet = layout.separator == ';' || layout.separator == '\t';
    if (const auto grouped = is_from_spreadsheet ? find_thousands_point(rows) : std::nullopt)
      refuse(*grouped, text::quoted_for_message(*grouped) + " seems to group thousands: save plain numbers");
  }

  std::string name;
  MappedFile mapped;
  std::string_view file;
  TextLayout layout;
  Texts lines;
  std::vector<Texts> rows;
};

}  // namespace

TextLayout inspect_text(const std::filesystem::path& path, bool decimal_comma) {
  Top top(path, false);
  TextLayout& layout = top.layout;
  layout.numeric = find_numeric_columns(top.rows);
  if (layout.numeric.empty() && top.rows.size() > 1)
    throw InputError(top.name + ": found no rows of numbers");
  const char* header = find_header(top.rows, layout.numeric);
  for (const std::string_view line : top.lines) {
    const Texts cells = top.fields_of(line);
    const bool is_title = header != nullptr && line.data() < header;
    const bool is_below_header = !layout.headers.empty() &&
                                 layout.headers.back().size() == layout.numeric.size() &&
                                 layout.separator != ' ';
    const bool is_first_row =
        top.is_row(line) && !cells.empty() &&
        (is_data(cells, layout.numeric) || (is_below_header && starts_like_a_number(cells.front())));
    if (!is_title && (is_first_row || text::is_row_in_disguise(line, layout))) {
      layout.begin = line.data() - top.file.data();
      break;
    }
    if (!top.rows.empty() && !cells.empty()) layout.headers.emplace_back(cells.begin(), cells.end());
  }
  if (layout.begin == layout.end && !layout.numeric.empty())
    throw InputError(top.name + ": found no rows of numbers");
  top.settle_decimal_mark(decimal_comma);
  return layout;
}

TextSample sample_text(const std::filesystem::path& path, bool decimal_comma, char separator) {
  Top top(path, true, separator);
  std::vector<TextLine> lines;
  const char* counted = top.file.data();
  i64 number = 1;
  for (const std::string_view line : top.lines) {
    const Texts cells = top.fields_of(line);
    if (cells.empty()) continue;
    number += std::count(std::exchange(counted, line.data()), line.data(), top.layout.line_end);
    lines.push_back({line.data() - top.file.data(), !top.is_row(line), {cells.begin(), cells.end()}, number});
    if (top.is_row(line)) top.layout.begin = std::min(top.layout.begin, lines.back().offset);
  }
  top.settle_decimal_mark(decimal_comma);
  return {top.layout, lines};
}

}  // namespace shardwork
