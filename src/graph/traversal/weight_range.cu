#include "graph/traversal/weight_range.hpp"

#include <cmath>

#include "device/algorithms/atomics.hpp"
#include "device/launch.hpp"
#include "device/message.hpp"

namespace shardwork::graph {
namespace {

// The exponent and eight bits of the mantissa serve as a weight's logarithm.
constexpr int logarithm_shift = 44;
constexpr i64 segment_edges = 8192;

// Weights that are not negative order as their bits do.
struct Statistics {
  u64 largest_bits;
  u64 inverted_first_bad;
  u64 logarithms;
  u64 counted;

  SW_HD static Statistics identity() { return {}; }
  SW_HD void merge(const Statistics& other) {
    largest_bits = greater(largest_bits, other.largest_bits);
    inverted_first_bad = greater(inverted_first_bad, other.inverted_first_bad);
    logarithms += other.logarithms;
    counted += other.counted;
  }
};

struct InspectWeights {
  using Value = Statistics;
  Weights weights;
  i64 edges;
  Infinity infinity;
  Statistics* all;

  SW_HD Range items(i64 segment) const {
    return {segment * segment_edges, lesser(edges, (segment + 1) * segment_edges)};
  }
  SW_HD Statistics load(i64 edge) const {
    const double weight = weights[edge];
    const bool is_infinite = weight == INFINITY;
    if (!(weight >= 0) || (is_infinite && infinity == Infinity::refused))
      return {0, ~static_cast<u64>(edge), 0, 0};
    if (weight == 0 || is_infinite) return {};
    return {bits_as<u64>(weight), 0, bits_as<u64>(weight) >> logarithm_shift, 1};
  }
  SW_HD void store(i64 /*segment*/, const Statistics& seen) const {
    atomic_max(&all->largest_bits, seen.largest_bits);
    atomic_max(&all->inverted_first_bad, seen.inverted_first_bad);
    atomic_add(&all->logarithms, seen.logarithms);
    atomic_add(&all->counted, seen.counted);
  }
};

double weight_at(Device& device, const Slice& weights, i64 edge) {
  if (weights.dtype == Dtype::float32)
    return download_one(device, static_cast<const float*>(weights.data) + edge);
  return download_one(device, static_cast<const double*>(weights.data) + edge);
}

}  // namespace

WeightRange check_weights(Communicator& team, const GraphPart& part, const char* operation,
                          Infinity infinity) {
  if (!part.info.weighted) return {};
  Device& device = team.device();
  const i64 edges = part.neighbors.rows;
  const auto found = Buffer<Statistics>::zeroed(device, 1);
  reduce_segments(device, divide_up(edges, segment_edges),
                  InspectWeights{part.weight_view(), edges, infinity, found.data()});
  const Statistics mine = found.read(0);
  if (mine.inverted_first_bad != 0) {
    const auto edge = static_cast<i64>(~mine.inverted_first_bad);
    throw InputError(message(operation, " needs weights that are ",
                             infinity == Infinity::refused ? "finite and " : "",
                             "not negative, but stored edge ", part.neighbors.offset + edge, " has ",
                             weight_at(device, part.weights, edge)));
  }
  Statistics all{};
  for (const Statistics& shard : team.gather(mine)) all.merge(shard);
  if (all.counted == 0) return {};
  const u64 mean_logarithm = greater<u64>(1, all.logarithms / all.counted);
  return {bits_as<double>(all.largest_bits), bits_as<double>(mean_logarithm << logarithm_shift)};
}

}  // namespace shardwork::graph
