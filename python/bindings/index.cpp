#include "shardwork/index.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

VectorIndex index_vectors(const HeldSource& vectors, const IndexOptions& options) {
  return VectorIndex(vectors.source, options);
}

void add(VectorIndex& index, const HeldSource& vectors) { index.add(vectors.source); }

KnnGraph search(const VectorIndex& index, const HeldSource& queries, SearchOptions options,
                const HeldSource& mask) {
  options.mask = mask.source;
  return index.search(queries.source, options);
}

}  // namespace

void bind_index(nb::module_& module) {
  nb::class_<IndexOptions>(module, "IndexOptions")
      .def(nb::init<>())
      .def_rw("metric", &IndexOptions::metric)
      .def_rw("seed", &IndexOptions::seed)
      .def_rw("execution", &IndexOptions::execution);
  nb::class_<SearchOptions>(module, "SearchOptions")
      .def(nb::init<>())
      .def_rw("k", &SearchOptions::k)
      .def_rw("exact", &SearchOptions::exact)
      .def_rw("recall", &SearchOptions::recall);
  nb::class_<IndexInfo>(module, "IndexInfo")
      .def_ro("vectors", &IndexInfo::vectors)
      .def_ro("length", &IndexInfo::length)
      .def_ro("metric", &IndexInfo::metric)
      .def_ro("is_precise", &IndexInfo::is_precise)
      .def_ro("cells", &IndexInfo::cells);
  bind_result<VectorIndex>(module, "VectorIndex")
      .def("info", &VectorIndex::info, WithoutGil())
      .def("add", add, WithoutGil())
      .def("search", search, WithoutGil());
  module.def("build_index", index_vectors, WithoutGil());
  module.def("save_index", save_index, WithoutGil());
  module.def("load_index", load_index, WithoutGil());
}

}  // namespace shardwork::python
