// From a step to the code of its scheme, for the processor at hand.
#include "device/cpu/threads.hpp"
#include "flow/stepping/schemes.hpp"

namespace shardwork::flow {
namespace {

template <Target On, class T>
void run_scheme(Device& device, const Step<T>& step) {
  switch (step.scheme) {
    case Scheme::lax_friedrichs:
      return step_lax_friedrichs<On>(device, step);
    case Scheme::force:
      return step_force<On>(device, step);
    case Scheme::hll:
      return step_hll<On>(device, step);
    case Scheme::hll2:
      return step_hll2<On>(device, step);
    case Scheme::kp07:
      return step_kp07<On>(device, step);
    case Scheme::kp07_split:
      return step_kp07_split<On>(device, step);
    case Scheme::waf:
      return step_waf<On>(device, step);
    case Scheme::hllc:
      return step_hllc<On>(device, step);
    case Scheme::well_balanced:
      if (step.flood.faces.crossed != nullptr) return step_well_balanced_faces<On>(device, step);
      return step_well_balanced<On>(device, step);
  }
}

}  // namespace

template <class T>
void run_on_cpu(Device& device, const Step<T>& step) {
#ifdef __x86_64__
  if (has_avx2()) return run_scheme<Target::avx2>(device, step);
#endif
  run_scheme<Target::scalar>(device, step);
}

template void run_on_cpu(Device&, const Step<float>&);
template void run_on_cpu(Device&, const Step<double>&);

#ifdef SHARDWORK_CUDA
template <class T>
void run_on_gpu(Device& device, const Step<T>& step) {
  run_scheme<Target::gpu>(device, step);
}

template void run_on_gpu(Device&, const Step<float>&);
template void run_on_gpu(Device&, const Step<double>&);
#endif

}  // namespace shardwork::flow
