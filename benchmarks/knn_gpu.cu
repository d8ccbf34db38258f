// Times knn_graph, at its default options, on vectors that are already on the GPU, and scores 2,000 rows
// against float64. Then times dedup_neighbors. An argument keeps the rows whose name contains it.
// FASHION_MNIST names train-images-idx3-ubyte.gz, if it is not where Debian puts it.
#include <cstdio>
#include <filesystem>
#include <string>

#include "device/algorithms/atomics.hpp"
#include "inputs.cuh"
#include "shardwork/knn.hpp"
#include "timing.hpp"

namespace shardwork::benchmark {
namespace {

constexpr i64 scored_rows = 2000;

enum class Data : u8 { mixture, gaussian, fashion };

std::vector<float> read_fashion_mnist() {
  const char* given = std::getenv("FASHION_MNIST");
  const std::string path =
      given != nullptr ? given : "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz";
  if (!std::filesystem::exists(path)) return {};
  std::vector<u8> bytes(16 + (60000 * 784));
  // NOLINTNEXTLINE(bugprone-command-processor): the path is the user's own
  std::FILE* pipe = popen(("gzip -dc '" + path + "'").c_str(), "r");
  const bool is_whole = pipe != nullptr && std::fread(bytes.data(), 1, bytes.size(), pipe) == bytes.size();
  if (pipe != nullptr) pclose(pipe);
  if (!is_whole) throw FileError(path + ": cannot read");
  return {bytes.begin() + 16, bytes.end()};
}

/// An entry is right if fewer than k rows are nearer than it by more than 1e-5.
struct Scoring {
  const float* values;
  i64 rows;
  i64 length;
  i64 k;
  const i32* indices;
  double* listed;
  u32* nearer;

  SW_HD i64 scored(i64 number) const { return number * rows / scored_rows; }
  SW_HD double distance(i64 a, i64 b) const {
    double sum = 0;
    for (i64 column = 0; column < length; column += 4) {
      const float4 x = *reinterpret_cast<const float4*>(values + (a * length) + column);
      const float4 y = *reinterpret_cast<const float4*>(values + (b * length) + column);
      for (const double step : {double{x.x} - y.x, double{x.y} - y.y, double{x.z} - y.z, double{x.w} - y.w})
        sum += step * step;
    }
    return sqrt(sum);
  }
};

struct MeasureListed : Scoring {
  SW_HD void operator()(i64 index) const {
    const i64 row = scored(index / k);
    listed[index] = distance(row, indices[(row * k) + (index % k)]);
  }
};

// A warp takes 4 scored rows by 8 others, so that it reads few lines.
struct CountNearer : Scoring {
  SW_HD void operator()(i64 index) const {
    const i64 number = index / 8 % scored_rows;
    const i64 other = (index / 8 / scored_rows * 8) + (index % 8);
    if (other >= rows || other == scored(number)) return;
    const double beaten = distance(scored(number), other) * (1 + 1e-5);
    for (i64 place = k - 1; place >= 0 && beaten < listed[(number * k) + place] * (1 + 1e-5); --place) {
      if (beaten < listed[(number * k) + place]) atomic_add(nearer + (number * k) + place, 1);
    }
  }
};

double recall_of(Device& device, const ArrayView& vectors, const KnnGraph& graph) {
  const i64 k = graph.info().k;
  const Slice indices = graph.indices().joined(device.location());
  const Buffer<double> listed(device, scored_rows * k);
  const auto nearer = Buffer<u32>::zeroed(device, listed.size());
  const Scoring scoring{static_cast<const float*>(vectors.data), vectors.rows,  vectors.columns, k,
                        static_cast<const i32*>(indices.data),   listed.data(), nearer.data()};
  for_each(device, listed.size(), MeasureListed{scoring});
  for_each(device, round_up(vectors.rows, 8) * scored_rows, CountNearer{scoring});
  const auto right = std::ranges::count_if(nearer.to_vector(), [&](u32 count) { return count < k; });
  return static_cast<double>(right) / static_cast<double>(listed.size());
}

struct Workload {
  std::string name;
  Data data;
  i64 rows;
  i64 length;
  i64 k;
  bool exact = false;
  int shards = 1;
};

// Exact search takes every dot product, at best at the 1,979 T int8 operations a second of an H100's data
// sheet.
double limit_for(const Workload& workload, const KnnInfo& info) {
  if (info.method == KnnMethod::exact)
    return static_cast<double>(2 * workload.rows * workload.rows * workload.length) / 1979e9;
  return limit_ms(workload.rows * ((4 * workload.length) + (8 * workload.k)));
}

void run(Device& device, const Workload& workload) {
  Buffer<float> values(device, workload.rows * workload.length);
  if (workload.data == Data::fashion) {
    values = Buffer<float>::copy_of(device, read_fashion_mnist());
  } else {
    for_each(device, values.size(),
             MakeVector{workload.data == Data::mixture, workload.length, values.data()});
  }
  device.synchronize();
  if (values.size() == 0) {
    std::printf("| %s | skipped: the file is absent |\n", workload.name.c_str());
    return;
  }
  const ArrayView vectors = view_of(values.data(), workload.rows, workload.length, device.location());
  KnnOptions options;
  options.k = workload.k;
  options.exact = workload.exact;
  options.execution.shards = workload.shards;
  std::optional<KnnGraph> graph;
  const Timing timing = time_call([&] { return std::exchange(graph, knn_graph(vectors, options)); }, 5);
  if (!graph) return;
  const KnnInfo& info = graph->info();
  std::printf("| %s | %.1f | %.1f to %.1f | %.2f | %.4f | %.4f | %s | %d | %d | %.0f | %.0f | %s |\n",
              workload.name.c_str(), timing.median_ms, timing.least_ms, timing.most_ms,
              limit_for(workload, info), recall_of(device, vectors, *graph), info.recall,
              info.method == KnnMethod::exact ? "exact" : "cells", info.probes, info.rounds,
              static_cast<double>(graph->report().peak_bytes) / 1e6,
              static_cast<double>(graph->report().bytes_exchanged) / 1e6, graph->digest().text().c_str());
  std::fflush(stdout);
}

// About a quarter of a row's candidates are repeats.
struct DrawCandidate {
  i64 rows;
  i64 columns;
  i32* ids;

  SW_HD void operator()(i64 index) const {
    ids[index] = static_cast<i32>(random_word(index / columns, 0, random_word(1, 5, index) % 160) % rows);
  }
};

void time_dedup(Device& device) {
  constexpr i64 rows = 2'500'000;
  constexpr i64 columns = 96;
  const Buffer<i32> ids(device, rows * columns);
  for_each(device, ids.size(), DrawCandidate{rows, columns, ids.data()});
  const std::vector<i32> on_host = ids.to_vector();
  for (const bool streams : {false, true}) {
    const ArrayView view = streams ? view_of(on_host.data(), rows, columns)
                                   : view_of(ids.data(), rows, columns, device.location());
    const DedupOptions options{56, 0, {"cuda:0", 1, streams ? 256 << 20 : 0, nullptr, nullptr}};
    const Timing timing = time_call([&] { return dedup_neighbors(view, options); });
    const NeighborLists lists = dedup_neighbors(view, options);
    std::printf("| dedup, 2.5M x 96 to 56, %s | %.2f | %.2f to %.2f | | | | | | | %.0f | | %s |\n",
                streams ? "host to host in 256 MiB" : "on the device", timing.median_ms, timing.least_ms,
                timing.most_ms, static_cast<double>(lists.report().peak_bytes) / 1e6,
                lists.digest().text().c_str());
  }
}

void run_all(const std::string& filter) {
  const std::vector<Workload> workloads = {
      {"mixture 1M x 128, k 32, default", Data::mixture, 1'000'000, 128, 32},
      {"mixture 2.5M x 128, k 56, default", Data::mixture, 2'500'000, 128, 56},
      {"mixture 2.5M x 128, k 56, 4 shards", Data::mixture, 2'500'000, 128, 56, false, 4},
      {"mixture 10M x 128, k 32", Data::mixture, 10'000'000, 128, 32},
      {"Fashion-MNIST 60k x 784, k 32", Data::fashion, 60'000, 784, 32},
      {"mixture 1M x 128, k 32, exact", Data::mixture, 1'000'000, 128, 32, true},
      {"Gaussian 1M x 16, k 32", Data::gaussian, 1'000'000, 16, 32},
      {"Gaussian 200k x 768, k 32", Data::gaussian, 200'000, 768, 32},
  };
  const auto device = Device::open(Location::cuda());
  std::puts(
      "| input | ms | range | limit, ms | recall | reported | method | probes | rounds | peak, MB | "
      "exchanged, MB | "
      "digest |");
  std::puts("|---|---|---|---|---|---|---|---|---|---|---|---|");
  for (const Workload& workload : workloads) {
    if (workload.name.find(filter) != std::string::npos) run(*device, workload);
  }
  if (std::string("dedup").find(filter) != std::string::npos) time_dedup(*device);
}

}  // namespace
}  // namespace shardwork::benchmark

int main(int count, char** arguments) {
  return shardwork::benchmark::run_main(count, arguments, shardwork::benchmark::run_all);
}
