// The scheme of floods, for those with weirs, or with something that reads the flow through faces.
#include "flow/stepping/flood_stepper.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_well_balanced_faces(Device& device, const Step<T>& step) {
  run_stepper<FloodStepper<TargetLanes<T>, true>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_well_balanced_faces);

}  // namespace shardwork::flow
