// R-MAT edges. Each level of each edge draws 32 bits from a hash of (seed, edge, level).
#include <cmath>

#include "device/buffer.hpp"
#include "device/launch.hpp"
#include "device/message.hpp"
#include "shardwork/graph.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

constexpr int largest_scale = 62;
constexpr u64 golden = 0x9e3779b97f4a7c15;

// One to one on 63 bits: each step can be undone.
SW_HD u64 scrambled(u64 id, u64 key) {
  constexpr u64 mask = ~u64{0} >> 1;
  id = (id + key) & mask;
  id = (id ^ (id >> 30)) * 0xbf58476d1ce4e5b9 & mask;
  id = (id ^ (id >> 27)) * 0x94d049bb133111eb & mask;
  return id ^ (id >> 31);
}

struct MakeEdge {
  int scale;
  Triple<u64> limits;  // a, a + b and a + b + c, of 2^32
  bool scramble;
  u64 key;
  i64 first_edge;
  i64* sources;
  i64* targets;

  SW_HD void operator()(i64 index) const {
    const u64 stream = mix_bits(key + ((first_edge + index) * golden));
    u64 source = 0;
    u64 target = 0;
    u64 bits = 0;
    for (int level = 0; level < scale; ++level) {
      bits = level % 2 == 0 ? mix_bits(stream + ((level + 1) * golden)) : bits >> 32;
      const u64 draw = bits & 0xffffffff;
      const int quadrant =
          (draw >= limits.x ? 1 : 0) + (draw >= limits.y ? 1 : 0) + (draw >= limits.z ? 1 : 0);
      source = source << 1 | quadrant >> 1;
      target = target << 1 | (quadrant & 1);
    }
    sources[index] = static_cast<i64>(scramble ? scrambled(source, key) : source);
    targets[index] = static_cast<i64>(scramble ? scrambled(target, key) : target);
  }
};

i64 checked_edge_count(const RmatOptions& options) {
  if (options.scale < 0 || options.scale > largest_scale) {
    throw InputError(message("the scale must be between 0 and ", largest_scale, ", not ", options.scale));
  }
  const auto [a, b, c] = options.quadrants;
  if (!(a >= 0 && b >= 0 && c >= 0 && a + b + c <= 1 + 1e-12))
    throw InputError("the quadrants' chances must be at least 0, and sum to 1 at most");
  const i64 edges = options.edges.value_or(i64{16} << lesser(options.scale, 58));
  if (edges < 0) throw InputError("the number of edges cannot be negative");
  return edges;
}

}  // namespace

RmatEdges rmat_edges(const RmatOptions& options) {
  const auto make = [&](Communicator& team) {
    const Range mine = even_share(checked_edge_count(options), team.rank(), team.size());
    auto sources = Buffer<i64>::result(team.device(), mine.size());
    if (!team.device().is_cuda()) team.device().check_result_fits(2 * sources.bytes());
    auto targets = Buffer<i64>::result(team.device(), mine.size());
    const auto [a, b, c] = options.quadrants;
    const auto limit = [](double chance) { return static_cast<u64>(std::round(chance * 0x1p32)); };
    for_each(team.device(), mine.size(),
             MakeEdge{options.scale,
                      {limit(a), limit(a + b), limit(a + b + c)},
                      options.scramble,
                      mix_bits(options.seed + golden),
                      mine.begin,
                      sources.data(),
                      targets.data()});
    return std::pair(to_slice(std::move(sources), mine.begin), to_slice(std::move(targets), mine.begin));
  };
  RmatEdges edges;
  for (const auto& [sources, targets] : Team(options.execution).collect(make)) {
    edges.sources.slices.push_back(sources);
    edges.targets.slices.push_back(targets);
  }
  edges.sources.total_rows = edges.targets.total_rows = checked_edge_count(options);
  return edges;
}

EdgeList RmatEdges::list() const {
  EdgeList edges;
  for (const Slice& slice : sources.slices) edges.sources.add(slice.view());
  for (const Slice& slice : targets.slices) edges.targets.add(slice.view());
  return edges;
}

}  // namespace shardwork
