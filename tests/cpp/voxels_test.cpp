// The C++ API against a std::map. These tests reach every kernel, and are the ones that the sanitizers run.
#include "shardwork/voxels.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "device/buffer.hpp"
#include "shardwork/workflows.hpp"
#include "support.hpp"

namespace shardwork {
namespace {

ON_EACH_DEVICE(VoxelsTest);

using Voxel = std::array<i32, 3>;

// NanoVDB's order, spelled out: upper node, lower node, leaf, voxel.
struct TreeOrder {
  bool operator()(const Voxel& left, const Voxel& right) const {
    for (const int shift : {12, 7, 3, 0}) {
      for (int axis = 0; axis < 3; ++axis) {
        if (left[axis] >> shift != right[axis] >> shift) return left[axis] < right[axis];
      }
    }
    return false;
  }
};

// A dense blob across the origin. Every `stray_step`th point is up to 3,000 voxels off; all are multiples of
// 1/8.
template <class T>
std::vector<T> cloud(i64 count, i64 stray_step) {
  std::vector<T> xyz;
  for (i64 value = 0; value < 3 * count; ++value) {
    const i64 span = value / 3 % stray_step == 1 ? 48'000 : 240;
    const i64 eighths = static_cast<i64>(mix_bits(value) % span) - (span / 2);
    xyz.push_back(static_cast<T>(eighths) / 8);
  }
  return xyz;
}

template <class T>
struct Expected {
  std::vector<i32> coords;
  std::vector<i64> counts;
  std::vector<i64> indices;
  std::vector<double> sums;
  std::vector<T> points;

  explicit Expected(const std::vector<T>& xyz) : indices(xyz.size() / 3) {
    std::map<Voxel, std::vector<std::size_t>, TreeOrder> members;
    const auto index = [&](std::size_t at) { return static_cast<i32>(std::floor(double{xyz[at]} + 0.5)); };
    for (std::size_t at = 0; at < xyz.size(); at += 3)
      members[{index(at), index(at + 1), index(at + 2)}].push_back(at);
    for (const auto& [voxel, starts] : members) {
      coords.insert(coords.end(), voxel.begin(), voxel.end());
      sums.resize(coords.size());
      for (const std::size_t at : starts) {
        indices[at / 3] = std::ssize(counts);
        points.insert(points.end(), &xyz[at], &xyz[at] + 3);
        for (int axis = 0; axis < 3; ++axis) sums[(3 * counts.size()) + axis] += xyz[at + axis];
      }
      counts.push_back(std::ssize(starts));
    }
  }
};

std::vector<u8> bytes_of(const VoxelGrid& grid) {
  return ShardedArray{{grid.buffer(Location::host())}}.to_vector<u8>();
}

VoxelGrid build(const Source& points, GridKind kind, const Execution& execution) {
  return voxelize(points, {{1, 1, 1}, {0, 0, 0}, kind, false, execution});
}

template <class T>
void check_against_map(const Execution& execution, GridKind kind) {
  const std::vector<T> xyz = cloud<T>(20'000, 25);
  const Source points(view_of(xyz.data(), 20'000, 3));
  const Expected<T> expected(xyz);
  const VoxelGrid grid = build(points, kind, execution);
  EXPECT_TRUE(grid.coords().to_vector<i32>() == expected.coords);
  EXPECT_TRUE(grid.index_of(points).to_vector<i64>() == expected.indices);
  EXPECT_TRUE((kind == GridKind::index ? grid.counts(points) : grid.counts()).to_vector<i64>() ==
              expected.counts);
  EXPECT_TRUE(kind != GridKind::points || grid.points().to_vector<T>() == expected.points);
  const std::vector<double> centroids = grid.centroids(points).to_vector<double>();
  ASSERT_EQ(centroids.size(), expected.sums.size());
  for (std::size_t at = 0; at < centroids.size(); ++at) {
    ASSERT_NEAR(centroids[at], expected.sums[at] / static_cast<double>(expected.counts[at / 3]), 1e-12);
  }
  const VoxelGrid on_cpu = build(points, kind, one_cpu());
  EXPECT_TRUE(bytes_of(grid) == bytes_of(on_cpu));
  EXPECT_EQ(grid.digest(), on_cpu.digest());
}

TEST_P(VoxelsTest, EveryKindMatchesTheMapAndTheCpuBytes) {
  for (const GridKind kind : {GridKind::index, GridKind::density, GridKind::points}) {
    check_against_map<float>(on_shards(1), kind);
    check_against_map<double>(on_shards(3), kind);
  }
}

TEST_P(VoxelsTest, ModesAndDirections) {
  const std::vector<float> xyz = {0, 0, 0, 9, 0, 0, 0, 0, 0, 9, 0, 0, 0, 0, 0};
  const std::vector<double> pairs = {6, 0, 2, 5, 6, 9, -2, -5, 0, 7};
  const Source points(view_of(xyz.data(), 5, 3));
  const Source values(view_of(pairs.data(), 5, 2));
  for (const int shards : {1, 3}) {
    const VoxelGrid grid = build(points, GridKind::index, on_shards(shards));
    EXPECT_EQ(grid.reduce(points, values, Reduction::mode).to_vector<double>(),
              (std::vector<double>{6, 0, -2, -5}));
    const std::vector<double> directions =
        grid.reduce(points, values, Reduction::direction).to_vector<double>();
    const std::vector<double> expected = {0.6, 0.8, 0, 0};
    for (std::size_t at = 0; at < expected.size(); ++at) EXPECT_NEAR(directions.at(at), expected[at], 1e-15);
  }
}

TEST_P(VoxelsTest, OperationsOnABatchOfTwoVoxels) {
  const std::vector<i32> xyz = {-1, 7, 127, -1, 7, 127};
  const std::vector<i32> clouds = {0, 2};
  for (const int shards : {1, 3}) {
    VoxelOptions options;
    options.execution = on_shards(shards);
    options.batch = view_of(clouds.data(), 2);
    const VoxelGrid grid = voxelize(view_of(xyz.data(), 2, 3), options);
    const VoxelGrid cubes = dilate(grid);
    EXPECT_EQ(ShardedArray{{batch_offsets(cubes)}}.to_vector<i64>(), (std::vector<i64>{0, 27, 27, 54}));
    // Along each axis of a cube, 7 of the 9 pairs are at most one apart.
    EXPECT_EQ(std::ranges::count(neighbor_table(cubes).to_vector<i64>(), -1), 2 * ((27 * 27) - (7 * 7 * 7)));
    EXPECT_EQ(grid_intersection(cubes, grid).digest(), grid.digest());
    EXPECT_EQ(grid_union(grid, cubes).digest(), cubes.digest());
    EXPECT_EQ(coarsen(refine(cubes)).digest(), cubes.digest());
    const std::vector<u8> mask = {0, 1};
    EXPECT_EQ(select_cloud(select_voxels(grid, view_of(mask.data(), 2)), 2).coords().to_vector<i32>(),
              (std::vector<i32>{-1, 7, 127}));
  }
}

TEST_P(VoxelsTest, ASlopingSquareAsMeshScanAndTerrain) {
  const std::vector<double> corners = {0, 0, 0, 9, 0, 0, 0, 9, 9, 9, 9, 9};
  const std::vector<i32> faces = {0, 1, 2, 1, 3, 2};
  const Source points(view_of(corners.data(), 4, 3));
  VoxelOptions options;
  options.execution = on_shards(2);
  const VoxelGrid surface = voxelize_mesh(points, view_of(faces.data(), 2, 3), options);
  EXPECT_EQ(surface.info().voxels, 10 * (10 + 9 + 9));  // the diagonal, and the voxels whose edges it touches
  const VoxelGrid whole = coarsen(surface, 100);
  EXPECT_EQ(whole.reduce(points, points, Reduction::sum).to_vector<double>(),
            (std::vector<double>{18, 18, 18}));
  EXPECT_EQ(whole.reduce(points, points, Reduction::max).to_vector<double>(), (std::vector<double>{9, 9, 9}));
  EXPECT_EQ(voxel_representatives(whole, points).to_vector<i64>(), std::vector<i64>{0});

  EXPECT_NEAR(estimate_normals(points, {4, {}, options.execution}).to_vector<double>().at(1), -std::sqrt(0.5),
              1e-12);
  EXPECT_EQ(find_outliers(points, {3, 2, options.execution}).to_vector<u8>(), std::vector<u8>(4, 0));
  const Terrain terrain = make_terrain(points, {.execution = options.execution});
  EXPECT_NEAR(ShardedArray{{terrain.heights}}.to_vector<double>().at(42), 4, 1e-12);
}

TEST_P(VoxelsTest, DevicePointsAreUsedInPlaceAndTheGridStaysThere) {
  const std::vector<float> xyz = cloud<float>(50'000, 50'000);
  const auto device = Device::open(location());
  const auto on_device = Buffer<float>::copy_of(*device, xyz);
  ArrayView view = view_of(on_device.data(), 50'000, 3, location());
  view.stream = device->stream();
  const VoxelGrid grid = build(view, GridKind::index, on_shards(1));
  EXPECT_TRUE(grid.coords().to_vector<i32>() == Expected<float>(xyz).coords);
  EXPECT_EQ(grid.slices().front().location, location());
  EXPECT_EQ(grid.buffer(location()).data, grid.slices().front().data);
}

TEST_P(VoxelsTest, SlicesTileTheBuffer) {
  const std::vector<float> xyz = cloud<float>(1001, 100);
  const VoxelGrid grid = build(view_of(xyz.data(), 1001, 3), GridKind::points, on_shards(8));
  i64 next = 0;
  for (const Slice& slice : grid.slices()) {
    EXPECT_EQ(slice.offset, next);
    next += slice.rows;
  }
  EXPECT_EQ(next, grid.info().bytes);
}

TEST_P(VoxelsTest, AReaderIsReplayedInPassesWithinTheBudget) {
  constexpr i64 count = 1'000'000;
  const std::vector<double> xyz = cloud<double>(count, 1);
  Source replayed;
  replayed.add(Dtype::float64, count, 3, [&](i64 first, i64 rows, void* out) {
    std::copy_n(&xyz[3 * first], 3 * rows, static_cast<double*>(out));
  });
  Execution tight = on_shards(2);
  tight.memory = 4 << 20;
  const VoxelGrid grid = build(replayed, GridKind::density, tight);
  EXPECT_LE(grid.report().peak_bytes, tight.memory);
  EXPECT_EQ(grid.digest(), build(view_of(xyz.data(), count, 3), GridKind::density, on_shards(1)).digest());
}

TEST_P(VoxelsTest, SavesAndLoadsOnAnotherSplit) {
  const std::vector<float> xyz = cloud<float>(5000, 500);
  const Source points(view_of(xyz.data(), 5000, 3));
  const std::string path = testing::TempDir() + "voxels-" + std::to_string(getpid()) + ".nvdb";
  const VoxelGrid grid = build(points, GridKind::points, on_shards(2));
  grid.save(path);
  const VoxelGrid loaded = load_grid(path, on_shards(3));
  std::filesystem::remove(path);
  EXPECT_TRUE(bytes_of(loaded) == bytes_of(grid));
  EXPECT_TRUE(loaded.index_of(points).to_vector<i64>() == Expected<float>(xyz).indices);
}

TEST_P(VoxelsTest, ChoosesAVoxelSize) {
  const std::vector<float> xyz = cloud<float>(20'000, 1);
  const Source points(view_of(xyz.data(), 20'000, 3));
  VoxelOptions options;
  options.execution = on_shards(2);
  options.voxel_size.fill(choose_voxel_size(points, 10, options));
  EXPECT_NEAR(20'000 / static_cast<double>(voxelize(points, options).info().voxels), 10, 1);
}

TEST_P(VoxelsTest, ProgressCanStopAllShards) {
  const std::vector<float> xyz = cloud<float>(1000, 1);
  Execution execution = on_shards(3);
  execution.progress = [](std::string_view stage, double /*fraction*/) {
    if (stage == "finding voxels") throw std::logic_error("stopped");
  };
  EXPECT_EQ(
      error_of<std::logic_error>([&] { build(view_of(xyz.data(), 1000, 3), GridKind::index, execution); }),
      "stopped");
}

TEST_P(VoxelsTest, MalformedViewsAreRefused) {
  const std::vector<float> xyz(12);
  const auto refusal = [&](const Source& points) {
    return error_of<InputError>([&] { build(points, GridKind::index, on_shards(2)); });
  };
  EXPECT_TRUE(mentions(refusal(view_of(xyz.data(), 3, 4)), "3 columns"));
  EXPECT_TRUE(mentions(refusal(view_of(xyz.data(), -1, 3)), "-1 rows"));
  EXPECT_TRUE(mentions(refusal(view_of<float>(nullptr, 4, 3)), "no data"));
}

TEST_P(VoxelsTest, LargePointGridIsRightInEveryLeafPast2To23) {
  constexpr i64 side = 204;  // leaves along each axis
  constexpr i64 count = side * side * side;
  static_assert(count > 1 << 23);
  std::vector<float> xyz;
  for (i64 leaf = count - 1; leaf >= 0; --leaf) {
    const u64 offset = mix_bits(leaf);
    for (const i64 index :
         {(leaf / side / side * 8) + (offset & 7), (leaf / side % side * 8) + (offset >> 3 & 7),
          (leaf % side * 8) + (offset >> 6 & 7)}) {
      xyz.push_back(static_cast<float>(index));
    }
  }
  const VoxelGrid grid = build(view_of(xyz.data(), count, 3), GridKind::points, on_shards(1));
  ASSERT_EQ(grid.info().leaves, count);
  const std::vector<i32> coords = grid.coords().to_vector<i32>();
  EXPECT_TRUE(std::ranges::equal(grid.points().to_vector<float>(), coords, {},
                                 [](float value) { return static_cast<i32>(value); }));
  EXPECT_EQ(std::ranges::count(grid.counts().to_vector<i64>(), 1), count);
  const std::vector<i64> indices = grid.index_of(view_of(xyz.data(), count, 3)).to_vector<i64>();
  for (i64 at = 0; at < 3 * count; ++at) ASSERT_EQ(coords[(3 * indices[at / 3]) + (at % 3)], xyz[at]);
}

TEST_P(VoxelsTest, LargeInputPasses2To32Points) {
  if (!location().is_cuda()) GTEST_SKIP() << "this takes a minute on two cores, so it runs on the GPU only";
  // A row stride of 0 repeats one point without storing it.
  const std::vector<float> xyz = {1, 2, 3, 40, 50, 60};
  const auto device = Device::open(location());
  const auto on_device = Buffer<float>::copy_of(*device, xyz);
  device->synchronize();
  constexpr i64 repeats = (i64{1} << 32) + 5;
  Source points({on_device.data(), Dtype::float32, repeats, 3, 0, 1, location()});
  points.add(view_of(on_device.data() + 3, 1, 3, location()));
  const VoxelGrid grid = build(points, GridKind::index, on_shards(1));
  EXPECT_EQ(grid.info().points, repeats + 1);
  EXPECT_EQ(grid.coords().to_vector<i32>(), (std::vector<i32>{1, 2, 3, 40, 50, 60}));
  EXPECT_EQ(grid.counts(points).to_vector<i64>(), (std::vector<i64>{repeats, 1}));
}

}  // namespace
}  // namespace shardwork
