#include "shardwork/mpi.hpp"
#include "support.hpp"

std::shared_ptr<shardwork::Ranks>& shardwork::test_ranks() {
  static std::shared_ptr<Ranks> ranks;
  return ranks;
}

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
#ifdef SHARDWORK_MPI
  if (count > 1 && std::string(arguments[1]) == "--mpi") shardwork::test_ranks() = shardwork::mpi_world();
#endif
  return RUN_ALL_TESTS();
}
