// The scheme of floods, which keeps a lake at rest over any bed.
#include "flow/stepping/flood_stepper.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_well_balanced(Device& device, const Step<T>& step) {
  run_stepper<FloodStepper<TargetLanes<T>, false>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_well_balanced);

}  // namespace shardwork::flow
