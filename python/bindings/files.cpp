// Result files, the readers of text and of packed rows, and atomic writing for the formats that Python lays
// out.
#include <nanobind/stl/variant.h>

#include <algorithm>

#include "bindings.hpp"
#include "shardwork/files.hpp"
#include "shardwork/formats.hpp"
#include "shardwork/text.hpp"

namespace shardwork::python {
namespace {

using Bytes = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using WritableBytes = nb::ndarray<std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::span<const std::byte> span_of(const Bytes& bytes) {
  return std::as_bytes(std::span(bytes.data(), bytes.size()));
}

void write_sections(const std::filesystem::path& path, const std::vector<Bytes>& sections,
                    const std::shared_ptr<Ranks>& ranks) {
  std::vector<std::span<const std::byte>> spans(sections.size());
  std::ranges::transform(sections, spans.begin(), span_of);
  write_file(path, spans, ranks);
}

/// Strings, or NumPy's name of a type and the packed values.
using GivenValues = std::variant<Strings, std::pair<std::string, Bytes>>;

void save_with_values(const Graph& graph, const std::filesystem::path& path,
                      std::vector<std::pair<std::string, GivenValues>> given) {
  std::vector<VertexValues> all;
  for (auto& [name, values] : given) {
    if (const auto* packed = std::get_if<1>(&values)) {
      all.push_back({name, NumpyValues{packed->first, span_of(packed->second)}});
    } else {
      all.push_back({name, std::move(std::get<Strings>(values))});
    }
  }
  save_graph(graph, path, all);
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
      .def(nb::init<std::int64_t, std::string, std::string, bool, bool>(), nb::arg("begin") = 0,
           nb::arg("comment") = "", nb::arg("tag") = "", nb::arg("starts_with_word") = false,
           nb::arg("blank_is_row") = false)
      .def_ro("begin", &LineGrammar::begin);
  nb::class_<NumberLines>(module, "NumberLines")
      .def_ro("numbers", &NumberLines::numbers)
      .def_ro("lengths", &NumberLines::lengths);
  nb::class_<Word2vecHeader>(module, "Word2vecHeader")
      .def(nb::init<std::int64_t, std::int64_t, std::int64_t>());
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
         const std::vector<int>& numbers, std::int64_t begin, std::int64_t end) {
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
  module.def("write_file", write_sections, nb::arg("path"), nb::arg("sections"), nb::arg("ranks").none(),
             WithoutGil());
  module.def("check_vertex_values_name",
             [](const nb::bytes& name) { check_vertex_values_name({name.c_str(), name.size()}); });
  module.def("save_graph", save_with_values, WithoutGil());
  module.def("load_graph", load_graph, WithoutGil());
  module.def("save_knn", save_knn, WithoutGil());
  module.def("load_knn", load_knn, WithoutGil());
}

}  // namespace shardwork::python
