// The benchmarks' inputs, as rules for for_each.
#pragma once

#include <numbers>

#include "device/buffer.hpp"
#include "device/launch.hpp"

namespace shardwork::benchmark {

enum class Cloud : u8 { torus, cube, two_tori };

struct MakePoint {
  Cloud shape;
  Triple<float>* points;

  SW_HD void operator()(i64 index) const {
    const auto uniform = [index](int draw) {
      return static_cast<double>(mix_bits((3 * index) + draw + 1) >> 11) * 0x1p-53;
    };
    Triple<double> point{4095 * uniform(0), 4095 * uniform(1), 4095 * uniform(2)};
    if (shape != Cloud::cube) {
      const double around = 2 * std::numbers::pi * uniform(0);
      const double across = 2 * std::numbers::pi * uniform(1);
      const double radius = 1000 + (400 * cos(across));
      // Half a torus moved far off leaves no dense window, so that every point goes through the hash table.
      const double shift = shape == Cloud::two_tori && uniform(0) < 0.5 ? 1e6 : 0;
      point = {(radius * cos(around)) + shift, radius * sin(around), 400 * sin(across)};
    }
    points[index] = {static_cast<float>(point.x), static_cast<float>(point.y), static_cast<float>(point.z)};
  }
};

inline constexpr int latent_length = 16;

SW_HD inline float normal(u64 purpose, i64 index) {
  const u64 word = random_word(1, purpose, index);
  return sqrtf(-2 * logf((static_cast<float>(word >> 40) + 0.5F) * 0x1p-24F)) *
         cosf(6.2831853F * static_cast<float>(word & 0xffffff) * 0x1p-24F);
}

/// A mixture of 1,000 clusters in 16 dimensions, laid into `length`; or plain noise.
struct MakeVector {
  bool is_mixture;
  i64 length;
  float* values;

  SW_HD void operator()(i64 index) const {
    const i64 row = index / length;
    const auto centre = static_cast<i64>(random_word(1, 0, row) % 1000);
    float value = (is_mixture ? 0.05F : 1) * normal(1, index);
    for (int latent = 0; is_mixture && latent < latent_length; ++latent) {
      const float z =
          normal(2, (centre * latent_length) + latent) + (0.6F * normal(3, (row * latent_length) + latent));
      value += z * normal(4, (latent * length) + (index % length)) / 4;
    }
    values[index] = value;
  }
};

}  // namespace shardwork::benchmark
