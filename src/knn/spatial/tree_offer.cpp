#include "knn/spatial/tree_offer.hpp"

#include "knn/kernels/cpu_math.hpp"
#include "knn/pacing.hpp"

namespace shardwork::knn {
namespace {

#ifdef __x86_64__
/// A ShortList in vector registers. AVX2 has a minimum of float64 but none of 64-bit integers, and without
/// its top bit the key of a distance that is not negative orders as a float64 does.
template <int Slots>
class Avx2List {
 public:
  SW_AVX2 Avx2List(Key* list, int width, bool is_empty) : list_(list), unused_(Slots - width) {
    std::array<double, Slots> slots{};
    for (int slot = 0; slot < Slots; ++slot)
      slots[slot] = slot < unused_ ? -1 : is_empty ? INFINITY : number_of(list[slot - unused_]);
    for (int part = 0; part < parts; ++part) parts_[part] = _mm256_loadu_pd(slots.data() + (4 * part));
  }

  SW_AVX2 float limit() const { return limit_of(key_in(parts_[parts - 1][3])); }
  SW_AVX2 bool take(Key key) {
    const auto number = bits_as<double>(key ^ top_bit);
    const bool enters = number < parts_[parts - 1][3];
    const __m256d keys = _mm256_set1_pd(number);
    __m256d rotated_before = keys;
#pragma GCC unroll 8
    for (__m256d& part : parts_) {
      const __m256d rotated = _mm256_permute4x64_pd(part, 0x93);
      part = _mm256_min_pd(_mm256_max_pd(_mm256_blend_pd(rotated, rotated_before, 1), keys), part);
      rotated_before = rotated;
    }
    return enters;
  }
  SW_AVX2 void finish() const {
    std::array<double, Slots> slots{};
    for (int part = 0; part < parts; ++part) _mm256_storeu_pd(slots.data() + (4 * part), parts_[part]);
    std::transform(slots.begin() + unused_, slots.end(), list_, key_in);
  }

 private:
  static constexpr int parts = Slots / 4;
  static constexpr Key top_bit = Key{1} << 63;

  static double number_of(Key key) { return key == no_key ? INFINITY : bits_as<double>(key ^ top_bit); }
  static Key key_in(double number) { return number == INFINITY ? no_key : bits_as<Key>(number) ^ top_bit; }

  __m256d parts_[parts]{};
  Key* list_;
  int unused_;
};
#else
template <int Slots>
using Avx2List = ShortList<Slots>;
#endif

}  // namespace

void run_on_cpu(Device& device, const TreeOffer& offer) {
  const Pairing& pairing = offer.pairing;
  const i64 grain = items_per_piece(200 * i64{pairing.shape.length} * (pairing.width + 16), 1024);
  const auto run = [&](const auto& rule) {
    parallel_ranges(device.threads(), pairing.queries.rows.size(), grain, [&rule](Range places) {
      const auto local = rule;  // so that stores to the lists cannot alias its fields
      for (i64 place = places.begin; place < places.end; ++place) local(place);
    });
  };
  has_avx2() ? with_offer_rule<Avx2List>(offer, run) : with_offer_rule<ShortList>(offer, run);
}

}  // namespace shardwork::knn
