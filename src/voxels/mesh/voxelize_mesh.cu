// The voxels of a surface. Every shard holds all vertices, and takes its share of the faces.
#include "device/algorithms/reduce_all.hpp"
#include "device/message.hpp"
#include "team/exchange/collectives.hpp"
#include "voxels/build/make_records.hpp"
#include "voxels/build/offsets.hpp"
#include "voxels/build/plan.hpp"
#include "voxels/mesh/triangle.hpp"

namespace shardwork {
namespace {

using namespace voxels;

constexpr i64 most_candidates = i64{1} << 34;

struct PlaceVertex {
  PointBatch vertices;
  Vector* placed;

  SW_HD void operator()(i64 index) const {
    const Triple<double> point = vertices.position(index);
    const Triple<double> origin = vertices.quantizer.origin;
    const Triple<double> scale = vertices.quantizer.inverse_size;
    placed[vertices.rows.begin + index] = {{index_position(point.x, origin.x, scale.x),
                                            index_position(point.y, origin.y, scale.y),
                                            index_position(point.z, origin.z, scale.z)}};
  }
};

struct Mesh {
  const Vector* vertices;
  i64 vertex_count;
  const Triple<i64>* faces;

  SW_HD Triangle operator[](i64 face) const {
    return {vertices[faces[face].x], vertices[faces[face].y], vertices[faces[face].z]};
  }
};

struct FaceCheck {
  i64 first_bad;
  i64 candidates;  // up to a little over the most

  SW_HD static FaceCheck identity() { return {INT64_MAX, 0}; }
  SW_HD void merge(const FaceCheck& other) {
    first_bad = lesser(first_bad, other.first_bad);
    candidates = lesser(candidates + other.candidates, most_candidates + 1);
  }
};

struct CheckFace {
  using Value = FaceCheck;
  Mesh mesh;

  SW_HD FaceCheck operator()(i64 face) const {
    const Range known{0, mesh.vertex_count};
    const Triple<i64> corners = mesh.faces[face];
    if (!known.contains(corners.x) || !known.contains(corners.y) || !known.contains(corners.z))
      return {face, 0};
    return {INT64_MAX, mesh[face].candidates()};
  }
};

struct CountCandidates {
  Mesh mesh;

  SW_HD i64 operator()(i64 face) const { return mesh[face].candidates(); }
};

struct TryCandidate {
  Mesh mesh;
  const i64* starts;
  i64 face_count;

  SW_HD LeafRecord operator()(i64 item) const {
    const i64 face = lower_bound(starts, {0, face_count}, item + 1) - 1;
    return mesh[face].voxels_of(item - starts[face]);
  }
};

// It is held as a result is, so a GPU with no room reads it from the host.
Buffer<Vector> gather_vertices(Communicator& team, PointInput& input) {
  const std::vector<i64> starts = team.offsets(input.rows());
  const auto own = Buffer<Vector>::result(team.device(), input.rows());
  for (const Range rows : input.batches())
    for_each(team.device(), rows.size(), PlaceVertex{input.batch(rows), own.data()});
  auto all = Buffer<Vector>::result(team.device(), starts.back());
  all_gather_into(team, own.data(), starts, all.data());
  return all;
}

Buffer<Triple<i64>> own_faces(Device& device, ShardInput& input) {
  auto faces = Buffer<Triple<i64>>::result(device, input.rows());
  for (const Range rows : input.batches())
    device.copy_in(faces.data() + rows.begin, input.read(rows), device.location(),
                   rows.size() * i64{sizeof(Triple<i64>)});
  input.drop_copy();
  return faces;
}

/// Returns the number of this shard's candidates.
i64 check_faces(Communicator& team, const Mesh& mesh, const ShardInput& faces) {
  const FaceCheck check = reduce_all(team.device(), faces.rows(), CheckFace{mesh});
  if (check.first_bad < faces.rows()) {
    const Triple<i64> corners = download_one(team.device(), mesh.faces + check.first_bad);
    throw InputError(message(faces.describe(check.first_bad, "face"), " has the vertices ", corners.x, ", ",
                             corners.y, " and ", corners.z, ", counted from 0, and there are ",
                             mesh.vertex_count));
  }
  if (team.sum(check.candidates) > most_candidates)
    throw InputError("the faces span more than 2^34 leaves: use a larger voxel size");
  return check.candidates;
}

GridPart build_part(Communicator& team, const Source& vertices, const Source& faces,
                    const VoxelOptions& options) {
  Device& device = team.device();
  PointInput points(team, vertices, make_quantizer(options.voxel_size, options.origin));
  if (points.dtype() == Dtype::int32) throw InputError("vertices must be float32 or float64 positions");
  if (options.grid != GridKind::index || !options.batch.chunks().empty() || options.skip_invalid)
    throw InputError("a mesh gives an index grid, and takes neither batch nor skip_invalid");
  if (!team.all_equal(options.voxel_size) || !team.all_equal(options.origin))
    throw InputError("the ranks were given different voxel sizes or origins");
  has_integers(team, faces, "the faces", 3);
  ShardInput face_input(team, faces, share_of(team, faces), Dtype::int64, 3);

  Bounds bounds = Bounds::identity();
  for (const Survey& each : team.gather(survey_points(team, points, false))) bounds.merge(each.bounds);
  std::optional<Device::Overdraft> overdraft(std::in_place, device,
                                             least_spare_bytes + device.held_by_others());
  if (device.has_explicit_budget()) device.leave_for_scratch(device.budget() / 4 * 3);
  const Buffer<Vector> placed = gather_vertices(team, points);
  points.drop_copy();
  const Buffer<Triple<i64>> corners = own_faces(device, face_input);
  const Mesh mesh{placed.data(), placed.size(), corners.data()};
  const i64 candidates = check_faces(team, mesh, face_input);
  const auto starts = Buffer<i64>::result(device, corners.size() + 1);
  extend_offsets(starts, 0, corners.size(), CountCandidates{mesh});
  overdraft.reset();

  GridPart part;
  part.info.voxel_size = options.voxel_size;
  part.info.origin = options.origin;
  collect_leaves(team,
                 {"finding voxels", bounds, candidates,
                  records_by(device, TryCandidate{mesh, starts.data(), corners.size()})},
                 part);
  return part;
}

}  // namespace

VoxelGrid voxelize_mesh(const Source& vertices, const Source& faces, const VoxelOptions& options) {
  auto state = std::make_shared<VoxelGrid::State>(options.execution, vertices);
  state->build([&](Communicator& team) { return build_part(team, vertices, faces, options); });
  return VoxelGrid(std::move(state));
}

}  // namespace shardwork
