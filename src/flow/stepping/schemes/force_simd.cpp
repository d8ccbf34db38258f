// FORCE: first order, split.
#include "flow/fluxes/force.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_force(Device& device, const Step<T>& step) {
  if (step.model == Model::gas)
    return run_stepper<Split<GasEquation<T>, Constant, Force, false>>(device, step);
  run_stepper<Split<WaterEquation<T>, Constant, Force, false>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_force);

}  // namespace shardwork::flow
