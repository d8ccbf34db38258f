// Weirs and sections become faces.
#include <map>

#include "flow/grid/ground.hpp"
#include "flow/structures/shapes.hpp"

namespace shardwork::flow {
namespace {

struct WeirFace {
  i64 at;
  int axis;
  double crest;
  double coefficient;
};

template <class T>
struct SetWeirFace {
  const WeirFace* faces;
  Ground<T> ground;
  T* weirs;

  SW_HD void operator()(i64 index) const {
    const WeirFace face = faces[index];
    const Land land = ground.land_at(face.at);
    if (land.pixels == 0) return;
    T* crest = weirs + face.at + (2 * ground.plane_size * face.axis);
    crest[0] = static_cast<T>(face.crest - land.lowest_bed);
    crest[ground.plane_size] = static_cast<T>(face.coefficient);
  }
};

double crest_at(const Weir& weir, double place) {
  if (weir.crest.size() == 1) return weir.crest.front();
  const std::size_t point = lesser(static_cast<std::size_t>(place), weir.crest.size() - 2);
  return weir.crest[point] +
         ((place - static_cast<double>(point)) * (weir.crest[point + 1] - weir.crest[point]));
}

/// Of weirs on one face the highest counts. A side of the domain takes none.
std::vector<WeirFace> own_weir_faces(const Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  std::map<std::pair<i64, int>, WeirFace> highest;
  for (const Weir& weir : settings.weirs) {
    for (const LineFace& face : faces_of(weir.line, settings)) {
      const bool is_own = subdomain.box.contains(face.column, face.row) ||
                          subdomain.box.contains(face.column - 1 + face.axis, face.row - face.axis);
      if (!is_own || !Range{1, settings.cells[face.axis]}.contains(face.axis == 0 ? face.column : face.row))
        continue;
      const WeirFace made{subdomain.place_of(face.column, face.row), face.axis, crest_at(weir, face.place),
                          weir.coefficient * face.share};
      WeirFace& kept = highest.try_emplace({made.at, made.axis}, made).first->second;
      if (made.crest > kept.crest) kept = made;
    }
  }
  std::vector<WeirFace> faces;
  faces.reserve(highest.size());
  for (const auto& [place, face] : highest) faces.push_back(face);
  return faces;
}

void add_weirs(const Subdomain& subdomain, Structures& structures) {
  Device& device = subdomain.device();
  structures.weirs = Buffer<u8>::zeroed(device, 4 * subdomain.plane_size * subdomain.item_bytes());
  const auto faces = Buffer<WeirFace>::copy_of(device, own_weir_faces(subdomain));
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_each(
        device, faces.size(),
        SetWeirFace<T>{faces.data(), Ground<T>(subdomain), subdomain.first_cell_in<T>(structures.weirs)});
  });
}

}  // namespace

void add_lines(const Subdomain& subdomain, Structures& structures) {
  const Settings& settings = subdomain.settings;
  if (!settings.records_faces()) return;
  std::vector<MeteredFace> metered;
  const auto add = [&](const std::vector<MapPoint>& line, std::size_t meter, const std::string& name) {
    const std::vector<LineFace> faces = faces_of(line, settings);
    if (faces.empty())
      throw InputError(name +
                       " passes between no two cells: it lies outside the grid, or is shorter than a cell");
    for (const LineFace& face : faces) {
      std::array cell{face.column, face.row};
      const int is_last = cell[face.axis] == settings.cells[face.axis] ? 1 : 0;
      cell[face.axis] -= is_last;
      if (!subdomain.box.contains(cell[0], cell[1])) continue;
      const i64 plane = (2 * face.axis) + is_last;
      metered.push_back({subdomain.place_of(cell[0], cell[1]) + (plane * subdomain.plane_size),
                         static_cast<i32>(meter), face.sign});
      structures.watched =
          around(structures.watched, subdomain.to_local({{cell[0], cell[0] + 1}, {cell[1], cell[1] + 1}}));
    }
  };
  std::size_t meter = settings.levels.size() + settings.outlets.size();
  for (const Weir& weir : settings.weirs) add(weir.line, meter++, "weir " + weir.name);
  meter += settings.culverts.size() + settings.pumps.size();
  for (const CrossSection& section : settings.sections) add(section.line, meter++, "section " + section.name);
  structures.faces = Buffer<MeteredFace>::copy_of(subdomain.device(), metered);
  structures.crossed =
      Buffer<u8>::zeroed(subdomain.device(), 4 * subdomain.plane_size * subdomain.item_bytes());
  if (!settings.weirs.empty()) add_weirs(subdomain, structures);
}

}  // namespace shardwork::flow
