// Lines that would be read as what they are not: rows that pass for comments, and footers that pass for rows.
#pragma once

#include <initializer_list>
#include <span>

#include "io/text_fields.hpp"
#include "shardwork/text.hpp"

namespace shardwork::text {

inline bool is_same_word(std::string_view first, std::string_view second) {
  const auto lower = [](char letter) { return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter; };
  return std::ranges::equal(first, second, {}, lower, lower);
}

inline bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [=](std::string_view each) { return is_same_word(word, each); });
}

/// What programs write for a value that they lack.
inline bool marks_a_gap(std::string_view cell) {
  return is_among(cell, {"NA", "N/A", "NULL", "None", "?", "<NA>", "\\N"}) ||
         (cell.starts_with('#') && !is_comment(cell));
}

/// A comment with the table's own columns, such as the row of a hashtag, where rows start with words.
inline bool is_row_in_disguise(std::string_view line, const TextLayout& layout) {
  if (layout.numeric.empty() || layout.numeric.front() || !is_comment(trimmed(line))) return false;
  Fields fields(line, layout.separator);
  const std::string_view first = fields.next();
  const std::size_t after_marker = first.find_first_not_of("#%/");
  const bool is_bare_marker = after_marker == std::string_view::npos;
  if (!is_bare_marker && is_blank(first[after_marker])) return false;
  bool has_numbers = false;
  for (std::size_t column = 1; column < layout.numeric.size(); ++column) {
    if (fields.done()) return false;
    const std::string_view cell = fields.next();
    if (layout.numeric[column] && !parse_number(cell, layout.decimal_comma)) return false;
    has_numbers = has_numbers || layout.numeric[column];
  }
  for (auto column = std::ssize(layout.numeric); !fields.done(); ++column) {
    if (!fields.next().empty() && column >= layout.most_fields) return false;
  }
  return has_numbers || !is_bare_marker;
}

/// Files that were joined end to end keep their headers, and the byte-order marks before those.
inline bool repeats_header(std::span<const std::string_view> cells, std::span<const std::string> header) {
  if (header.empty() || cells.size() < header.size()) return false;
  return std::ranges::equal(cells.first(header.size()), header, is_same_word);
}

/// As spreadsheets spell it; "total" is a word in every vocabulary.
inline bool heads_a_total(std::string_view cell) {
  return cell == "Total" || cell == "TOTAL" || cell == "Totals" || cell == "Grand Total";
}

/// As the header of an edge list does.
inline bool names_an_end(std::string_view word) {
  return is_among(word, {"source", "src", "from", "origin", "target", "dst", "dest", "destination", "sink",
                         "to", "ToNodeId"});
}

/// In any spelling, and of any size.
inline bool is_whole_number(std::string_view id) {
  if (id.starts_with('-') || id.starts_with('+')) id.remove_prefix(1);
  return !id.empty() && id.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Among integers such a word is damage or a footer, where another would be a name.
inline bool is_stray_id(std::string_view id) {
  const bool is_float = parse_number(id, false) || parse_number(id, true);
  if (id.ends_with(':') || id.ends_with(')')) id.remove_suffix(1);
  return is_float || marks_a_gap(id) ||
         is_among(id, {"total", "sum", "count", "rows", "lines", "records", "edges"});
}

}  // namespace shardwork::text
