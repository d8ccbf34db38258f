// The grammar of delimited text: lines, comments, fields and numbers.
#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shardwork::text {

inline constexpr std::size_t longest_line = std::size_t{1} << 20;
inline constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
inline constexpr const char* open_quote_cause = "a quote is not closed on its line: fields cannot span lines";

inline bool is_blank(char letter) { return letter == ' ' || letter == '\t' || letter == '\r'; }

inline std::string_view trimmed(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

/// The line that starts at `at`, which moves on to the next.
inline std::string_view take_line(std::string_view file, std::size_t& at, char line_end) {
  const std::size_t end = std::min(file.find(line_end, at), file.size());
  const std::string_view line = file.substr(at, end - at);
  at = std::min(end + 1, file.size());
  return line;
}

/// "#N/A" and its kin are a spreadsheet's failed cells: as comments they would drop a row unseen.
inline bool is_comment(std::string_view line) {
  if (line.starts_with('#')) {
    const std::string_view cell = line.substr(0, line.find_first_of(",;\t|"));
    const bool is_one_word = cell.find(' ') == std::string_view::npos && cell.size() > 1;
    const bool is_too_narrow =
        cell.size() > 2 && cell.size() < line.size() && cell.find_first_not_of('#') == std::string_view::npos;
    return !(cell.starts_with("#N/") || cell == "#NV" || is_too_narrow ||
             (is_one_word && (cell.ends_with('!') || cell.ends_with('?'))));
  }
  return line.starts_with('%') || line.starts_with("//");
}

/// False for comments and for rows whose cells are all empty.
inline bool is_row(std::string_view line, char separator) {
  if (!line.empty() && line.front() >= '0' && line.front() <= '9' && line.front() != separator) return true;
  const auto is_content = [=](char letter) {
    return !is_blank(letter) && letter != separator && letter != '"';
  };
  return std::ranges::any_of(line, is_content) && !is_comment(trimmed(line));
}

/// Walks along a line's fields, without their quotes and surrounding blanks.
class Fields {
 public:
  Fields(std::string_view line, char separator)
      : rest_(separator == ' ' ? trimmed(line) : line), separator_(separator), done_(rest_.empty()) {}

  bool done() const { return done_; }
  bool has_open_quote() const { return open_quote_; }

  std::string_view next() {
    std::size_t begin = 0;
    while (begin < rest_.size() && is_blank(rest_[begin]) &&
           (separator_ == ' ' || rest_[begin] != separator_))
      ++begin;
    const bool quoted = begin < rest_.size() && rest_[begin] == '"';
    std::size_t end = quoted ? closing_quote(begin) : begin;
    while (end < rest_.size() && !separates(rest_[end])) ++end;
    const std::string_view field = trimmed(rest_.substr(begin, end - begin));
    done_ = end == rest_.size();
    rest_.remove_prefix(done_ ? end : end + 1);
    return quoted && field.size() >= 2 && field.back() == '"' ? trimmed(field.substr(1, field.size() - 2))
                                                              : field;
  }

 private:
  bool separates(char letter) const { return letter == separator_ || (separator_ == ' ' && letter == '\t'); }

  std::size_t closing_quote(std::size_t opening) {
    for (std::size_t at = opening + 1; at < rest_.size(); ++at) {
      if (rest_[at] != '"') continue;
      if (at + 1 == rest_.size() || rest_[at + 1] != '"') return at;
      ++at;
    }
    open_quote_ = true;
    return rest_.size();
  }

  std::string_view rest_;
  char separator_;
  bool done_;
  bool open_quote_ = false;
};

/// For a field that Fields took from this line.
inline bool was_quoted(std::string_view line, std::string_view field) {
  return trimmed({line.data(), field.data()}).ends_with('"');
}

inline bool is_list(std::string_view cell) { return cell.starts_with('[') && cell.ends_with(']'); }

/// Such as 1.5D+02, whose letter stands at `at`.
[[gnu::noinline]] inline std::optional<double> parse_fortran_number(std::string_view field, std::size_t at) {
  if ((field[at] != 'D' && field[at] != 'd') || field.find('.') > at) return std::nullopt;
  std::string copy(field);
  copy[at] = 'e';
  double value = 0;
  const auto [end, error] = std::from_chars(copy.data(), copy.data() + copy.size(), value);
  return error == std::errc() && end == copy.data() + copy.size() ? std::optional(value) : std::nullopt;
}

/// The whole field as a correctly rounded double.
inline std::optional<double> parse_number(std::string_view field, bool decimal_comma) {
  std::array<char, 128> copy;
  if (decimal_comma) {
    if (field.size() > copy.size() || field.find('.') != std::string_view::npos) return std::nullopt;
    std::ranges::replace_copy(field, copy.begin(), ',', '.');
    field = {copy.data(), field.size()};
  }
  if (field.starts_with('+') && !field.starts_with("+-")) field.remove_prefix(1);
  double value = 0;
  const char* last = field.data() + field.size();
  const auto [end, error] = std::from_chars(field.data(), last, value);
  if (error != std::errc()) return std::nullopt;
  return end == last ? value : parse_fortran_number(field, end - field.data());
}

/// Such as 1,234 or 1.234.
inline bool could_group_thousands(std::string_view number, char mark) {
  if (number.starts_with('-') || number.starts_with('+')) number.remove_prefix(1);
  const std::size_t at = number.find(mark);
  return at >= 1 && at <= 3 && number.size() == at + 4 && number.front() != '0';
}

inline std::string_view without_zero_fraction(std::string_view field) {
  const std::size_t last = field.find_last_not_of('0');
  return last != std::string_view::npos && field[last] == '.' ? field.substr(0, last) : field;
}

/// Only the spelling that printing the number gives.
inline std::optional<std::int64_t> parse_integer(std::string_view field) {
  std::int64_t value = 0;
  const char* last = field.data() + field.size();
  const auto [end, error] = std::from_chars(field.data(), last, value);
  if (error != std::errc() || end != last || (field.size() > 1 && field[field[0] == '-' ? 1 : 0] == '0'))
    return std::nullopt;
  return value;
}

/// A field as an error message shows it: short, and printable whatever the encoding.
inline std::string quoted_for_message(std::string_view field) {
  constexpr std::size_t longest = 40;
  std::string shown(field.substr(0, longest));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' ' || letter > '~'; }, '?');
  return "'" + shown + (field.size() > longest ? "...'" : "'");
}

/// Counts from the top of the file, so it is for errors only.
inline std::ptrdiff_t line_number(std::string_view file, std::string_view line, char line_end) {
  return 1 + std::count(file.data(), line.data(), line_end);
}

}  // namespace shardwork::text
