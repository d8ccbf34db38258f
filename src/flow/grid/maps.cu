// A flood's fields at the resolution of its raster, and those that are derived from them.
#include "flow/grid/pixels.hpp"

namespace shardwork::flow {
namespace {

enum class Map : u8 { stored, h, hu, hv, bed, level, max_level, u, v, speed, hazard };

Map map_of(const Field& field) {
  using namespace fields;
  const std::array computed{h, hu, hv, bed, level, max_level, u, v, speed, hazard};
  const auto* found = std::ranges::find(computed, field);
  return found == computed.end() ? Map::stored : static_cast<Map>(1 + (found - computed.begin()));
}

/// H1 to H6 of Australian Rainfall and Runoff (Smith, Davey and Cox, 2014). Each limit is on one quantity, so
/// the class of the three peaks is the peak of the class.
SW_HD int hazard_class(double depth, double speed, double product) {
  const double limits[5][3] = {{0.3, 2, 0.3}, {0.5, 2, 0.6}, {1.2, 2, 0.6}, {2, 2, 1}, {4, 4, 4}};
  int found = 0;
  while (found < 5 && (depth > limits[found][0] || speed > limits[found][1] || product > limits[found][2]))
    ++found;
  return found + 1;
}

template <class T>
struct ReadPixel {
  PixelReader<T> reader;
  Peaks<T> peaks;
  const T* stored;
  const T* max_depth_speed;
  Map map;
  Box pixels;
  T* packed;

  SW_HD T value_at(i64 column, i64 row) const {
    const PixelWater<T> water = reader(column, row);
    const i64 place = water.place;
    const T h = water.h;
    const T* discharges = water.discharges;
    if (map == Map::stored) return stored[place];
    const T bed = Ground<T>::is_land(reader.ground.beds[place]) ? reader.ground.beds[place] : T{NAN};
    const bool has_arrived = peaks.max_depth[place] > peaks.arrival_depth;
    const T u = h > dry_depth ? discharges[0] / h : 0;
    const T v = h > dry_depth ? discharges[1] / h : 0;
    switch (map) {
      case Map::h:
        return h;
      case Map::hu:
        return discharges[0];
      case Map::hv:
        return discharges[1];
      case Map::level:
        return h > dry_depth ? bed + h : T{NAN};
      case Map::max_level:
        return has_arrived ? bed + peaks.max_depth[place] : T{NAN};
      case Map::u:
        return u;
      case Map::v:
        return v;
      case Map::speed:
        return std::sqrt((u * u) + (v * v));
      case Map::hazard:
        return has_arrived ? static_cast<T>(hazard_class(peaks.max_depth[place], peaks.max_speed[place],
                                                         max_depth_speed[place]))
                           : 0;
      default:
        return bed;
    }
  }

  SW_HD void operator()(i64 column, i64 row) const {
    packed[((row - pixels.rows.begin) * pixels.columns.size()) + column - pixels.columns.begin] =
        value_at(column, row);
  }
};

}  // namespace

Buffer<u8> pack_pixels(const Subdomain& subdomain, const Field& field, Box pixels) {
  const Settings& settings = subdomain.settings;
  const Box own = subdomain.pixels();
  const Box local = pixels.moved(-own.columns.begin, -own.rows.begin);
  if (!settings.has_subgrid() && field.role != Role::derived) return pack_cells(subdomain, field, local);
  Buffer<u8> packed(subdomain.device(), local.size() * subdomain.item_bytes());
  settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(subdomain.device(), local,
              ReadPixel<T>{{subdomain, subdomain.current},
                           peaks_of<T>(subdomain),
                           subdomain.field<T>(field),
                           subdomain.field<T>(fields::max_depth_speed),
                           map_of(field),
                           local,
                           reinterpret_cast<T*>(packed.data())});
  });
  return packed;
}

}  // namespace shardwork::flow
