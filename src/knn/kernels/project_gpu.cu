// A warp projects eight rows. Each lane has a run of the components of them all.
#include <array>

#include "device/cuda/check.hpp"
#include "device/cuda/warp.cuh"
#include "knn/kernels/kernels.hpp"

namespace shardwork::knn {
namespace {

constexpr int project_warps = 8;
constexpr int rows_per_warp = 8;

template <int Count>
struct alignas(4 * lesser(Count, 4)) Floats {
  float values[Count];
};

template <int PerLane>
__global__ void __launch_bounds__(project_warps* warp_size, 2) project_kernel(const Projection projection) {
  __shared__ Floats<rows_per_warp> all_columns[project_warps][warp_size];
  auto& columns = all_columns[warp_in_block()];
  const Shape shape = projection.shape;
  const int lane = lane_number();
  const i64 first_row = warp_in_grid() * rows_per_warp;
  if (first_row >= projection.count) return;
  const auto* basis = reinterpret_cast<const Floats<PerLane>*>(projection.basis) + lane;
  Floats<PerLane> sums[rows_per_warp] = {};
  float squares[rows_per_warp] = {};

  for (int first = 0; first < shape.stride(); first += warp_size) {
    const int count = lesser(warp_size, shape.stride() - first);
    Floats<rows_per_warp> own{};
#pragma unroll
    for (int row = 0; row < rows_per_warp; ++row) {
      const float* values =
          projection.values + (lesser(first_row + row, projection.count - 1) * shape.pitch());
      const float value = centred_column(shape, values, first + lesser(lane, count - 1), projection.centre);
      own.values[row] = lane < count ? value : 0;
      squares[row] = fmaf(own.values[row], own.values[row], squares[row]);
    }
    columns[lane] = own;
    __syncwarp();
#pragma unroll 8
    for (int column = 0; column < count; ++column) {
      const Floats<PerLane> weights = basis[(first + column) * warp_size];
      const Floats<rows_per_warp> values = columns[column];
#pragma unroll
      for (int index = 0; index < rows_per_warp * PerLane; ++index) {
        float& sum = sums[index / PerLane].values[index % PerLane];
        sum = fmaf(values.values[index / PerLane], weights.values[index % PerLane], sum);
      }
    }
    __syncwarp();
  }
#pragma unroll
  for (int row = 0; row < rows_per_warp; ++row) {
    const float total = sum_of_lanes(squares[row]);
    if (first_row + row >= projection.count) return;
    reinterpret_cast<Floats<PerLane>*>(projection.projected)[((first_row + row) * warp_size) + lane] =
        sums[row];
    if (lane == 0) projection.squares[first_row + row] = total;
  }
}

}  // namespace

void run_on_gpu(Device& device, const Projection& projection) {
  static_assert(least_components == warp_size && most_components == 8 * warp_size);
  const std::array kernels{project_kernel<1>, project_kernel<2>, project_kernel<4>, project_kernel<8>};
  const auto blocks = static_cast<unsigned>(divide_up(projection.count, project_warps * rows_per_warp));
  kernels[highest_bit(projection.shape.components /
                      warp_size)]<<<blocks, project_warps * warp_size, 0, stream_of(device)>>>(projection);
  check_launch();
}

}  // namespace shardwork::knn
