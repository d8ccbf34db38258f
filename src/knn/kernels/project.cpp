// The CPU projects four rows at a time, so that they share each load of the basis.
#include <vector>

#include "knn/kernels/cpu_math.hpp"

namespace shardwork::knn {
namespace {

constexpr int rows_at_once = 4;
constexpr int components_at_once = 16;

/// `centred` is scratch for so many rows.
__attribute__((always_inline)) inline void project_rows(const Projection projection, Range rows,
                                                        float* centred) {
  const Shape shape = projection.shape;
  const int stride = shape.stride();
  for (i64 row = 0; row < rows.size(); ++row) {
    float* own = centred + (row * stride);
    centre_row(shape, projection.values + ((rows.begin + row) * shape.pitch()), projection.centre, own);
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int column = 0; column < stride; ++column) squares += own[column] * own[column];
    projection.squares[rows.begin + row] = squares;
  }
  using Eight = float __attribute__((vector_size(32), aligned(4)));
  for (int first = 0; first < shape.components; first += components_at_once) {
    Eight sums[rows_at_once][2] = {};
    for (int column = 0; column < stride; ++column) {
      const auto* weights =
          reinterpret_cast<const Eight*>(projection.basis + (column * shape.components) + first);
      for (int row = 0; row < rows_at_once; ++row) {
        for (int half = 0; half < 2; ++half)
          sums[row][half] += centred[(row * stride) + column] * weights[half];
      }
    }
    for (int row = 0; row < rows_at_once; ++row) {
      if (row >= rows.size()) break;
      auto* projected =
          reinterpret_cast<Eight*>(projection.projected + ((rows.begin + row) * shape.components) + first);
      for (int half = 0; half < 2; ++half) projected[half] = sums[row][half];
    }
  }
}

void project_plainly(const Projection& projection, Range rows, float* centred) {
  project_rows(projection, rows, centred);
}

SW_AVX2 void project_with_avx2(const Projection& projection, Range rows, float* centred) {
  project_rows(projection, rows, centred);
}

}  // namespace

void run_on_cpu(Device& device, const Projection& projection) {
  const auto project = has_avx2() ? project_with_avx2 : project_plainly;
  parallel_ranges(device.threads(), projection.count, 128, [&](Range rows) {
    std::vector<float> centred(std::size_t{rows_at_once} * projection.shape.stride());
    for (i64 first = rows.begin; first < rows.end; first += rows_at_once)
      project(projection, overlap({first, first + rows_at_once}, rows), centred.data());
  });
}

}  // namespace shardwork::knn
