// MPI ranks as shards. Link shardwork::mpi; mpi.h is not needed.
#pragma once

#include <cstdint>
#include <memory>

#include "shardwork/ranks.hpp"

namespace shardwork {

/// All ranks. If the program has not started MPI, this does, and finalises it at exit. Collective.
std::shared_ptr<Ranks> mpi_world();

/// The ranks of a communicator, given as `MPI_Comm_c2f(comm)`. It is duplicated once. Collective.
std::shared_ptr<Ranks> mpi_ranks(std::int64_t fortran_handle);

}  // namespace shardwork
