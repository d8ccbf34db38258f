// A step on the CPU, one column at a time where there is no AVX2.
#include "device/cpu/threads.hpp"
#include "flow/stepping/cpu_runner.hpp"

namespace shardwork::flow {

template <class T>
void run_on_cpu(Device& device, const Step<T>& step) {
#ifdef __x86_64__
  if (has_avx2()) return run_with_avx2(device.threads(), step);
#endif
  run_step<Lanes<T>>(CpuRunner{device.threads()}, step);
}

template void run_on_cpu(Device&, const Step<float>&);
template void run_on_cpu(Device&, const Step<double>&);

}  // namespace shardwork::flow
