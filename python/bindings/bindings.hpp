// The parts of the extension module. They mirror the C++ API; the Python package makes it convenient.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <vector>

#include "shardwork/execution.hpp"
#include "shardwork/source.hpp"

namespace shardwork::python {

namespace nb = nanobind;

/// While it lives, other Python threads run, `on_progress` hears this thread's work, and Ctrl-C stops it.
class NativeCall {
 public:
  NativeCall();

 private:
  ProgressScope signals_;
  ProgressScope listener_;
  nb::gil_scoped_release release_;
};

using WithoutGil = nb::call_guard<NativeCall>;

/// A Source that keeps its Python arrays alive.
struct HeldSource {
  Source source;
  std::vector<nb::ndarray<nb::ro>> arrays;
};

/// Binds what every job's result has.
template <class Result>
nb::class_<Result> bind_result(nb::module_& module, const char* name) {
  return nb::class_<Result>(module, name)
      .def_prop_ro("report", &Result::report)
      .def_prop_ro("context", &Result::context)
      .def("digest", [](const Result& result) { return result.digest().text(); }, WithoutGil());
}

void bind_arrays(nb::module_& module);
void bind_execution(nb::module_& module);
void bind_files(nb::module_& module);
void bind_flood(nb::module_& module);
void bind_flow(nb::module_& module);
void bind_graph(nb::module_& module);
void bind_index(nb::module_& module);
void bind_knn(nb::module_& module);
void bind_strings(nb::module_& module);
void bind_voxels(nb::module_& module);
void bind_workflows(nb::module_& module);

}  // namespace shardwork::python
