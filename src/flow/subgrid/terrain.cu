// What a subgrid needs once: a summary of each cell's pixels, and the first velocities at the faces.
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

template <class T>
struct SummarizeCell {
  Ground<T> ground;
  SubgridPlanes<T> planes;

  /// The least-squares slope along one axis, from pixel to pixel.
  SW_HD T bed_tilt(i64 at, T base, T mean, int axis) const {
    T count = 0;
    T offsets = 0;
    T squares = 0;
    T products = 0;
    for (int line = 0; line < ground.side; ++line) {
      for (int pixel = 0; pixel < ground.side; ++pixel) {
        const T bed =
            ground.beds[axis == 0 ? ground.place_of(at, pixel, line) : ground.place_of(at, line, pixel)];
        if (!Ground<T>::is_land(bed)) continue;
        const T offset = ground.from_centre(pixel);
        count += 1;
        offsets += offset;
        squares += offset * offset;
        products += offset * (bed - base - mean);
      }
    }
    const T spread = (squares * count) - (offsets * offsets);
    return spread > 0 ? products * count / spread : 0;
  }

  SW_HD void operator()(i64 column, i64 row) const {
    const i64 at = (row * ground.pitch) + column;
    for (int pixel = 0; pixel < ground.pixels(); ++pixel) {
      if (ground.beds[ground.place_of(at, pixel, 0)] <= -no_bed) planes[Work::is_outlet][at] = 1;
    }
    const Land land = ground.land_at(at);
    if (land.pixels == 0) return;
    const auto base = static_cast<T>(land.lowest_bed);
    T highest = 0;
    T sum = 0;
    ground.for_land(at, base, {}, [&](i64 /*place*/, T height) {
      highest = greater(highest, height);
      sum += height;
    });
    const T mean = sum / static_cast<T>(land.pixels);
    planes[Work::base][at] = base;
    planes[Work::highest][at] = highest;
    planes[Work::mean][at] = mean;
    planes[Work::land][at] = static_cast<T>(land.pixels) / static_cast<T>(ground.pixels());
    for (int axis = 0; axis < 2; ++axis)
      planes.along(Work::bed_tilt, axis)[at] = bed_tilt(at, base, mean, axis);
  }
};

template <class T>
struct MoveVelocity {
  Planes<T> from;
  Planes<T> to;
  SubgridPlanes<T> planes;

  SW_HD void operator()(i64 column, i64 row) const {
    const i64 at = (row * from.pitch) + column;
    to(at, 0, depth) = from(at, 0, depth);
    for (int axis = 0; axis < 2; ++axis) {
      const i64 before = at - planes.stride(axis);
      const T depths = from(before, 0, depth) + from(at, 0, depth);
      const bool is_open = planes[Work::land][before] > 0 && planes[Work::land][at] > 0 && depths > dry_depth;
      to(at, 0, along + axis) =
          is_open ? ((from(before, 0, along + axis) + from(at, 0, along + axis)) / depths) + 0 : 0;
    }
  }
};

}  // namespace

void summarize_terrain(Communicator& team, const Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  for (const Field& field : settings.fields_of(Role::terrain))
    share_planes(team, subdomain, subdomain.plane_of(field), settings.pixels_per_cell());
  settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(team.device(), subdomain.local().grown(reach),
              SummarizeCell<T>{Ground<T>(subdomain), SubgridPlanes<T>(subdomain)});
  });
}

void move_velocity_to_faces(Communicator& team, Subdomain& subdomain) {
  const int other = 1 - subdomain.current;
  share_planes(team, subdomain, subdomain.state_plane(subdomain.current), subdomain.settings.variables());
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(
        team.device(), subdomain.local(),
        MoveVelocity<T>{
            state_of<T>(subdomain), {subdomain, subdomain.state_plane(other)}, SubgridPlanes<T>(subdomain)});
  });
  subdomain.current = other;
}

}  // namespace shardwork::flow
