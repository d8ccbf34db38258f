// What each scheme is made of. A new one is a line here, and its name in settings.cpp.
#pragma once

#include "flow/fluxes/force.hpp"
#include "flow/fluxes/hllc.hpp"
#include "flow/fluxes/waf.hpp"
#include "flow/stepping/flood_stepper.hpp"

namespace shardwork::flow {

template <class Eq, class Reconstruction, class Flux, class Runner, class T>
void run_alternating(const Runner& runner, const Step<T>& step) {
  step.is_odd ? runner.template run<Split<Eq, Reconstruction, Flux, true>>(step)
              : runner.template run<Split<Eq, Reconstruction, Flux, false>>(step);
}

/// Calls runner.run<Stepper>(step).
template <class Eq, class Runner, class T>
void run_scheme(const Runner& runner, const Step<T>& step) {
  switch (step.scheme) {
    case Scheme::lax_friedrichs:
      return runner.template run<Unsplit<Eq, Constant, LaxFriedrichs<2>, 1>>(step);
    case Scheme::force:
      return runner.template run<Split<Eq, Constant, Force, false>>(step);
    case Scheme::hll:
      return runner.template run<Split<Eq, Constant, Hll, false>>(step);
    case Scheme::hll2:
      return run_alternating<Eq, MusclHancock, Hll>(runner, step);
    case Scheme::kp07:
      return runner.template run<Unsplit<Eq, Linear, CentralUpwind, 2>>(step);
    case Scheme::kp07_split:
      return run_alternating<Eq, MusclHancock, CentralUpwind>(runner, step);
    case Scheme::waf:
      if constexpr (Eq::model == Model::water) run_alternating<Eq, WithFarJump, Waf>(runner, step);
      return;
    case Scheme::hllc:
      if constexpr (Eq::model == Model::gas) runner.template run<Unsplit<Eq, MusclHancock, Hllc, 1>>(step);
      return;
    case Scheme::well_balanced:  // for floods alone
      return;
  }
}

template <class R, class Runner, class T>
void run_step(const Runner& runner, const Step<T>& step) {
  switch (step.model) {
    case Model::gas:
      return run_scheme<Euler<R>>(runner, step);
    case Model::water:
      return run_scheme<ShallowWater<R>>(runner, step);
    case Model::flood:
      return runner.template run<FloodStepper<R>>(step);
  }
}

}  // namespace shardwork::flow
