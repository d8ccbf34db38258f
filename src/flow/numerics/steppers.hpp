// Steppers: a reconstruction and a flux, put together into one update of a cell. march.hpp drives them.
#pragma once

#include "flow/numerics/march.hpp"
#include "flow/numerics/reconstructions.hpp"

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

  SW_INLINE explicit CellTraffic(const Step<T>& given)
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
    fastest = select(spot.is_own, larger(crossing_rate(equation, cells), fastest), fastest);
  }
};

/// One whole sweep in each direction.
template <class Eq, class Reconstruction, class Flux, bool YFirst>
struct Split : CellTraffic<Eq> {
  using CellTraffic<Eq>::CellTraffic;
  using R = typename Eq::Real;
  using State = typename Eq::State;
  static constexpr int radius = 2;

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
  SW_INLINE void advance(Along& along, Up& up, State cells, const Spot<R>& spot) {
    cells = this->half_fallen(cells, spot.row + radius);
    if constexpr (!YFirst) cells = sweep(along, cells, this->x_ratio);
    cells = sweep(up, cells.turned(), this->y_ratio).turned();
    if (!spot.is_due) return;
    if constexpr (YFirst) cells = sweep(along, cells, this->x_ratio);
    this->end_step(spot, cells);
  }
};

/// Both directions from one state; with two stages, as SSP Runge-Kutta. Terms in x and in y meet only in sums
/// of two, so a state that is symmetric about the diagonal stays so exactly.
template <class Eq, class Reconstruction, class Flux, int Stages>
struct Unsplit : CellTraffic<Eq> {
  using CellTraffic<Eq>::CellTraffic;
  using R = typename Eq::Real;
  using State = typename Eq::State;
  static constexpr int radius = 2;

  template <class Delay>
  struct Memory {
    typename Delay::template Of<R, Eq::variables> cell, jump, face, flux, crosswise_jump, crosswise_gain;
  };

  template <class Line>
  SW_INLINE State gain(Line& previous, const State& middle, const State& slopes, R ratio) const {
    const State flux = Flux::between(this->equation, previous.face(middle + slopes), middle - slopes, ratio);
    return ratio * (previous.flux(flux) - flux);
  }

  template <class Along, class Up>
  SW_INLINE void advance(Along& along, Up& up, const State& cells, const Spot<R>& spot) {
    const Eq& equation = this->equation;
    const bool is_second = Stages == 2 && this->step.is_second_stage;
    if (is_second && spot.is_due) {
      for (int variable = 0; variable < Eq::variables; ++variable)
        prefetch(this->step.to + (variable * this->step.plane) + spot.at);
    }
    const State newest = equation.primitive(is_second ? cells : this->half_fallen(cells, spot.row + radius));
    const State east = up.cell(newest);
    State middle = along.cell(east);
    State x_slopes{};
    State y_slopes{};
    if constexpr (Reconstruction::has_slopes) {
      const State x_ahead = east - middle;
      const State y_ahead = along.crosswise_jump(newest - east).turned();
      x_slopes = half_slopes(equation, middle, along.jump(x_ahead), x_ahead);
      y_slopes = half_slopes(equation, middle.turned(), up.jump(y_ahead), y_ahead);
    }
    if constexpr (Reconstruction::takes_half_step) {
      middle = middle - ((this->x_ratio * equation.drift(middle, x_slopes)) +
                         (this->y_ratio * equation.drift(middle.turned(), y_slopes)).turned());
    }
    const State x_gain = up.crosswise_gain(gain(along, middle, x_slopes, this->x_ratio));
    const State y_gain = along.crosswise_gain(gain(up, middle.turned(), y_slopes, this->y_ratio)).turned();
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
