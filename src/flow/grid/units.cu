#include <algorithm>

#include "flow/grid/cells.hpp"

namespace shardwork::flow {
namespace {

/// Finds the largest exponent of the density, and adds up those of the energy per mass.
template <class T>
struct LookAtExponents {
  Planes<T> state;

  SW_HD Survey operator()(i64 column, i64 row) const {
    const double mass = state(column, row, density);
    const double total_energy = state(column, row, energy);
    if (!(mass > 0 && total_energy > 0 && mass + total_energy < INFINITY)) return Survey::identity();
    return {static_cast<double>(ilogb(mass)), {1, ilogb(total_energy) - ilogb(mass), 0}, Survey::nowhere};
  }
};

template <class T>
struct Rescale {
  Planes<T> plane;
  double factor;

  SW_HD void operator()(i64 column, i64 row) const {
    plane(column, row) = static_cast<T>(plane(column, row) * factor);
  }
};

/// In coarse steps, so that a gas in everyday units is kept as it is.
i32 unit_exponent(double exponent) {
  constexpr int step = 16;
  const auto rounded = static_cast<i32>(std::floor((exponent / step) + 0.5)) * step;
  return std::clamp(rounded, -Units::most_exponent, Units::most_exponent);
}

}  // namespace

void adopt_own_units(Communicator& team, Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  settings.with_precision([&]<class T>(T /*type*/) {
    const Survey found = survey(team, subdomain, subdomain.box, LookAtExponents<T>{state_of<T>(subdomain)});
    const auto [cells, sum_of_exponents, unused] = found.sums;
    if (cells == 0) return;
    const double mean_exponent = static_cast<double>(sum_of_exponents) / static_cast<double>(cells);
    subdomain.units = {unit_exponent(found.most), unit_exponent(mean_exponent / 2)};
    for (const Field& variable : settings.fields_of(Role::variable)) {
      if (const double unit = subdomain.units.of(variable); unit != 1)
        for_cells(team.device(), subdomain.local(), Rescale<T>{{subdomain, variable}, 1 / unit});
    }
  });
}

}  // namespace shardwork::flow
