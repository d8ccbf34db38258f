// The readers of text and of packed rows, and atomic writing for the formats that Python lays out.
#include "bindings.hpp"
#include "io/lzf.hpp"
#include "io/number_lines.hpp"
#include "io/word2vec.hpp"
#include "shardwork/text.hpp"
#include "team/shared_file.hpp"
#include "team/team.hpp"

namespace shardwork::python {
namespace {

using Bytes = nb::ndarray<const u8, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using WritableBytes = nb::ndarray<u8, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// A file is a series of sections, and in each a rank's bytes follow those of the rank before.
void write_file(const std::filesystem::path& path, const std::vector<Bytes>& sections,
                std::shared_ptr<Ranks> ranks) {
  Team writers({"cpu", 1, 0, std::move(ranks), nullptr});
  const nb::gil_scoped_release release;
  writers.run([&](Communicator& team) {
    std::vector<FilePart> parts;
    i64 section_start = 0;
    for (const Bytes& section : sections) {
      const auto bytes = static_cast<i64>(section.size());
      const std::vector<i64> starts = team.offsets(bytes);
      parts.push_back({section_start + starts[team.rank()], section.data(), bytes, Location::host()});
      section_start += starts.back();
    }
    write_shared_file(team, path, parts);
  });
}

// Fields may be in any encoding.
std::vector<nb::bytes> as_bytes(const std::vector<std::string>& fields) {
  std::vector<nb::bytes> all;
  all.reserve(fields.size());
  for (const std::string& field : fields) all.emplace_back(field.data(), field.size());
  return all;
}

std::vector<std::vector<nb::bytes>> header_bytes(const TextLayout& layout) {
  std::vector<std::vector<nb::bytes>> headers(layout.headers.size());
  std::ranges::transform(layout.headers, headers.begin(), as_bytes);
  return headers;
}

void bind_fixed_formats(nb::module_& module) {
  nb::class_<LineGrammar>(module, "LineGrammar")
      .def(nb::init<i64, std::string, std::string, bool, bool>(), nb::arg("begin") = 0,
           nb::arg("comment") = "", nb::arg("tag") = "", nb::arg("starts_with_word") = false,
           nb::arg("blank_is_row") = false)
      .def_ro("begin", &LineGrammar::begin);
  nb::class_<NumberLines>(module, "NumberLines")
      .def_ro("numbers", &NumberLines::numbers)
      .def_ro("lengths", &NumberLines::lengths);
  nb::class_<Word2vecHeader>(module, "Word2vecHeader").def(nb::init<i64, i64, i64>());
  module.def("read_number_lines", read_number_lines, WithoutGil());
  module.def("count_number_lines", count_number_lines, WithoutGil());
  module.def("line_of_number_row", line_of_number_row, WithoutGil());
  module.def("read_word2vec_rows", read_word2vec_rows, WithoutGil());
  module.def(
      "unpack_lzf",
      [](const Bytes& packed, const WritableBytes& plain) {
        return unpack_lzf({packed.data(), packed.size()}, {plain.data(), plain.size()});
      },
      WithoutGil());
}

}  // namespace

void bind_files(nb::module_& module) {
  bind_fixed_formats(module);
  nb::class_<TextLayout>(module, "TextLayout")
      .def(nb::init<>())
      .def_rw("begin", &TextLayout::begin)
      .def_rw("end", &TextLayout::end)
      .def_rw("most_fields", &TextLayout::most_fields)
      .def_rw("ids_have_point", &TextLayout::ids_have_point)
      .def_rw("least_fields", &TextLayout::least_fields)
      .def_rw("may_end_in_words", &TextLayout::may_end_in_words)
      .def_rw("separator", &TextLayout::separator)
      .def_rw("numeric", &TextLayout::numeric)
      .def_rw("names", &TextLayout::names)
      .def_rw("ids_are_integers", &TextLayout::ids_are_integers)
      .def_rw("gaps_are_nan", &TextLayout::gaps_are_nan)
      .def_prop_ro("headers", header_bytes);
  nb::class_<TextLine>(module, "TextLine")
      .def_ro("offset", &TextLine::offset)
      .def_ro("number", &TextLine::number)
      .def_ro("is_comment", &TextLine::is_comment)
      .def_prop_ro("fields", [](const TextLine& line) { return as_bytes(line.fields); });
  nb::class_<TextSample>(module, "TextSample")
      .def_ro("layout", &TextSample::layout, nb::rv_policy::copy)
      .def_ro("lines", &TextSample::lines);
  nb::class_<TextIds>(module, "TextIds").def_ro("ids", &TextIds::ids).def_ro("numbers", &TextIds::numbers);
  module.def("sample_text", sample_text, WithoutGil());
  module.def("read_text_ids", read_text_ids, WithoutGil());
  module.def(
      "read_text_words",
      [](const std::filesystem::path& path, const TextLayout& layout, const std::vector<int>& ids,
         const std::vector<int>& numbers, i64 begin, i64 end) {
        TextWords read = read_text_words(path, layout, ids, numbers, begin, end);
        return std::pair(std::move(read.ids), std::move(read.numbers));
      },
      WithoutGil());
  module.def("read_text_lists", read_text_lists, WithoutGil());
  module.def("line_of_text_row", line_of_text_row, WithoutGil());
  module.def("read_text_strings", read_text_strings, WithoutGil());
  module.def("inspect_text", inspect_text, WithoutGil());
  module.def("read_text_numbers", read_text_numbers, WithoutGil());
  module.def("skip_text_rows", skip_text_rows, WithoutGil());
  module.def("write_file", write_file, nb::arg("path"), nb::arg("sections"), nb::arg("ranks").none());
}

}  // namespace shardwork::python
