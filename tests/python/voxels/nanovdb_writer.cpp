// Writes grids with NanoVDB's own builders, and beside each the voxels that its accessor calls active.
#include <nanovdb/util/GridBuilder.h>
#include <nanovdb/util/IO.h>
#include <nanovdb/util/Primitives.h>

#include <fstream>
#include <string>

namespace {

template <class Value>
void write(const std::string& name, const nanovdb::GridHandle<>& handle) {
  nanovdb::io::writeGrid(name + ".nvdb", handle);
  const auto& grid = *handle.grid<Value>();
  const auto accessor = grid.getAccessor();
  std::ofstream list(name + ".voxels", std::ios::binary);
  for (auto voxel = grid.indexBBox().begin(); voxel; ++voxel) {
    if (accessor.isActive(*voxel)) list.write(reinterpret_cast<const char*>(&*voxel), sizeof(nanovdb::Coord));
  }
}

template <class Value>
void write_scattered(const std::string& name) {
  nanovdb::GridBuilder<Value> builder(Value(0));
  auto accessor = builder.getAccessor();
  for (int step = -20; step < 20; ++step) accessor.setValue({7 * step, -step, step * step / 9}, Value(1));
  write<Value>(name, builder.template getHandle<>(0.5, nanovdb::Vec3d(1, 2, 3), name));
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): a failure should end the test
  const auto sphere = nanovdb::createLevelSetSphere<float>(20, {5, -8, 0}, 1, 3, {0, 0, 0}, "sphere");
  write<float>("level_set", sphere);
  write<float>("fog", nanovdb::createFogVolumeSphere<float>(140, {64, 64, 64}));
  write<nanovdb::FpN>("packed", nanovdb::createLevelSetSphere<float, nanovdb::FpN>(20));
  write_scattered<double>("double");
  write_scattered<nanovdb::Vec3f>("vec3f");
  write_scattered<nanovdb::Vec3d>("vec3d");
  write_scattered<nanovdb::Vec4f>("vec4f");
  nanovdb::io::writeGrid("empty.nvdb", nanovdb::GridBuilder<float>(0).getHandle<>());
  std::ofstream("bare.nvdb", std::ios::binary)
      .write(reinterpret_cast<const char*>(sphere.data()), static_cast<std::streamsize>(sphere.size()));
}
