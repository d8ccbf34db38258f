// Initial states from formulas, a still level and regions.
#include <algorithm>

#include "device/algorithms/elementary.hpp"
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

struct Primitive {
  double density, u, v, pressure;
};

/// Where a cell is, and what it is filled with.
template <class T>
struct Canvas {
  Planes<T> state;
  Box box;
  i64 nx, ny;
  double x0, y0, dx, dy;
  double gamma, gravity;
  bool is_gas;
  const T* land;  // null without a subgrid

  explicit Canvas(const Subdomain& subdomain, const Settings& settings)
      : state(subdomain, subdomain.state_plane(subdomain.current)),
        box(subdomain.box),
        nx(settings.cells[0]),
        ny(settings.cells[1]),
        x0(settings.origin[0]),
        y0(settings.origin[1]),
        dx(settings.cell_size[0]),
        dy(settings.cell_size[1]),
        gamma(settings.gamma),
        gravity(settings.gravity_value),
        is_gas(settings.model == Model::gas),
        land(settings.has_subgrid() ? SubgridPlanes<T>(subdomain)[Work::land] : nullptr) {}

  SW_HD double x_of(i64 column) const {
    return x0 + ((static_cast<double>(box.columns.begin + column) + 0.5) * dx);
  }
  SW_HD double y_of(i64 row) const { return y0 + ((static_cast<double>(box.rows.begin + row) + 0.5) * dy); }

  SW_HD void set(i64 column, i64 row, Primitive w) const {
    if (land != nullptr) w.density *= land[(row * state.pitch) + column];
    state(column, row, density) = static_cast<T>(w.density);
    state(column, row, along) = static_cast<T>(w.density * w.u);
    state(column, row, across) = static_cast<T>(w.density * w.v);
    if (is_gas)
      state(column, row, energy) =
          static_cast<T>((w.pressure / (gamma - 1)) + (0.5 * w.density * ((w.u * w.u) + (w.v * w.v))));
  }
};

enum class Pattern : u8 { kelvin_helmholtz, rayleigh_taylor, implosion, vortex, bump };
constexpr std::array<std::string_view, 5> pattern_names{"kelvin-helmholtz", "rayleigh-taylor", "implosion",
                                                        "vortex", "bump"};

template <class T>
struct PaintPattern : Canvas<T> {
  Pattern pattern;
  u64 seed;

  /// Whether a point lies above an interface that eight random waves move by at most 0.02.
  SW_HD bool is_above(double x, double height, u64 interface) const {
    double ripple = 0;
    for (u64 wave = 1; wave <= 8 && fabs(height) <= 0.02; ++wave) {
      const u64 word = random_word(seed, interface, wave);
      const double phase = static_cast<double>(word >> 32) * 0x1p-32;
      ripple += static_cast<double>(word & 0xffffffff) * 0x1p-32 *
                sine_of_turns((static_cast<double>(wave) * x / 2) + phase);
    }
    return height > 0.0025 * ripple;
  }

  SW_HD Primitive vortex(double x, double y) const {
    const double gamma = this->gamma;
    const double swirl = 5 / two_pi * exponential((1 - (x * x) - (y * y)) / 2);
    const double temperature = 1 - ((gamma - 1) / (2 * gamma) * swirl * swirl);
    const double density = exponential(logarithm(temperature) / (gamma - 1));
    return {density, 1 - (swirl * y), 1 + (swirl * x), density * temperature};
  }

  SW_HD Primitive at(i64 column, i64 row) const {
    const double x = this->x_of(column);
    const double y = this->y_of(row);
    if (pattern == Pattern::kelvin_helmholtz)
      return is_above(x, y - 0.25, 0) && !is_above(x, y - 0.75, 1) ? Primitive{1, 0.5, 0, 2.5}
                                                                   : Primitive{2, -0.5, 0, 2.5};
    if (pattern == Pattern::rayleigh_taylor) {
      const double density = y > 0.01 * sine_of_turns((2 * fabs(x)) + 0.25) ? 2 : 1;
      return {density, 0, 0, 2.5 - (density * this->gravity * y)};
    }
    if (pattern == Pattern::implosion) {
      // By index, so that rounding cannot tell x from y.
      const i64 across = (2 * (this->box.columns.begin + column)) + 1;
      const i64 up = (2 * (this->box.rows.begin + row)) + 1;
      return (across * this->ny) + (up * this->nx) <= this->nx * this->ny ? Primitive{0.125, 0, 0, 0.14}
                                                                          : Primitive{1, 0, 0, 1};
    }
    return pattern == Pattern::vortex ? vortex(x, y)
                                      : Primitive{1 + (0.1 * exponential(-((x * x) + (y * y)))), 0, 0, 1};
  }

  SW_HD void operator()(i64 column, i64 row) const { this->set(column, row, at(column, row)); }
};

template <class T>
struct PaintLevel : Canvas<T> {
  Ground<T> ground;
  double level;

  SW_HD void operator()(i64 column, i64 row) const {
    double sum = 0;
    double count = 0;
    ground.for_land((row * ground.pitch) + column, 0, {}, [&](i64 /*place*/, T bed) {
      sum += greater(level - bed, 0.0);
      ++count;
    });
    this->set(column, row, {count > 0 ? sum / count : 0, 0, 0, 0});
  }
};

template <class T>
struct PaintRegion : Canvas<T> {
  Primitive value;
  double west, east, south, north;
  double centre_x, centre_y, radius;

  SW_HD void operator()(i64 column, i64 row) const {
    const double x = this->x_of(column);
    const double y = this->y_of(row);
    const double squared = ((x - centre_x) * (x - centre_x)) + ((y - centre_y) * (y - centre_y));
    if (west <= x && x < east && south <= y && y < north && squared <= radius * radius)
      this->set(column, row, value);
  }
};

}  // namespace

void paint_state(const Subdomain& subdomain, const FlowFields& fields) {
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const Canvas<T> canvas(subdomain, subdomain.settings);
    const auto paint = [&](const auto& rule) { for_cells(subdomain.device(), subdomain.local(), rule); };
    if (!fields.pattern.empty()) {
      const auto number = std::ranges::find(pattern_names, fields.pattern) - pattern_names.begin();
      if (number == std::ssize(pattern_names))
        throw InputError("there is no pattern '" + fields.pattern + "'");
      paint(PaintPattern<T>{canvas, static_cast<Pattern>(number), fields.seed});
    }
    if (fields.level) paint(PaintLevel<T>{canvas, Ground<T>(subdomain), *fields.level});
    for (const Region& region : fields.regions) {
      const auto [density, u, v, pressure] = region.primitive;
      paint(PaintRegion<T>{canvas,
                           {density, u, v, pressure},
                           region.x[0],
                           region.x[1],
                           region.y[0],
                           region.y[1],
                           region.centre[0],
                           region.centre[1],
                           region.radius});
    }
  });
}

}  // namespace shardwork::flow
