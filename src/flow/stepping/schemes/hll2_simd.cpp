// MUSCL-Hancock with the HLL flux: second order, split.
#include "flow/fluxes/hll.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_hll2(Device& device, const Step<T>& step) {
  if (step.model == Model::gas) return run_alternating<GasEquation<T>, MusclHancock, Hll>(device, step);
  run_alternating<WaterEquation<T>, MusclHancock, Hll>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_hll2);

}  // namespace shardwork::flow
