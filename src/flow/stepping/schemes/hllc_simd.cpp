// MUSCL-Hancock with the HLLC flux, for gas alone: second order, unsplit.
#include "flow/fluxes/hllc.hpp"
#include "flow/stepping/target.hpp"

namespace shardwork::flow {

template <Target, class T>
void step_hllc(Device& device, const Step<T>& step) {
  run_stepper<Unsplit<GasEquation<T>, MusclHancock, Hllc, 1>>(device, step);
}

SHARDWORK_INSTANTIATE_SCHEME(step_hllc);

}  // namespace shardwork::flow
