// Reads columns from a byte range of a table. A row belongs to the range in which it starts, so ranges need
// no agreement. Threads count their rows, then parse straight into the result.
#include <algorithm>
#include <atomic>
#include <numeric>

#include "device/buffer.hpp"
#include "device/cpu_threads.hpp"
#include "device/message.hpp"
#include "io/mapped_file.hpp"
#include "io/text_fields.hpp"
#include "shardwork/text.hpp"

namespace shardwork {
namespace {

constexpr i64 task_bytes = i64{256} << 10;

using Cells = std::vector<std::string_view>;

// A byte range, cut up for threads.
struct Tasks {
  Tasks(const TextLayout& layout, i64 begin, i64 end)
      : bytes(overlap({begin, end}, {layout.begin, layout.end})) {}

  i64 count() const { return divide_up(bytes.size(), task_bytes); }
  Range operator[](i64 task) const {
    return overlap(bytes, {bytes.begin + (task * task_bytes), bytes.begin + ((task + 1) * task_bytes)});
  }

  Range bytes;
};

void check_columns(const std::vector<int>& columns) {
  if (std::ranges::any_of(columns, [](int column) { return column < 0; }))
    throw InputError("columns are numbered from 0");
}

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

  void split_row(std::string_view line, Cells& cells) const {
    cells.clear();
    text::Fields fields(line, layout_.separator);
    while (!fields.done()) cells.push_back(fields.next());
    if (fields.has_open_quote()) refuse(line, "a quote is not closed on its line");
    const i64 most = layout_.most_fields;
    while (most > 0 && std::ssize(cells) > most && cells.back().empty()) cells.pop_back();
    const bool too_long =
        most > 0 && std::ssize(cells) > most &&
        (!layout_.may_end_in_words || text::parse_number(cells[most], layout_.decimal_comma));
    if (too_long || std::ssize(cells) < layout_.least_fields) {
      refuse(line, message("there are ", cells.size(), " fields, and the table has ",
                           too_long ? most : layout_.least_fields));
    }
  }

  std::string_view field(std::string_view line, const Cells& cells, int column) const {
    if (column >= std::ssize(cells)) refuse(line, message("column ", column + 1, " is missing"));
    if (cells[column].empty()) refuse(line, message("column ", column + 1, " is empty"));
    return cells[column];
  }

  double number(std::string_view line, const Cells& cells, int column) const {
    const std::optional<double> value = text::parse_number(field(line, cells, column), layout_.decimal_comma);
    if (!value) refuse(line, message("column ", column + 1, why_not_a_number(cells[column])));
    return *value;
  }

 private:
  std::string why_not_a_number(std::string_view cell) const {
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

std::optional<TextIds> read_text_ids(const std::filesystem::path& path, const TextLayout& layout,
                                     const std::vector<int>& id_columns,
                                     const std::vector<int>& number_columns, i64 begin, i64 end) {
  check_columns(id_columns);
  check_columns(number_columns);
  const Table table(path, layout);
  const Tasks tasks(layout, begin, end);
  const auto host = Device::open(Location::host());

  std::vector<i64> starts(tasks.count() + 1);
  parallel_tasks(host->threads(), tasks.count(), [&](i64 task) {
    i64 rows = 0;
    table.for_each_row(tasks[task], [&](std::string_view /*line*/) { ++rows; });
    starts[task + 1] = rows;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  const i64 width = std::ssize(number_columns);
  TextIds read{{},
               to_slice(Buffer<double>::result(*host, starts.back() * width), 0, std::max<i64>(width, 1))};
  while (read.ids.size() < id_columns.size())
    read.ids.push_back(to_slice(Buffer<i64>::result(*host, starts.back()), 0));
  std::atomic<bool> has_words = false;
  parallel_tasks(host->threads(), tasks.count(), [&](i64 task) {
    Cells cells;
    i64 row = starts[task];
    auto* numbers = static_cast<double*>(read.numbers.data) + (row * width);
    const auto parse = [&](std::string_view line) {
      table.split_row(line, cells);
      for (std::size_t id = 0; id < id_columns.size(); ++id) {
        const std::string_view field = table.field(line, cells, id_columns[id]);
        const std::optional<i64> value =
            text::parse_integer(layout.ids_have_point ? text::without_zero_fraction(field) : field);
        if (!value) has_words.store(true, std::memory_order_relaxed);
        static_cast<i64*>(read.ids[id].data)[row] = value.value_or(0);
      }
      for (const int column : number_columns) *numbers++ = table.number(line, cells, column);
      ++row;
    };
    table.for_each_row(tasks[task], parse, starts[task + 1] - starts[task]);
  });
  if (has_words) return std::nullopt;
  return read;
}

Slice read_text_numbers(const std::filesystem::path& path, const TextLayout& layout,
                        const std::vector<int>& columns, i64 begin, i64 end) {
  return read_text_ids(path, layout, {}, columns, begin, end).value_or(TextIds()).numbers;
}

Strings read_text_strings(const std::filesystem::path& path, const TextLayout& layout, int column, i64 begin,
                          i64 end) {
  check_columns({column});
  const Table table(path, layout);
  const Tasks tasks(layout, begin, end);
  std::vector<Strings> parts(tasks.count());
  parallel_tasks(Device::open(Location::host())->threads(), tasks.count(), [&](i64 task) {
    Cells cells;
    table.for_each_row(tasks[task], [&](std::string_view line) {
      table.split_row(line, cells);
      const std::string_view field = table.field(line, cells, column);
      std::string unescaped(field);
      const bool was_quoted = field.data() > line.data() && *(field.data() - 1) == '"';
      for (std::size_t at = 0; was_quoted && (at = unescaped.find("\"\"", at)) != std::string::npos; ++at)
        unescaped.erase(at, 1);
      parts[task].push_back(unescaped);
    });
  });
  Strings all;
  for (const Strings& part : parts) {
    for (i64 row = 0; row < part.size(); ++row) all.push_back(part[row]);
  }
  return all;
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
