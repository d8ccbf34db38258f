// The text reader, and atomic writing for the formats that Python lays out.
#include "bindings.hpp"
#include "shardwork/text.hpp"
#include "team/shared_file.hpp"
#include "team/team.hpp"

namespace shardwork::python {
namespace {

using Bytes = nb::ndarray<const u8, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Each rank's pieces follow those of the rank before.
void write_file(const std::filesystem::path& path, const std::vector<Bytes>& pieces,
                std::shared_ptr<Ranks> ranks) {
  std::vector<FilePart> parts;
  i64 bytes = 0;
  for (const Bytes& piece : pieces) {
    parts.push_back({bytes, piece.data(), static_cast<i64>(piece.size()), Location::host()});
    bytes += parts.back().bytes;
  }
  Team writers({"cpu", 1, 0, std::move(ranks), nullptr});
  const nb::gil_scoped_release release;
  writers.run([&](Communicator& team) {
    const i64 start = team.offsets(bytes)[team.rank()];
    for (FilePart& part : parts) part.offset += start;
    write_shared_file(team, path, parts);
  });
}

std::vector<std::vector<nb::bytes>> header_bytes(const TextLayout& layout) {
  std::vector<std::vector<nb::bytes>> headers;
  for (const std::vector<std::string>& names : layout.headers) {
    std::vector<nb::bytes>& header = headers.emplace_back();
    for (const std::string& name : names) header.emplace_back(name.data(), name.size());
  }
  return headers;
}

}  // namespace

void bind_files(nb::module_& module) {
  nb::class_<TextLayout>(module, "TextLayout")
      .def(nb::init<>())
      .def_rw("begin", &TextLayout::begin)
      .def_rw("end", &TextLayout::end)
      .def_rw("most_fields", &TextLayout::most_fields)
      .def_ro("numeric", &TextLayout::numeric)
      .def_prop_ro("headers", header_bytes);
  module.def("inspect_text", inspect_text, WithoutGil());
  module.def("read_text_numbers", read_text_numbers, WithoutGil());
  module.def("skip_text_rows", skip_text_rows, WithoutGil());
  module.def("write_file", write_file, nb::arg("path"), nb::arg("pieces"), nb::arg("ranks").none());
}

}  // namespace shardwork::python
