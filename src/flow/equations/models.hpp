// From a model to its equation.
#pragma once

#include "flow/equations/euler.hpp"
#include "flow/equations/flood.hpp"

namespace shardwork::flow {

/// Calls visit(equation).
template <class R, class Visit>
decltype(auto) with_equation(Model model, const Physics<typename R::Scalar>& physics, const Visit& visit) {
  if (model == Model::gas) return visit(Euler<R>{physics});
  if (model == Model::water) return visit(ShallowWater<R>{physics});
  return visit(Flood<R>{{physics}});
}

}  // namespace shardwork::flow
