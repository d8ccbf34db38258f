// Kurganov and Petrova: the central-upwind flux with two Runge-Kutta stages, unsplit.
#include "flow/fluxes/central_upwind.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_kp07(Device& device, const Step<T>& step) {
  if (step.model == Model::gas)
    return run_stepper<Unsplit<GasEquation<T>, Linear, CentralUpwind, 2>>(device, step);
  run_stepper<Unsplit<WaterEquation<T>, Linear, CentralUpwind, 2>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_kp07);

}  // namespace shardwork::flow
