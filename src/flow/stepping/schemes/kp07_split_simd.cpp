// MUSCL-Hancock with the central-upwind flux: second order, split.
#include "flow/fluxes/central_upwind.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_kp07_split(Device& device, const Step<T>& step) {
  if (step.model == Model::gas)
    return run_alternating<GasEquation<T>, MusclHancock, CentralUpwind>(device, step);
  run_alternating<WaterEquation<T>, MusclHancock, CentralUpwind>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_kp07_split);

}  // namespace shardwork::flow
