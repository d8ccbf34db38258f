// Reads numbers from a byte range of a table. A row belongs to the range in which it starts, so ranges need
// no agreement. Threads count their rows, then parse straight into the result.
#include <algorithm>

#include "device/buffer.hpp"
#include "device/cpu_threads.hpp"
#include "device/message.hpp"
#include "io/mapped_file.hpp"
#include "io/text_fields.hpp"
#include "shardwork/text.hpp"

namespace shardwork {
namespace {

constexpr i64 task_bytes = i64{256} << 10;

class Table {
 public:
  Table(const std::filesystem::path& path, const TextLayout& layout)
      : path_(path), layout_(layout), mapped_(path), file_(mapped_.bytes().substr(0, layout.end)) {
    if (layout.begin < 0 || layout.begin > layout.end || layout.end > std::ssize(mapped_.bytes())) {
      throw InputError(path.string() + ": the file is shorter than its layout says");
    }
  }

  // Stops after `most` rows. Returns the offset after the last line read.
  template <class Visit>
  i64 for_each_row(Range bytes, const Visit& visit, i64 most = -1) const {
    std::size_t at = bytes.begin;
    if (bytes.begin > layout_.begin) text::take_line(file_, --at, layout_.line_end);
    while (static_cast<i64>(at) < bytes.end && most != 0) {
      const std::string_view line = text::take_line(file_, at, layout_.line_end);
      if (!text::is_row(line, layout_.separator)) continue;
      visit(line);
      --most;
    }
    return static_cast<i64>(at);
  }

  void parse_row(std::string_view line, const std::vector<int>& columns, std::vector<std::string_view>& cells,
                 double* out) const {
    cells.clear();
    text::Fields fields(line, layout_.separator);
    while (!fields.done()) cells.push_back(fields.next());
    if (fields.has_open_quote()) refuse(line, "a quote is not closed on its line");
    if (layout_.most_fields > 0) {
      while (std::ssize(cells) > layout_.most_fields && cells.back().empty()) cells.pop_back();
      if (std::ssize(cells) > layout_.most_fields) {
        refuse(line,
               message("there are ", cells.size(), " fields, but the header names ", layout_.most_fields));
      }
    }
    for (const int column : columns) {
      if (column >= std::ssize(cells)) refuse(line, message("column ", column + 1, " is missing"));
      const std::optional<double> number = text::parse_number(cells[column], layout_.decimal_comma);
      if (!number) refuse(line, message("column ", column + 1, why_not_a_number(cells[column])));
      *out++ = *number;
    }
  }

 private:
  std::string why_not_a_number(std::string_view cell) const {
    if (cell.empty()) return " is empty";
    const std::string holds = " holds " + text::quoted_for_message(cell);
    if (text::parse_number(cell, !layout_.decimal_comma))
      return holds + ", but the file mixes decimal commas and points";
    return holds + ", which is not a number";
  }

  [[noreturn]] void refuse(std::string_view line, const std::string& cause) const {
    throw InputError(
        message(path_.string(), ": line ", text::line_number(file_, line, layout_.line_end), ": ", cause));
  }

  const std::filesystem::path& path_;
  const TextLayout& layout_;
  MappedFile mapped_;
  std::string_view file_;
};

}  // namespace

Slice read_text_numbers(const std::filesystem::path& path, const TextLayout& layout,
                        const std::vector<int>& columns, i64 begin, i64 end) {
  if (columns.empty() || std::ranges::min(columns) < 0) throw InputError("columns are numbered from 0");
  const Table table(path, layout);
  const Range bytes = overlap({begin, end}, {layout.begin, layout.end});
  const i64 tasks = divide_up(bytes.size(), task_bytes);
  const auto bytes_of = [&](i64 task) {
    return overlap(bytes, {bytes.begin + (task * task_bytes), bytes.begin + ((task + 1) * task_bytes)});
  };
  const auto host = Device::open(Location::host());

  std::vector<i64> starts(tasks + 1);
  parallel_tasks(host->threads(), tasks, [&](i64 task) {
    i64 rows = 0;
    table.for_each_row(bytes_of(task), [&](std::string_view /*line*/) { ++rows; });
    starts[task + 1] = rows;
  });
  for (i64 task = 0; task < tasks; ++task) starts[task + 1] += starts[task];

  const i64 width = std::ssize(columns);
  auto numbers = Buffer<double>::result(*host, starts.back() * width);
  parallel_tasks(host->threads(), tasks, [&](i64 task) {
    std::vector<std::string_view> cells;
    i64 row = starts[task];
    table.for_each_row(
        bytes_of(task),
        [&](std::string_view line) {
          table.parse_row(line, columns, cells, numbers.data() + (row++ * width));
        },
        starts[task + 1] - starts[task]);
  });
  return to_slice(std::move(numbers), 0, width);
}

i64 skip_text_rows(const std::filesystem::path& path, const TextLayout& layout, i64 rows) {
  i64 found = 0;
  const i64 end =
      Table(path, layout)
          .for_each_row({layout.begin, layout.end}, [&](std::string_view /*line*/) { ++found; }, rows);
  if (found < rows)
    throw InputError(message(path.string(), ": ", rows, " rows are promised, but there are ", found));
  return end;
}

}  // namespace shardwork
