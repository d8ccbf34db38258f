// The weighted average flux, for water alone: second order, split.
#include "flow/fluxes/waf.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_waf(Device& device, const Step<T>& step) {
  run_alternating<WaterEquation<T>, WithFarJump, Waf>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_waf);

}  // namespace shardwork::flow
