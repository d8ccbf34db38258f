// The one file that is compiled for AVX2 and FMA as a whole. All that it emits is named after Avx2Lanes, so
// the linker cannot hand its code to a processor without them.
#include "flow/stepping/avx2_lanes.hpp"
#include "flow/stepping/cpu_runner.hpp"

namespace shardwork::flow {

template <class T>
void run_with_avx2(int threads, const Step<T>& step) {
  run_step<Avx2Lanes<T>>(CpuRunner{threads}, step);
}

template void run_with_avx2(int, const Step<float>&);
template void run_with_avx2(int, const Step<double>&);

}  // namespace shardwork::flow
