// How every scheme goes through a tile: up a strip of columns, row by row, reading and writing each cell
// once.
//
// A stepper sees one new cell at a time and looks only backwards, through delays: a delay takes a value, and
// gives what it was given for the previous column, or row. So the stepper's result is for the cell `reach`
// columns and rows behind. On a GPU a warp holds a row of the strip: a delay along it is a shuffle, and one
// up it a register.
#pragma once

#include "device/algorithms/atomics.hpp"
#include "flow/stepping/step.hpp"

// nvcc compiles the march for the GPU alone.
#ifdef __CUDACC__
#define SW_MARCH __device__ __forceinline__
#else
#define SW_MARCH SW_INLINE
#endif

namespace shardwork::flow {

/// The delay up a column. Along a row of a CPU, with `IsShifted`, it also moves values to the next lane.
template <bool IsShifted>
struct HeldDelay {
  template <class R, int Size>
  struct Of {
    Vec<R, Size> held;

    SW_INLINE Vec<R, Size> operator()(const Vec<R, Size>& now) {
      const auto before =
          Vec<R, Size>::of([&](int i) { return IsShifted ? now[i].after(held[i]) : held[i]; });
      held = now;
      return before;
    }
  };
};

/// The cells that a stepper's result is for.
template <class R>
struct Spot {
  i64 at;  ///< in a plane
  i64 row;
  i64 strip_start;  ///< the column whose `offset` is 0
  R offset;
  typename R::Mask is_own;  ///< of the columns
  bool is_due;              ///< false while the delays fill

  SW_INLINE typename R::Mask lies_in(Range columns) const {
    const auto near = [&](i64 column) {
      return R(static_cast<typename R::Scalar>(
          static_cast<int>(greater<i64>(-1, lesser<i64>(column - strip_start, 4096)))));
    };
    return (near(columns.begin) <= offset) & (offset < near(columns.end));
  }
};

/// Cuts a step's boxes into tiles.
struct Tiling {
  i64 columns;
  i64 rows;

  SW_INLINE i64 tiles_in(Box box) const {
    return divide_up(box.columns.size(), columns) * divide_up(box.rows.size(), rows);
  }

  SW_INLINE i64 count(const Box (&boxes)[4]) const {
    i64 tiles = 0;
    for (const Box& box : boxes) tiles += tiles_in(box);
    return tiles;
  }

  /// Empty beyond the last.
  SW_INLINE Box tile(const Box (&boxes)[4], i64 number) const {
    for (const Box& box : boxes) {
      if (number < tiles_in(box)) {
        const i64 strips = divide_up(box.columns.size(), columns);
        const Box first{{box.columns.begin, box.columns.begin + columns},
                        {box.rows.begin, box.rows.begin + rows}};
        return overlap(box, first.moved(number % strips * columns, number / strips * rows));
      }
      number -= tiles_in(box);
    }
    return {};
  }
};

/// `Strip` is a device's way to hold a row: `groups` groups of lanes for each thread, and the delay along
/// them.
template <class Stepper, class Strip, class T>
SW_MARCH void march(const Step<T>& step, Box tile) {
  using R = typename Stepper::Real;
  Stepper stepper(step, tile);
  if (Strip::all_agree(stepper.may_skip(tile))) return;
  typename Stepper::template Memory<typename Strip::Delay> west{};
  typename Stepper::template Memory<HeldDelay<false>> south[Strip::groups] = {};
  const auto end = static_cast<int>(tile.columns.size()) + (2 * reach);
  const int groups = Strip::groups == 1 ? 1 : static_cast<int>(divide_up(end, R::width));
  const auto rows = static_cast<int>(tile.rows.size()) + (2 * reach);
  const i64 strip_start = tile.columns.begin - (2 * reach);
  const R lane_numbers = R::of([](int lane) { return static_cast<T>(lane); });
  const i64 lead = reach * (step.pitch + 1);

  // The next cells are on their way while these are worked on.
  i64 row_start = ((tile.rows.begin - (2 * reach)) * step.pitch) + strip_start;
  auto coming = stepper.load(row_start + lead + Strip::offset_of(0));
  Strip::for_rows(rows, [&](int done) {
    for (int group = 0; group < groups; ++group) {
      const auto cells = coming;
      const bool ends_row = group + 1 == groups;
      coming = stepper.load(row_start + lead +
                            (ends_row ? step.pitch + Strip::offset_of(0) : Strip::offset_of(group + 1)));
      const R offset = lane_numbers + static_cast<T>(Strip::offset_of(group));
      const Spot<R> spot{row_start + Strip::offset_of(group),
                         tile.rows.begin + done - (2 * reach),
                         strip_start,
                         offset,
                         (R(2 * reach) <= offset) & (offset < static_cast<T>(end)),
                         done >= 2 * reach};
      stepper.advance(west, south[group], cells, spot);
    }
    row_start += step.pitch;
  });

  T rate = 0;
  for (int lane = 0; lane < R::width; ++lane) rate = scalar::larger(rate, stepper.fastest[lane]);
  rate = Strip::largest(rate);
  if (Strip::is_first()) atomic_max(&step.tally->rate_bits, bits_as<u64>(static_cast<double>(rate)));
  stepper.finish(tile, rate);
}

}  // namespace shardwork::flow
