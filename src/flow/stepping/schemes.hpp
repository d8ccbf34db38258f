// The schemes. A new one is a file in schemes/, a line here and in step.cpp, and its name in settings.cpp.
#pragma once

#include "flow/stepping/step.hpp"

namespace shardwork::flow {

/// The build compiles each scheme's file once for each of these.
enum class Target : u8 { scalar, avx2, gpu };

template <Target, class T>
void step_lax_friedrichs(Device& device, const Step<T>& step);
template <Target, class T>
void step_force(Device& device, const Step<T>& step);
template <Target, class T>
void step_hll(Device& device, const Step<T>& step);
template <Target, class T>
void step_hll2(Device& device, const Step<T>& step);
template <Target, class T>
void step_kp07(Device& device, const Step<T>& step);
template <Target, class T>
void step_kp07_split(Device& device, const Step<T>& step);
template <Target, class T>
void step_waf(Device& device, const Step<T>& step);
template <Target, class T>
void step_hllc(Device& device, const Step<T>& step);
template <Target, class T>
void step_well_balanced(Device& device, const Step<T>& step);
template <Target, class T>
void step_well_balanced_faces(Device& device, const Step<T>& step);

}  // namespace shardwork::flow
