#include "bindings.hpp"

namespace shardwork::python {
namespace {

// As nb::exception, but messages may hold file names that are not UTF-8.
template <class Thrown>
nb::object bind_error(nb::module_& module, const char* name, const nb::tuple& bases) {
  nb::object type =
      nb::steal(PyErr_NewException((std::string("shardwork.") + name).c_str(), bases.ptr(), nullptr));
  module.attr(name) = type;
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Thrown& error) {
          PyErr_SetObject(static_cast<PyObject*>(python_type),
                          nb::steal(PyUnicode_DecodeFSDefault(error.what())).ptr());
        }
      },
      type.ptr());
  return type;
}

}  // namespace
}  // namespace shardwork::python

NB_MODULE(_core, module) {
  using namespace shardwork;
  using namespace shardwork::python;
  nb::set_leak_warnings(false);  // results may well be alive at exit
  const nb::object error = bind_error<Error>(module, "Error", nb::make_tuple(nb::handle(PyExc_Exception)));
  bind_error<InputError>(module, "InputError", nb::make_tuple(error, nb::handle(PyExc_ValueError)));
  bind_error<FileError>(module, "FileError", nb::make_tuple(error, nb::handle(PyExc_OSError)));
  bind_error<BudgetError>(module, "BudgetError", nb::make_tuple(error, nb::handle(PyExc_MemoryError)));
  bind_arrays(module);
  bind_execution(module);
  bind_strings(module);
  bind_files(module);
  bind_flow(module);
  bind_graph(module);
  bind_knn(module);
  bind_index(module);
  bind_voxels(module);
  bind_workflows(module);
}
