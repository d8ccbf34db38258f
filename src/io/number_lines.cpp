// Threads count the rows and numbers of their bytes, and then parse straight into the result.
#include "shardwork/formats.hpp"

#include <numeric>

#include "device/buffer.hpp"
#include "device/cpu/threads.hpp"
#include "device/message.hpp"
#include "io/mapped_file.hpp"
#include "io/text_fields.hpp"

namespace shardwork {
namespace {

constexpr i64 piece_bytes = i64{256} << 10;

std::string_view take_word(std::string_view& rest) {
  const std::string_view word(rest.begin(), std::ranges::find_if(rest, text::is_blank));
  rest = text::trimmed(rest.substr(word.size()));
  return word;
}

class Lines {
 public:
  Lines(const std::filesystem::path& path, const LineGrammar& grammar)
      : path_(path), grammar_(grammar), mapped_(path), file_(mapped_.bytes()) {}

  Range within_rows(Range bytes) const { return overlap(bytes, {grammar_.begin, std::ssize(file_)}); }

  // Calls visit(numbers) with the part of each row that holds them.
  template <class Visit>
  void for_each_row(Range bytes, const Visit& visit) const {
    if (bytes.size() == 0) return;
    std::size_t at = bytes.begin;
    if (bytes.begin > grammar_.begin) text::take_line(file_, --at, '\n');
    while (static_cast<i64>(at) < bytes.end) {
      if (at == 0 && file_.starts_with(text::byte_order_mark)) at = text::byte_order_mark.size();
      if (const auto numbers = numbers_in(text::take_line(file_, at, '\n'))) visit(*numbers);
    }
  }

  double number(std::string_view word) const {
    const std::optional<double> value = text::parse_number(word, false);
    if (!value) refuse(word, text::quoted_for_message(word) + " is not a number");
    return *value;
  }

  i64 line_number(std::string_view place) const { return text::line_number(file_, place, '\n'); }

 private:
  std::optional<std::string_view> numbers_in(std::string_view line) const {
    std::string_view rest = text::trimmed(line);
    if (rest.find('\r') != std::string_view::npos) refuse(line, "lines must end in LF or CRLF, not in CR");
    if (rest.empty()) return grammar_.blank_is_row ? std::optional(rest) : std::nullopt;
    if (!grammar_.comment.empty()) rest = rest.substr(0, rest.find(grammar_.comment));
    if (rest.empty() || (!grammar_.tag.empty() && take_word(rest) != grammar_.tag)) return std::nullopt;
    if (!grammar_.starts_with_word) return rest;
    take_word(rest);
    for (std::string_view after = rest; !rest.empty() && !text::parse_number(take_word(after), false);)
      rest = after;
    return rest;
  }

  [[noreturn]] void refuse(std::string_view place, const std::string& cause) const {
    throw InputError(message(path_.string(), ": line ", line_number(place), ": ", cause));
  }

  const std::filesystem::path& path_;
  const LineGrammar& grammar_;
  MappedFile mapped_;
  std::string_view file_;
};

}  // namespace

NumberLines read_number_lines(const std::filesystem::path& path, const LineGrammar& grammar, i64 begin,
                              i64 end) {
  const Lines lines(path, grammar);
  const auto host = Device::open(Location::host());
  const std::vector<Range> pieces = pieces_of(lines.within_rows({begin, end}), piece_bytes);
  std::vector<i64> first_rows(pieces.size() + 1);
  std::vector<i64> first_numbers(pieces.size() + 1);
  parallel_tasks(host->threads(), std::ssize(pieces), [&](i64 piece) {
    i64 rows = 0;
    i64 words = 0;
    lines.for_each_row(pieces[piece], [&](std::string_view rest) {
      for (++rows; !rest.empty(); ++words) take_word(rest);
    });
    first_rows[piece + 1] = rows;
    first_numbers[piece + 1] = words;
  });
  std::partial_sum(first_rows.begin(), first_rows.end(), first_rows.begin());
  std::partial_sum(first_numbers.begin(), first_numbers.end(), first_numbers.begin());

  auto numbers = Buffer<double>::result(*host, first_numbers.back());
  auto lengths = Buffer<i64>::result(*host, first_rows.back());
  parallel_tasks(host->threads(), std::ssize(pieces), [&](i64 piece) {
    i64 row = first_rows[piece];
    i64 next = first_numbers[piece];
    lines.for_each_row(pieces[piece], [&](std::string_view rest) {
      const i64 first = next;
      while (!rest.empty() && next < first_numbers[piece + 1])
        numbers.data()[next++] = lines.number(take_word(rest));
      if (!rest.empty() || row == first_rows[piece + 1])
        throw FileError(path.string() + ": it changed while it was read");
      lengths.data()[row++] = next - first;
    });
  });
  return {to_slice(std::move(numbers), 0), to_slice(std::move(lengths), 0)};
}

i64 count_number_lines(const std::filesystem::path& path, const LineGrammar& grammar, i64 end) {
  const Lines lines(path, grammar);
  i64 rows = 0;
  lines.for_each_row(lines.within_rows({0, end}), [&](std::string_view /*numbers*/) { ++rows; });
  return rows;
}

i64 line_of_number_row(const std::filesystem::path& path, const LineGrammar& grammar, i64 begin, i64 row) {
  const Lines lines(path, grammar);
  std::optional<std::string_view> found;
  for (Range piece{begin, begin + piece_bytes}; !found; piece = {piece.end, piece.end + piece_bytes}) {
    if (piece.begin >= grammar.begin && lines.within_rows(piece).size() == 0)
      throw InputError(path.string() + ": there is no such row");
    lines.for_each_row(lines.within_rows(piece), [&](std::string_view numbers) {
      if (row-- == 0) found = numbers;
    });
  }
  return lines.line_number(*found);
}

}  // namespace shardwork
