#include "shardwork/strings.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

template <class T>
using Vector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

// Bytes that are not UTF-8 survive the trip, as they do in file names.
nb::list to_list(const Strings& strings) {
  nb::list list;
  for (std::int64_t index = 0; index < strings.size(); ++index) {
    list.append(nb::steal(
        PyUnicode_DecodeUTF8(strings[index].data(), std::ssize(strings[index]), "surrogateescape")));
  }
  return list;
}

}  // namespace

void bind_strings(nb::module_& module) {
  nb::class_<Strings>(module, "Strings")
      .def("__init__",
           [](Strings* self, const Vector<std::uint8_t>& bytes, const Vector<std::int64_t>& offsets) {
             new (self) Strings{{bytes.data(), bytes.data() + bytes.size()},
                                {offsets.data(), offsets.data() + offsets.size()}};
           })
      .def("__len__", &Strings::size)
      .def("tolist", to_list);
  nb::class_<Dictionary>(module, "Dictionary")
      .def("find", &Dictionary::find, WithoutGil())
      .def(
          "decode",
          [](const Dictionary& names, const Vector<std::int64_t>& codes) {
            return names.decode({codes.data(), codes.size()});
          },
          WithoutGil());
  module.def(
      "encode_strings",
      [](const std::vector<const Strings*>& columns, const std::shared_ptr<Ranks>& ranks) {
        Dictionary::Encoded encoded = Dictionary::encode(columns, ranks);
        return std::pair(encoded.dictionary, encoded.codes);
      },
      nb::arg("columns"), nb::arg("ranks").none(), WithoutGil());
}

}  // namespace shardwork::python
