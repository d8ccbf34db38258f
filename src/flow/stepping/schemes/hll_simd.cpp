// HLL: first order, split.
#include "flow/fluxes/hll.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_hll(Device& device, const Step<T>& step) {
  if (step.model == Model::gas) return run_stepper<Split<GasEquation<T>, Constant, Hll, false>>(device, step);
  run_stepper<Split<WaterEquation<T>, Constant, Hll, false>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_hll);

}  // namespace shardwork::flow
