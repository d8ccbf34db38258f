// Reconstructions: what a cell shows to its faces, from its primitive state and the jumps on either side of
// it.
#pragma once

#include "flow/equations/physics.hpp"

namespace shardwork::flow {

/// From a cell's centre to its face, density, pressure and depth change by at most this share, and the
/// velocity by at most this share of the speed of sound, or else not at all. So faces, and the step, stay
/// positive.
inline constexpr double steepest_share = 0.4;

template <class R>
struct SlopeShare {
  R most = static_cast<typename R::Scalar>(steepest_share);
  R inverse_square = static_cast<typename R::Scalar>(1 / (steepest_share * steepest_share));
};

/// The size of half the generalised minmod slope, if the jumps agree in sign.
template <class R>
SW_INLINE R limited_size(R behind, R ahead, R half_theta) {
  return smaller(smaller(magnitude(behind), magnitude(ahead)) * half_theta,
                 magnitude(behind + ahead) * 0.25F);
}

template <class R>
SW_INLINE R along_both(R size, R behind, R ahead) {
  return select(R(0) < behind * ahead, with_sign(size, ahead), R(0));
}

/// The change from a cell's centre to its face.
template <class R>
SW_INLINE R half_slope(R behind, R ahead, R half_theta) {
  return along_both(limited_size(behind, ahead, half_theta), behind, ahead);
}

template <class Eq, class State = typename Eq::State>
SW_INLINE State half_slopes(const Eq& equation, const State& cell, const State& behind, const State& ahead,
                            SlopeShare<typename Eq::Real> share) {
  using R = typename Eq::Real;
  State slopes = State::of([&](int variable) {
    R size = limited_size(behind[variable], ahead[variable], R(equation.half_theta));
    if (Eq::stays_positive(variable)) size = smaller(size, magnitude(cell[variable]) * share.most);
    return along_both(size, behind[variable], ahead[variable]);
  });
  const R squared_speed = fused(slopes[along], slopes[along], slopes[across] * slopes[across]);
  const auto is_gentle = equation.is_subsonic(cell, squared_speed * share.inverse_square);
  slopes[along] = select(is_gentle, slopes[along], R(0));
  slopes[across] = select(is_gentle, slopes[across], R(0));
  return slopes;
}

template <class Face>
struct Faces {
  Face low;
  Face high;
};

/// The three below are parts of unsplit steppers too, which take the slopes and the half step in both
/// directions.
template <bool HasSlopes, bool TakesHalfStep>
struct Polynomial {
  static constexpr bool has_slopes = HasSlopes;
  static constexpr bool takes_half_step = TakesHalfStep;
  static constexpr int face_states = 1;

  /// `ratio` is dt / dx.
  template <class Eq, class State = typename Eq::State>
  SW_INLINE static Faces<State> faces(const Eq& equation, State cell, const State& behind, const State& ahead,
                                      typename Eq::Real ratio) {
    if constexpr (has_slopes) {
      const State slopes = half_slopes(equation, cell, behind, ahead, {});
      if constexpr (takes_half_step) cell = fused(-ratio, equation.drift(cell, slopes), cell);
      return {cell - slopes, cell + slopes};
    } else {
      return {cell, cell};
    }
  }
};

using Constant = Polynomial<false, false>;
using Linear = Polynomial<true, false>;
using MusclHancock = Polynomial<true, true>;

/// For a flux that limits waves itself: the cell's state, and then the jump on its far side.
struct WithFarJump {
  static constexpr int face_states = 2;

  template <class Eq, class State = typename Eq::State>
  SW_INLINE static auto faces(const Eq& /*equation*/, const State& cell, const State& behind,
                              const State& ahead, typename Eq::Real /*ratio*/) {
    constexpr int size = Eq::variables;
    using Face = Vec<typename Eq::Real, 2 * size>;
    const auto with = [&](const State& jump) {
      return Face::of([&](int i) { return i < size ? cell[i] : jump[i - size]; });
    };
    return Faces<Face>{with(ahead), with(behind)};
  }
};

}  // namespace shardwork::flow
