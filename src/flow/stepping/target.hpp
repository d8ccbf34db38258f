// What a file in schemes/ is being compiled for: the lanes that it computes on, and what runs its steppers.
// All that the AVX2 form emits is named after its lanes or its Target, so the linker cannot hand that code to
// a processor without AVX2.
#pragma once

#include "flow/equations/euler.hpp"
#include "flow/equations/shallow_water.hpp"
#include "flow/stepping/schemes.hpp"
#include "flow/stepping/steppers.hpp"

#ifdef __CUDACC__
#include "flow/stepping/gpu_runner.cuh"
#else
#include "flow/stepping/cpu_runner.hpp"
#endif
#ifdef SHARDWORK_AVX2
#include "flow/stepping/avx2_lanes.hpp"
#endif

namespace shardwork::flow {

#ifdef __CUDACC__
constexpr Target this_target = Target::gpu;
using Runner = GpuRunner;
// Two columns a lane halve the shuffles and the share of lanes that only feed others; float64 has no
// registers for that.
template <class T>
using TargetLanes = Lanes<T, sizeof(T) == 4 ? 2 : 1>;
#elif defined(SHARDWORK_AVX2)
constexpr Target this_target = Target::avx2;
using Runner = CpuRunner;
template <class T>
using TargetLanes = Avx2Lanes<T>;
#else
constexpr Target this_target = Target::scalar;
using Runner = CpuRunner;
template <class T>
using TargetLanes = Lanes<T>;
#endif

template <class T>
using GasEquation = Euler<TargetLanes<T>>;
template <class T>
using WaterEquation = ShallowWater<TargetLanes<T>>;

// These are static, since the scalar and the GPU form share their float64 steppers but not their Runner.
template <class Stepper, class T>
static void run_stepper(Device& device, const Step<T>& step) {
  Runner{device}.run<Stepper>(step);
}

/// A split scheme whose odd steps sweep y first.
template <class Eq, class Reconstruction, class Flux, class T>
static void run_alternating(Device& device, const Step<T>& step) {
  if (step.is_odd) return run_stepper<Split<Eq, Reconstruction, Flux, true>>(device, step);
  run_stepper<Split<Eq, Reconstruction, Flux, false>>(device, step);
}

// NOLINTBEGIN(bugprone-macro-parentheses): a template's name takes none
#define SHARDWORK_INSTANTIATE_SCHEME(step_function)                      \
  template void step_function<this_target>(Device&, const Step<float>&); \
  template void step_function<this_target>(Device&, const Step<double>&)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace shardwork::flow
