// Reads columns from a byte range of a table. A row belongs to the range in which it starts, so ranges need
// no agreement. Threads count their rows, then parse straight into the result.
#include <algorithm>
#include <atomic>
#include <limits>
#include <numeric>

#include "device/buffer.hpp"
#include "device/cpu/threads.hpp"
#include "device/message.hpp"
#include "io/mapped_file.hpp"
#include "io/text_fields.hpp"
#include "io/text_lookalikes.hpp"
#include "shardwork/text.hpp"

namespace shardwork {
namespace {

constexpr i64 task_bytes = i64{256} << 10;

using Texts = std::vector<std::string_view>;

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
  // The compiler's own choices of what to inline cost a quarter of the speed.
  template <class Visit>
  [[gnu::flatten]] i64 for_each_row(Range bytes, const Visit& visit, i64 most = -1) const {
    std::size_t at = bytes.begin;
    if (bytes.begin > layout_.begin) text::take_line(file_, --at, layout_.line_end);
    while (static_cast<i64>(at) < bytes.end && most != 0) {
      const std::string_view line = text::take_line(file_, at, layout_.line_end);
      if (text::is_row(line, layout_.separator)) {
        visit(line);
        --most;
      } else {
        check_passed_over(line);
      }
    }
    return static_cast<i64>(at);
  }

  void split_row(std::string_view line, Texts& cells) const {
    if (line.size() > text::longest_line) refuse(line, "the line is longer than 1 MiB");
    cells.clear();
    text::Fields fields(line, layout_.separator);
    while (!fields.done()) cells.push_back(fields.next());
    if (fields.has_open_quote()) refuse(line, text::open_quote_cause);
    if (line.starts_with(text::byte_order_mark) || text::repeats_header(cells, layout_.names))
      refuse(line, "another file starts here, with its header or byte-order mark: give the files one by one");
    if (text::heads_a_total(cells.front())) check_total(line, cells.front());
    const i64 most = layout_.most_fields;
    while (most > 0 && std::ssize(cells) > most && cells.back().empty()) cells.pop_back();
    const bool too_long =
        most > 0 && std::ssize(cells) > most &&
        (!layout_.may_end_in_words || text::parse_number(cells[most], layout_.decimal_comma));
    if (too_long || std::ssize(cells) < layout_.least_fields) {
      refuse(line, "there are ", cells.size(), " fields, and the table has ",
             too_long ? most : layout_.least_fields);
    }
  }

  std::string_view field(std::string_view line, const Texts& cells, int column) const {
    if (column >= std::ssize(cells)) refuse(line, "column ", column + 1, " is missing");
    if (cells[column].empty()) refuse(line, "column ", column + 1, " is empty");
    return cells[column];
  }

  double number(std::string_view line, const Texts& cells, int column) const {
    if (layout_.gaps_are_nan && column < std::ssize(cells) &&
        (cells[column].empty() || text::marks_a_gap(cells[column])))
      return std::numeric_limits<double>::quiet_NaN();
    const std::optional<double> value = text::parse_number(field(line, cells, column), layout_.decimal_comma);
    if (!value) refuse(line, "column ", column + 1, why_not_a_number(cells[column]));
    return *value;
  }

  // False for a word. Passing the optional on would cost a third of the speed.
  bool integer(std::string_view line, const Texts& cells, int column, i64& result) const {
    const std::string_view id = field(line, cells, column);
    std::optional<i64> value =
        text::parse_integer(layout_.ids_have_point ? text::without_zero_fraction(id) : id);
    if (!value && layout_.ids_have_point)
      refuse(line, "the first ids are whole numbers such as 1.0, but ", text::quoted_for_message(id),
             " is not");
    result = value.value_or(0);
    return value.has_value();
  }

  void add_word(std::string_view line, const Texts& cells, int column, Strings& words) const {
    const std::string_view word = field(line, cells, column);
    if (std::ranges::any_of(word,
                            [](char letter) { return letter == '\0' || letter == '\r' || letter == '\n'; }))
      refuse(line, "column ", column + 1, " holds a NUL, or a line end of another kind");
    if (word.find("\"\"") == std::string_view::npos || !text::was_quoted(line, word))
      return words.push_back(word);
    std::string unescaped;
    for (std::size_t at = 0; at < word.size(); at += word.substr(at).starts_with("\"\"") ? 2 : 1)
      unescaped += word[at];
    words.push_back(unescaped);
  }

  // One such row would turn every id into a string.
  void refuse_stray_ids(std::string_view line, const Texts& cells, const std::vector<int>& columns) const {
    std::size_t words = 0;
    for (const int column : columns) {
      const std::string_view id = field(line, cells, column);
      if (text::is_whole_number(id)) continue;
      ++words;
      const bool is_stray = text::is_stray_id(id) || (words > 1 && words == columns.size() &&
                                                      (text::names_an_end(id) || is_last_row(line)));
      if (is_stray && !text::was_quoted(line, id)) {
        refuse(line, "column ", column + 1, " holds ", text::quoted_for_message(id),
               " among integer ids: delete a footer or a header, or quote an id");
      }
    }
  }

  // Writes up to `length` numbers, and refuses any other count.
  void list(std::string_view line, const Texts& cells, int column, i64 length, double* numbers) const {
    const std::string_view cell = field(line, cells, column);
    if (!text::is_list(cell))
      refuse(line, "column ", column + 1, " holds ", text::quoted_for_message(cell), ", which is no list");
    const std::string_view items = text::trimmed(cell.substr(1, cell.size() - 2));
    i64 count = 0;
    for (text::Fields fields(items, items.find(',') == std::string_view::npos ? ' ' : ','); !fields.done();
         ++count) {
      const std::string_view item = fields.next();
      const std::optional<double> value = text::parse_number(item, false);
      if (!value) {
        refuse(line, "the list in column ", column + 1, " holds ", text::quoted_for_message(item),
               ", which is not a number");
      }
      if (count < length) numbers[count] = *value;
    }
    if (count != length)
      refuse(line, "the list in column ", column + 1, " has ", count, " numbers, and the first ", length);
  }

  i64 line_number(std::string_view line) const { return text::line_number(file_, line, layout_.line_end); }

  template <class... Parts>
  [[noreturn, gnu::noinline, gnu::cold]] void refuse(std::string_view line, const Parts&... cause) const {
    throw InputError(message(path_.string(), ": line ", line_number(line), ": ", cause...));
  }

 private:
  [[gnu::noinline]] void check_passed_over(std::string_view line) const {
    if (!text::is_row_in_disguise(line, layout_)) return;
    refuse(line, "is ", text::quoted_for_message(text::Fields(line, layout_.separator).next()),
           " in a comment? Quote ids that start with #, % or //, or put a blank after that");
  }

  bool is_last_row(std::string_view line) const {
    for (std::size_t at = line.data() + line.size() - file_.data(); at < file_.size();) {
      if (text::is_row(text::take_line(file_, at, layout_.line_end), layout_.separator)) return false;
    }
    return true;
  }

  [[gnu::noinline]] void check_total(std::string_view line, std::string_view first_cell) const {
    if (text::was_quoted(line, first_cell) || !is_last_row(line)) return;
    refuse(line, "column 1 holds ", text::quoted_for_message(first_cell),
           ": delete a row of totals, or quote a name");
  }

  [[gnu::noinline]] std::string why_not_a_number(std::string_view cell) const {
    const std::string holds = " holds " + text::quoted_for_message(cell);
    if (text::parse_number(cell, !layout_.decimal_comma))
      return holds + ", but the file mixes decimal commas and points, or groups thousands";
    return holds + ", which is not a number";
  }

  const std::filesystem::path& path_;
  const TextLayout& layout_;
  MappedFile mapped_;
  std::string_view file_;
};

// The rows of a byte range, counted, so that each thread knows where its own go.
class Rows {
 public:
  // Each row must have room for `width` values, so a wide first row cannot claim more than the file holds.
  Rows(const Table& table, const Tasks& tasks, i64 width)
      : table_(table), tasks_(tasks), host_(Device::open(Location::host())), starts_(tasks.count() + 1) {
    parallel_tasks(host_->threads(), tasks.count(), [&](i64 task) {
      i64 rows = 0;
      table.for_each_row(tasks[task], [&](std::string_view line) {
        if (width > usual_width && std::ssize(line) < width)
          table.refuse(line, "the row is too short for ", width, " numbers");
        ++rows;
      });
      starts_[task + 1] = rows;
    });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }

  template <class T>
  Slice allocate(i64 width) const {
    return to_slice(Buffer<T>::result(*host_, starts_.back() * width), 0, std::max<i64>(width, 1));
  }

  // Calls parse(task, row, line, cells). No task starts once `is_abandoned` is set.
  template <class Parse>
  void parse(const Parse& parse, const std::atomic<bool>& is_abandoned = false) const {
    parallel_tasks(host_->threads(), tasks_.count(), [&](i64 task) {
      Texts cells;
      i64 row = starts_[task];
      const auto visit = [&](std::string_view line) {
        table_.split_row(line, cells);
        parse(task, row++, line, cells);
      };
      if (!is_abandoned) table_.for_each_row(tasks_[task], visit, starts_[task + 1] - starts_[task]);
    });
  }

 private:
  static constexpr i64 usual_width = 16;  // up to here the parser says better what is wrong

  const Table& table_;
  const Tasks& tasks_;
  std::shared_ptr<Device> host_;
  std::vector<i64> starts_;
};

// A column may be asked for twice.
i64 distinct_count(std::vector<int> columns) {
  std::ranges::sort(columns);
  return std::unique(columns.begin(), columns.end()) - columns.begin();
}

void parse_numbers(const Table& table, std::string_view line, const Texts& cells,
                   const std::vector<int>& columns, const Slice& result, i64 row) {
  double* numbers = static_cast<double*>(result.data) + (row * std::ssize(columns));
  for (const int column : columns) *numbers++ = table.number(line, cells, column);
}

}  // namespace

std::optional<TextIds> read_text_ids(const std::filesystem::path& path, const TextLayout& layout,
                                     const std::vector<int>& id_columns,
                                     const std::vector<int>& number_columns, i64 begin, i64 end) {
  check_columns(id_columns);
  check_columns(number_columns);
  const Table table(path, layout);
  const Tasks tasks(layout, begin, end);
  const Rows rows(table, tasks, distinct_count(number_columns));
  TextIds read{{}, rows.allocate<double>(std::ssize(number_columns))};
  while (read.ids.size() < id_columns.size()) read.ids.push_back(rows.allocate<i64>(1));
  std::atomic<bool> has_words = false;
  const auto parse = [&](i64 /*task*/, i64 row, std::string_view line, const Texts& cells) {
    for (std::size_t id = 0; id < id_columns.size(); ++id) {
      if (!table.integer(line, cells, id_columns[id], static_cast<i64*>(read.ids[id].data)[row]))
        has_words.store(true, std::memory_order_relaxed);
    }
    parse_numbers(table, line, cells, number_columns, read.numbers, row);
  };
  try {
    rows.parse(parse, has_words);
  } catch (const InputError&) {
    if (!has_words) throw;  // else tasks were left out, and this need not be the first error
  }
  if (has_words) return std::nullopt;
  return read;
}

Slice read_text_numbers(const std::filesystem::path& path, const TextLayout& layout,
                        const std::vector<int>& columns, i64 begin, i64 end) {
  return read_text_ids(path, layout, {}, columns, begin, end).value_or(TextIds()).numbers;
}

TextWords read_text_words(const std::filesystem::path& path, const TextLayout& layout,
                          const std::vector<int>& id_columns, const std::vector<int>& number_columns,
                          i64 begin, i64 end) {
  check_columns(id_columns);
  check_columns(number_columns);
  const Table table(path, layout);
  const Tasks tasks(layout, begin, end);
  const Rows rows(table, tasks, distinct_count(number_columns));
  TextWords read{std::vector<Strings>(id_columns.size()), rows.allocate<double>(std::ssize(number_columns))};
  std::vector<std::vector<Strings>> parts(tasks.count(), read.ids);
  rows.parse([&](i64 task, i64 row, std::string_view line, const Texts& cells) {
    if (layout.ids_are_integers) table.refuse_stray_ids(line, cells, id_columns);
    for (std::size_t id = 0; id < id_columns.size(); ++id)
      table.add_word(line, cells, id_columns[id], parts[task][id]);
    parse_numbers(table, line, cells, number_columns, read.numbers, row);
  });
  for (std::vector<Strings>& part : parts) {
    for (std::size_t id = 0; id < part.size(); ++id) {
      for (i64 row = 0; row < part[id].size(); ++row) read.ids[id].push_back(part[id][row]);
    }
    part.clear();
  }
  return read;
}

Strings read_text_strings(const std::filesystem::path& path, const TextLayout& layout, int column, i64 begin,
                          i64 end) {
  return std::move(read_text_words(path, layout, {column}, {}, begin, end).ids.front());
}

Slice read_text_lists(const std::filesystem::path& path, const TextLayout& layout, int column, i64 length,
                      i64 begin, i64 end) {
  check_columns({column});
  if (length < 1) throw InputError(path.string() + ": its first list is empty");
  const Table table(path, layout);
  const Tasks tasks(layout, begin, end);
  const Rows rows(table, tasks, length);
  Slice lists = rows.allocate<double>(length);
  rows.parse([&](i64 /*task*/, i64 row, std::string_view line, const Texts& cells) {
    table.list(line, cells, column, length, static_cast<double*>(lists.data) + (row * length));
  });
  return lists;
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

i64 line_of_text_row(const std::filesystem::path& path, const TextLayout& layout, i64 row) {
  const Table table(path, layout);
  std::string_view last;
  table.for_each_row({layout.begin, layout.end}, [&](std::string_view line) { last = line; }, row + 1);
  return last.empty() ? 1 : table.line_number(last);
}

}  // namespace shardwork
