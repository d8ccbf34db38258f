// Steppers: a reconstruction and a flux, put together into one update of a cell. march.hpp drives them.
#pragma once

#include "flow/stepping/march.hpp"
#include "flow/stepping/reconstructions.hpp"

namespace shardwork::flow {

/// Reads and writes cells. Gravity acts for half a step on the way in, and for half on the way out.
template <class Eq>
struct CellTraffic {
  using Real = typename Eq::Real;
  using T = typename Eq::T;
  using State = typename Eq::State;

  const Step<T>& step;
  Eq equation;
  T x_ratio;
  T y_ratio;
  T half_fall;
  Real fastest = 0;

  SW_INLINE CellTraffic(const Step<T>& given, Box /*tile*/)
      : step(given),
        equation{given.physics},
        x_ratio(static_cast<T>(given.clock->x_ratio)),
        y_ratio(static_cast<T>(given.clock->y_ratio)),
        half_fall(static_cast<T>(given.clock->dt) * given.physics.gravity * -0.5F) {}

  SW_INLINE bool may_skip(Box /*tile*/) const { return false; }
  SW_INLINE void finish(Box /*tile*/, T /*rate*/) const {}

  SW_INLINE State read(const T* planes, i64 at) const {
    return State::of([&](int variable) { return Real::load(planes + (variable * step.plane) + at); });
  }
  SW_INLINE State load(i64 at) const { return read(step.from, at); }

  SW_INLINE State half_fallen(const State& cells, i64 row) const {
    if constexpr (Eq::falls) {
      if (equation.gravity == 0) return cells;
      // Mirror images fall upwards, or gas would leak through the wall. One row is mirrored again and again.
      const Range upright = step.unmirrored_rows;
      const bool is_mirrored = upright.size() == 1 ? (row & 1) != 0 : !upright.contains(row);
      return equation.fallen(cells, is_mirrored ? -half_fall : half_fall);
    } else {
      return cells;
    }
  }

  SW_INLINE void write(const Spot<Real>& spot, const State& cells) const {
    for (int variable = 0; variable < Eq::variables; ++variable)
      cells[variable].store(step.to + (variable * step.plane) + spot.at, spot.is_own);
  }

  SW_INLINE void end_step(const Spot<Real>& spot, const State& updated) {
    const State cells = half_fallen(updated, spot.row);
    write(spot, cells);
    fastest = select(spot.is_own, larger(equation.crossing_rate(cells), fastest), fastest);
  }
};

/// One whole sweep in each direction.
template <class Eq, class Reconstruction, class Flux, bool YFirst>
struct Split : CellTraffic<Eq> {
  using CellTraffic<Eq>::CellTraffic;
  using R = typename Eq::Real;
  using State = typename Eq::State;

  template <class Delay>
  struct Memory {
    typename Delay::template Of<R, Eq::variables> cell, jump, flux, conserved_once, conserved_twice;
    typename Delay::template Of<R, Eq::variables * Reconstruction::face_states> face;
  };

  template <class Line>
  SW_INLINE State sweep(Line& previous, const State& conserved, R ratio) const {
    const State newest = this->equation.primitive(conserved);
    const State cell = previous.cell(newest);
    const State ahead = newest - cell;
    const auto faces = Reconstruction::faces(this->equation, cell, previous.jump(ahead), ahead, ratio);
    const State flux = Flux::between(this->equation, previous.face(faces.high), faces.low, ratio);
    return fused(ratio, previous.flux(flux) - flux,
                 previous.conserved_twice(previous.conserved_once(conserved)));
  }

  template <class Along, class Up>
  SW_INLINE void advance(Along& west, Up& south, State cells, const Spot<R>& spot) {
    cells = this->half_fallen(cells, spot.row + reach);
    if constexpr (!YFirst) cells = sweep(west, cells, this->x_ratio);
    cells = sweep(south, cells.turned(), this->y_ratio).turned();
    if (!spot.is_due) return;
    if constexpr (YFirst) cells = sweep(west, cells, this->x_ratio);
    this->end_step(spot, cells);
  }
};

template <class Flux>
inline constexpr bool keeps_contacts = requires { Flux::keeps_contacts; };

/// Both directions from one state; with two stages, as SSP Runge-Kutta. Terms in x and in y meet only in sums
/// of two, so a state that is symmetric about the diagonal stays so exactly.
template <class Eq, class Reconstruction, class Flux, int Stages>
struct Unsplit : CellTraffic<Eq> {
  using CellTraffic<Eq>::CellTraffic;
  using R = typename Eq::Real;
  using State = typename Eq::State;

  template <class Delay>
  struct Memory {
    typename Delay::template Of<R, Eq::variables> cell, jump, face, flux, crosswise_jump, crosswise_gain;
    typename Delay::template Of<R, 1> smearing;
  };

  /// With no half step, a fast flow carries off nearly all of a cell, at its faces' values. So the slopes may
  /// take only half of what it leaves.
  SW_INLINE SlopeShare<R> share_for_stage(const State& cell) const {
    const R carried_off =
        (magnitude(cell[along]) * this->x_ratio) + (magnitude(cell[across]) * this->y_ratio);
    const SlopeShare<R> usual;
    const auto is_fast = R(static_cast<typename Eq::T>(1 / (1 + (2 * steepest_share)))) < carried_off;
    if (!any(is_fast)) return usual;
    const R most = larger(fused(reciprocal(carried_off), 0.5F, -0.5F), 0);
    return {select(is_fast, most, usual.most),
            select(is_fast, reciprocal(most * most), usual.inverse_square)};
  }

  /// A flux that keeps contacts sharp gives that up where a shock runs along the face: `smearing` says how
  /// far.
  template <class Line>
  SW_INLINE State gain(Line& previous, const State& middle, const State& slopes, R ratio, R smearing) const {
    const State left = previous.face(middle + slopes);
    State flux;
    if constexpr (keeps_contacts<Flux>) {
      flux = Flux::between(this->equation, left, middle - slopes,
                           larger(previous.smearing({{smearing}})[0], smearing));
    } else {
      flux = Flux::between(this->equation, left, middle - slopes, ratio);
    }
    return ratio * (previous.flux(flux) - flux);
  }

  template <class Along, class Up>
  SW_INLINE void advance(Along& west, Up& south, const State& cells, const Spot<R>& spot) {
    const Eq& equation = this->equation;
    const bool is_second = Stages == 2 && this->step.is_second_stage;
    if (is_second && spot.is_due) {
      for (int variable = 0; variable < Eq::variables; ++variable)
        prefetch(this->step.to + (variable * this->step.plane) + spot.at);
    }
    const State newest = equation.primitive(is_second ? cells : this->half_fallen(cells, spot.row + reach));
    const State east = south.cell(newest);
    State middle = west.cell(east);
    State x_slopes{};
    State y_slopes{};
    R x_smearing = 0;
    R y_smearing = 0;
    if constexpr (Reconstruction::has_slopes) {
      const State x_ahead = east - middle;
      const State y_ahead = west.crosswise_jump(newest - east).turned();
      const State x_behind = west.jump(x_ahead);
      const State y_behind = south.jump(y_ahead);
      const SlopeShare<R> share = Reconstruction::takes_half_step ? SlopeShare<R>{} : share_for_stage(middle);
      x_slopes = half_slopes(equation, middle, x_behind, x_ahead, share);
      y_slopes = half_slopes(equation, middle.turned(), y_behind, y_ahead, share);
      if constexpr (keeps_contacts<Flux>) {
        x_smearing = Flux::shock_weight(middle, y_behind, y_ahead);
        y_smearing = Flux::shock_weight(middle, x_behind, x_ahead);
      }
    }
    if constexpr (Reconstruction::takes_half_step) {
      middle = middle - ((this->x_ratio * equation.drift(middle, x_slopes)) +
                         (this->y_ratio * equation.drift(middle.turned(), y_slopes)).turned());
    }
    const State x_gain = south.crosswise_gain(gain(west, middle, x_slopes, this->x_ratio, x_smearing));
    const State y_gain =
        west.crosswise_gain(gain(south, middle.turned(), y_slopes, this->y_ratio, y_smearing)).turned();
    if (!spot.is_due) return;

    const State before = this->load(spot.at);
    if (is_second) {
      const State start = this->half_fallen(this->read(this->step.to, spot.at), spot.row);
      this->end_step(spot, fused(R(0.5F), (before - start) + (x_gain + y_gain), start));
      return;
    }
    const State updated = this->half_fallen(before, spot.row) + (x_gain + y_gain);
    if constexpr (Stages == 2) {
      this->write(spot, updated);
    } else {
      this->end_step(spot, updated);
    }
  }
};

}  // namespace shardwork::flow
