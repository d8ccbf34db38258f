// Builds from host memory under a budget, beside the time to move the input and the result over the bus from
// pinned memory. A second thread watches the GPU's free memory. It needs 64 GB on the host. An argument keeps
// the rows whose name contains it.
#include <atomic>
#include <cstdio>
#include <functional>
#include <iomanip>
#include <map>
#include <string>
#include <thread>

#include "inputs.cuh"
#include "shardwork/graph.hpp"
#include "shardwork/knn.hpp"
#include "shardwork/voxels.hpp"
#include "timing.hpp"

namespace shardwork::benchmark {
namespace {

i64 free_gpu_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check_cuda(cudaMemGetInfo(&free, &total), "asking for free memory");
  return static_cast<i64>(free);
}

double pinned_bytes_a_second(Device& device) {
  const Buffer<u8> buffer(device, i64{1} << 29);
  const Block pinned(pinned_blocks(), buffer.size());
  const Timing timing = time_call(
      [&] { return device.copy_in(buffer.data(), pinned.data(), Location::host(), buffer.size()), 0; }, 5);
  return static_cast<double>(buffer.size()) / timing.median_ms * 1e3;
}

struct Built {
  Report report;
  Digest digest;
  i64 result_bytes;
};

/// Of the first so many rows of the input.
using Build = std::function<Built(i64 rows, const Execution&)>;

/// What all rows share.
struct Bench {
  double bus_bytes_a_second;
  std::string growth_rows;
};

/// The budget must make both sizes work in passes.
void measure_growth(Bench& bench, const std::string& name, i64 rows, i64 budget, const Build& build) {
  const auto seconds = [&](i64 some) {
    return build(some, {"cuda:0", 1, budget, nullptr, nullptr}).report.seconds;
  };
  const double of_tenth = seconds(rows / 10);
  const double of_all = seconds(rows);
  bench.growth_rows +=
      message("| ", name.substr(0, name.find(':')), " | ", rows, " | ", budget >> 20, " | ",
              std::setprecision(3), of_all, " | ", of_tenth, " | ", of_all / of_tenth, " |\n");
}

void run(const std::string& name, i64 rows, i64 input_bytes, i64 budget, const Bench& bench,
         const Build& build) {
  const Built freely = build(rows, {"cuda:0", 1, 0, nullptr, nullptr});
  release_cached_memory();
  const i64 before = free_gpu_bytes();
  std::atomic<i64> least = before;
  std::jthread watcher([&](const std::stop_token& stop) {
    for (; !stop.stop_requested(); std::this_thread::sleep_for(std::chrono::milliseconds(10)))
      least = lesser<i64>(least, free_gpu_bytes());
  });
  std::map<std::string, double> stages;
  std::string current = "starting";
  auto since = std::chrono::steady_clock::now();
  const auto note_stage = [&](std::string_view stage, double /*fraction*/) {
    const auto now = std::chrono::steady_clock::now();
    stages[std::exchange(current, stage)] +=
        std::chrono::duration<double>(now - std::exchange(since, now)).count();
  };
  const Built built = build(rows, {"cuda:0", 1, budget, nullptr, note_stage});
  watcher = {};
  const double transfer = static_cast<double>(input_bytes + built.result_bytes) / bench.bus_bytes_a_second;
  std::printf("| %s | %ld | %ld | %ld | %.2f | %.2f | %.1f | %.2f | %ld | %s |\n", name.c_str(), budget >> 20,
              built.report.peak_bytes >> 20, (before - lesser<i64>(least, free_gpu_bytes())) >> 20,
              built.report.seconds, transfer, built.report.seconds / transfer, freely.report.seconds,
              freely.report.peak_bytes >> 20, built.digest == freely.digest ? "same" : "DIFFERENT");
  for (const auto& [stage, seconds] : stages) std::fprintf(stderr, "  %s: %.2f s\n", stage.c_str(), seconds);
  std::fflush(stdout);
}

template <class T, class Make>
Buffer<T> made_on_host(Device& device, i64 count, const Make& make) {
  auto values = Buffer<T>::result(*Device::open(Location::host()), count);
  const Buffer<T> made(device, count);
  make(made.data());
  device.download(values.data(), made.data(), made.bytes());
  return values;
}

void run_voxels(Device& device, Bench& bench, i64 count, GridKind kind, i64 budget, i64 growth_budget,
                const std::string& name) {
  const auto points = made_on_host<Triple<float>>(
      device, count, [&](auto* made) { for_each(device, count, MakePoint{Cloud::torus, made}); });
  const Build build = [&](i64 rows, const Execution& execution) {
    VoxelOptions options;
    options.grid = kind;
    options.execution = execution;
    const VoxelGrid grid = voxelize(view_of(&points.data()->x, rows, 3), options);
    return Built{grid.report(), grid.digest(), grid.info().bytes};
  };
  run(name, count, points.bytes(), budget, bench, build);
  measure_growth(bench, name, count, growth_budget, build);
}

void run_graph(Bench& bench, const std::string& name) {
  RmatOptions rmat;
  rmat.scale = 26;
  rmat.execution.device = "cuda:0";
  RmatEdges edges = rmat_edges(rmat);
  for (ShardedArray* ends : {&edges.sources, &edges.targets}) ends->slices = {ends->joined(Location::host())};
  const Build build = [&](i64 rows, const Execution& execution) {
    EdgeList list;
    list.sources = view_of(static_cast<const i64*>(edges.sources.slices.front().data), rows, 1);
    list.targets = view_of(static_cast<const i64*>(edges.targets.slices.front().data), rows, 1);
    GraphOptions options;
    options.order = VertexOrder::degree;
    options.execution = execution;
    const Graph graph = build_graph(list, options);
    return Built{graph.report(), graph.digest(), (4 * graph.info().edges) + (16 * graph.info().vertices)};
  };
  const i64 count = edges.sources.total_rows;
  run(name, count, 16 * count, i64{4} << 30, bench, build);
  measure_growth(bench, name, count, i64{1} << 30, build);
}

void run_knn(Device& device, Bench& bench, const std::string& name) {
  constexpr i64 count = 10'000'000;
  const auto values = made_on_host<float>(
      device, count * 128, [&](float* made) { for_each(device, count * 128, MakeVector{true, 128, made}); });
  const Build build = [&](i64 rows, const Execution& execution) {
    KnnOptions options;
    options.k = 32;
    options.execution = execution;
    const KnnGraph graph = knn_graph(view_of(values.data(), rows, 128), options);
    return Built{graph.report(), graph.digest(), rows * 32 * 8};
  };
  run(name, count, values.bytes(), i64{4} << 30, bench, build);
  measure_growth(bench, name, count / 5, 256 << 20, build);
}

void run_all(const std::string& filter) {
  const auto device = Device::open(Location::cuda());
  Bench bench{pinned_bytes_a_second(*device), {}};
  std::printf("The bus moved %.1f GB/s from pinned memory.\n\n", bench.bus_bytes_a_second / 1e9);
  std::puts(
      "| input | budget MiB | counted | seen from outside | s | bare transfer s | ratio | s freely | MiB "
      "freely | bytes |");
  std::puts("|---|---|---|---|---|---|---|---|---|---|");
  const auto when_wanted = [&](const std::string& name, const auto& work) {
    if (name.find(filter) != std::string::npos) work(name);
  };
  when_wanted("index grid: torus, 2G points", [&](const auto& name) {
    run_voxels(*device, bench, 2'000'000'000, GridKind::index, i64{2} << 30, i64{2} << 30, name);
  });
  when_wanted("Point grid: torus, 100M points", [&](const auto& name) {
    run_voxels(*device, bench, 100'000'000, GridKind::points, 500 << 20, 100 << 20, name);
  });
  when_wanted("graph: scale 26", [&](const auto& name) { run_graph(bench, name); });
  when_wanted("knn: mixture 10M x 128, k 32", [&](const auto& name) { run_knn(*device, bench, name); });
  std::puts(
      "\n| input | rows | budget MiB | s | a tenth of the rows, s | ratio |\n|---|---|---|---|---|---|");
  std::fputs(bench.growth_rows.c_str(), stdout);
}

}  // namespace
}  // namespace shardwork::benchmark

int main(int count, char** arguments) {
  return shardwork::benchmark::run_main(count, arguments, shardwork::benchmark::run_all);
}
