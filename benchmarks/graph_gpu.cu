// Times build_graph on R-MAT edges that are already on the GPU: 16 a vertex, ids scrambled to 63 bits, degree
// order. Beside it, CUB's sort of as many keys of the same width. An argument keeps the rows whose name
// contains it.
#include <cstdio>
#include <string>

#include "device/algorithms/algorithms.hpp"
#include "device/launch.hpp"
#include "shardwork/graph.hpp"
#include "timing.hpp"

namespace shardwork::benchmark {
namespace {

enum class Shape : u8 { rmat, star, multiples };

struct Reshape {
  Shape shape;
  i64* sources;
  i64* targets;

  SW_HD void operator()(i64 edge) const {
    if (shape == Shape::star && mix_bits(edge) % 2 == 0) sources[edge] = 1;
    if (shape != Shape::multiples) return;
    sources[edge] <<= 32;
    targets[edge] <<= 32;
  }
};

struct RandomKey {
  u64* keys;

  SW_HD void operator()(i64 index) const { keys[index] = mix_bits(index); }
};

struct Workload {
  std::string name;
  int scale;
  int shards = 1;
  Shape shape = Shape::rmat;
  bool symmetrize = false;
};

double bare_sort_ms(Device& device, i64 count, int bits) {
  Buffer<u64> keys(device, count);
  const auto fill = [&] {
    for_each(device, count, RandomKey{keys.data()});
    device.synchronize();
    return 0;
  };
  const auto fill_and_sort = [&] {
    fill();
    sort_keys(keys, bits);
    device.synchronize();
    return 0;
  };
  return time_call(fill_and_sort).median_ms - time_call(fill).median_ms;
}

void run(const Workload& workload) {
  const auto device = Device::open(Location::cuda());
  RmatOptions rmat;
  rmat.scale = workload.scale;
  rmat.scramble = workload.shape != Shape::multiples;
  rmat.execution.device = "cuda:0";
  rmat.execution.shards = workload.shards;
  const RmatEdges edges = rmat_edges(rmat);
  const Slice& sources = edges.sources.slices.front();
  for_each(*device, sources.rows,
           Reshape{workload.shape, static_cast<i64*>(sources.data),
                   static_cast<i64*>(edges.targets.slices.front().data)});
  device->synchronize();
  GraphOptions options;
  options.order = VertexOrder::degree;
  options.symmetrize = workload.symmetrize;
  options.execution = rmat.execution;

  const Timing timing = time_call([&] { return build_graph(edges.list(), options); });
  const Graph graph = build_graph(edges.list(), options);
  const GraphInfo& info = graph.info();
  i64 largest = 0;
  for (int shard = 0; shard < workload.shards; ++shard)
    largest = greater(largest, info.shard_edges[shard + 1] - info.shard_edges[shard]);
  const auto count = static_cast<double>(edges.sources.total_rows);
  const bool is_plain = workload.shards == 1 && workload.shape == Shape::rmat && !workload.symmetrize;
  const std::string sort =
      is_plain ? std::to_string(bare_sort_ms(*device, info.edges, 2 * (highest_bit(info.vertices) + 1))) : "";
  std::printf("| %s | %ld | %.2f | %.2f to %.2f | %.2f | %.4s | %.1f | %.1f%% | %.0f | %s |\n",
              workload.name.c_str(), info.vertices, timing.median_ms, timing.least_ms, timing.most_ms,
              limit_ms((16 * edges.sources.total_rows) + (4 * info.edges) + (16 * info.vertices)),
              sort.c_str(), static_cast<double>(graph.report().peak_bytes) * workload.shards / count,
              100 * static_cast<double>(largest) / static_cast<double>(info.edges),
              static_cast<double>(graph.report().bytes_exchanged) / 1e6, graph.digest().text().c_str());
  std::fflush(stdout);
}

void run_all(const std::string& filter) {
  const std::vector<Workload> workloads = {
      {"scale 22, plain", 22},
      {"scale 24, plain", 24},
      {"scale 24, half the edges from one vertex", 24, 1, Shape::star},
      {"scale 24, ids are multiples of 2^32", 24, 1, Shape::multiples},
      {"scale 24, symmetrized and merged", 24, 1, Shape::rmat, true},
      {"scale 26, plain", 26},
      {"scale 26, 4 shards", 26, 4},
  };
  std::puts(
      "| input | vertices | ms | range | limit, ms | bare sort, ms | peak bytes an edge | largest share | "
      "exchanged, MB | digest |");
  std::puts("|---|---|---|---|---|---|---|---|---|---|");
  for (const Workload& workload : workloads) {
    if (workload.name.find(filter) != std::string::npos) run(workload);
  }
}

}  // namespace
}  // namespace shardwork::benchmark

int main(int count, char** arguments) {
  return shardwork::benchmark::run_main(count, arguments, shardwork::benchmark::run_all);
}
