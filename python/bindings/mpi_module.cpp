// A module of its own, so that the package imports where the MPI library is missing.
#include <nanobind/nanobind.h>
#include <nanobind/stl/shared_ptr.h>

#include "shardwork/mpi.hpp"

NB_MODULE(_mpi, module) {
  using WithoutGil = nanobind::call_guard<nanobind::gil_scoped_release>;
  nanobind::module_::import_("shardwork._core");
  module.def("world", shardwork::mpi_world, WithoutGil());
  module.def("from_handle", shardwork::mpi_ranks, WithoutGil());
}
