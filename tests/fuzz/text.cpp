// Delimited text: finds the layout, and reads it whole and in two ranges, which must agree.
#include "shardwork/text.hpp"

#include <cstring>

#include "support.hpp"

namespace {

using namespace shardwork;
using fuzz::accepts;
using fuzz::check;

std::string bytes_of(const Slice& slice) {
  return slice.rows == 0 ? "" : std::string(static_cast<const char*>(slice.data), slice.bytes());
}

template <class Read>
void check_ranges(const TextLayout& layout, std::int64_t cut, const Read& read) {
  std::string whole;
  std::string halves;
  const bool has_whole = accepts([&] { whole = read(0, layout.end); });
  const bool has_halves = accepts([&] { halves = read(0, cut) + read(cut, layout.end); });
  check(has_whole == has_halves && whole == halves, "the result depends on the ranges");
}

void read_all_ways(TextLayout layout, const std::uint8_t* choices) {
  const auto chosen = [&](int bit) { return (choices[0] >> bit & 1) != 0; };
  layout.ids_have_point = chosen(1);
  layout.ids_are_integers = chosen(2);
  layout.gaps_are_nan = chosen(3);
  layout.may_end_in_words = chosen(4);
  layout.most_fields = choices[1] % 4;
  layout.least_fields = choices[1] / 4 % 4;
  if (chosen(5) && !layout.headers.empty()) layout.names = layout.headers.back();
  if (chosen(6)) layout.numeric.assign(layout.most_fields, false);
  const int column = choices[1] / 16 % 4;
  const std::int64_t cut = layout.end * choices[2] / 255;
  check_ranges(layout, cut, [&](auto begin, auto end) {
    return bytes_of(read_text_numbers("file", layout, {0, column}, begin, end));
  });
  check_ranges(layout, cut, [&](auto begin, auto end) {
    return read_text_words("file", layout, {0, column}, {}, begin, end).ids.back().bytes;
  });
  check_ranges(layout, cut, [&](auto begin, auto end) {
    return bytes_of(read_text_lists("file", layout, column, 1 + (choices[1] / 64), begin, end));
  });
  accepts([&] { read_text_ids("file", layout, {0, 1}, {column}, 0, cut); });
  accepts([&] { check(skip_text_rows("file", layout, column) <= layout.end, "rows end outside the file"); });
  accepts([&] { check(line_of_text_row("file", layout, column) >= 1, "lines count from 1"); });
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::size_t choices = 3;
  if (size < choices) return 0;
  fuzz::set_file({data + choices, data + size});
  const bool decimal_comma = (data[0] & 1) != 0;
  accepts([&] {
    read_all_ways(
        data[0] < 128 ? inspect_text("file", decimal_comma) : sample_text("file", decimal_comma).layout,
        data);
  });
  return 0;
}
