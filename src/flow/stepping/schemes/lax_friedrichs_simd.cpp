// Lax-Friedrichs: first order, unsplit.
#include "flow/fluxes/lax_friedrichs.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_lax_friedrichs(Device& device, const Step<T>& step) {
  if (step.model == Model::gas)
    return run_stepper<Unsplit<GasEquation<T>, Constant, LaxFriedrichs<2>, 1>>(device, step);
  run_stepper<Unsplit<WaterEquation<T>, Constant, LaxFriedrichs<2>, 1>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_lax_friedrichs);

}  // namespace shardwork::flow
