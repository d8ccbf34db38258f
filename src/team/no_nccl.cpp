#include "team/nccl.hpp"

namespace shardwork {

std::unique_ptr<GpuLinks> link_gpus(Ranks& /*ranks*/, Device& /*device*/) { return nullptr; }

}  // namespace shardwork
