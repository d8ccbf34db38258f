// Reading a subdomain's fields: checks, totals and copies.
#include "device/message.hpp"
#include "flow/cells.hpp"
#include "flow/numerics/flood_stepper.hpp"

namespace shardwork::flow {
namespace {

template <class T>
struct LookAtState {
  using R = Lanes<T>;
  Planes<T> planes;
  Physics<T> physics;
  Equation equation;
  bool is_flood;
  i64 first_cell;
  i64 nx;

  SW_HD T rate_at(i64 column, i64 row) const {
    if (equation == Equation::euler)
      return crossing_rate(Euler<R>{physics}, planes.template state<4>(column, row))[0];
    const auto water = planes.template state<3>(column, row);
    return is_flood ? flood_crossing_rate(ShallowWater<R>{physics}, water)[0]
                    : crossing_rate(ShallowWater<R>{physics}, water)[0];
  }

  SW_HD Survey operator()(i64 column, i64 row) const {
    const T rate = rate_at(column, row);
    return {rate, {}, rate < INFINITY ? Survey::nowhere : first_cell + (row * nx) + column};
  }
};

template <class T>
std::string describe_cell(const Subdomain& subdomain, i64 column, i64 row) {
  const Settings& settings = subdomain.settings;
  const std::vector<std::string> names = settings.field_names();
  const i64 at = ((row - subdomain.box.rows.begin) * subdomain.pitch) + column - subdomain.box.columns.begin;
  Vec<Lanes<T>, 4> state{};
  std::ostringstream text;
  for (int variable = 0; variable < settings.variables(); ++variable) {
    state[variable] = download_one(subdomain.device(), subdomain.field<T>(variable) + at);
    text << (variable == 0 ? "" : ", ") << names[variable] << ' ' << state[variable][0];
  }
  if (settings.equation == Equation::euler)
    text << ", pressure " << Euler<Lanes<T>>{settings.physics<T>()}.primitive(state)[3][0];
  return message("cell (x ", column, ", y ", row, ") has ", text.str());
}

constexpr double limb = 0x1p26;

// With `scale` 0 it finds the largest; else it cuts each scaled value into three integers.
template <class T>
struct LookAtValue {
  Planes<T> plane;
  double scale;

  SW_HD Survey operator()(i64 column, i64 row) const {
    const double value = plane(column, row);
    Survey found{fabs(value), {}, Survey::nowhere};
    double rest = fabs(value) < INFINITY ? value * scale : 0;
    for (i64& sum : found.sums) {
      sum = static_cast<i64>(rest);
      rest = (rest - static_cast<double>(sum)) * limb;
    }
    return found;
  }
};

template <class T>
struct CopyCell {
  const T* from;
  i64 from_pitch;
  T* to;
  i64 to_pitch;
  bool is_bed;

  SW_HD void operator()(i64 column, i64 row) const {
    const T value = from[(row * from_pitch) + column];
    to[(row * to_pitch) + column] = is_bed && std::fabs(value) >= no_bed ? T{NAN} : value;
  }
};

Box at_origin(Box cells) { return cells.moved(-cells.columns.begin, -cells.rows.begin); }

}  // namespace

double check_state(Communicator& team, const Subdomain& subdomain) {
  const Settings& settings = subdomain.settings;
  const i64 nx = settings.cells[0];
  return settings.with_precision([&]<class T>(T /*type*/) {
    const Survey found = survey(team, subdomain, subdomain.box,
                                LookAtState<T>{{subdomain, subdomain.plane_of(0)},
                                               settings.physics<T>(),
                                               settings.equation,
                                               settings.is_flood,
                                               (subdomain.box.rows.begin * nx) + subdomain.box.columns.begin,
                                               nx});
    if (found.first == Survey::nowhere) return found.most;
    const i64 column = found.first % nx;
    const i64 row = found.first / nx;
    if (subdomain.box.columns.contains(column) && subdomain.box.rows.contains(row)) {
      const std::string when = subdomain.now.step == 0 ? "at the start"
                                                       : message("after step ", subdomain.now.step,
                                                                 ", at time ", subdomain.now.time);
      throw InputError(message("the state is not finite and positive ", when, ": ",
                               describe_cell<T>(subdomain, column, row)));
    }
    team.barrier();  // throws, since the cell's shard has
    return found.most;
  });
}

double total_of(Communicator& team, const Subdomain& subdomain, int field) {
  const Settings& settings = subdomain.settings;
  return settings.with_precision([&]<class T>(T /*type*/) {
    const Planes<T> plane(subdomain, subdomain.plane_of(field));
    int exponent = 0;
    std::frexp(greater(survey(team, subdomain, subdomain.box, LookAtValue<T>{plane, 0}).most, 0x1p-900),
               &exponent);
    const double scale = std::ldexp(limb, -exponent);
    i128 sum = 0;
    for (const i64 part : survey(team, subdomain, subdomain.box, LookAtValue<T>{plane, scale}).sums)
      sum = (sum * static_cast<i64>(limb)) + part;
    return static_cast<double>(sum) / limb / limb / scale * settings.cell_size[0] * settings.cell_size[1];
  });
}

Buffer<u8> pack_cells(const Subdomain& subdomain, int field, Box cells) {
  Buffer<u8> packed(subdomain.device(), cells.size() * subdomain.item_bytes());
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(
        subdomain.device(), at_origin(cells),
        CopyCell<T>{subdomain.field<T>(field) + (cells.rows.begin * subdomain.pitch) + cells.columns.begin,
                    subdomain.pitch, reinterpret_cast<T*>(packed.data()), cells.columns.size(),
                    field == bed_field});
  });
  return packed;
}

void place_cells(Device& device, const Settings& settings, const void* packed, Box cells, void* array,
                 i64 pitch) {
  settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(
        device, at_origin(cells),
        CopyCell<T>{static_cast<const T*>(packed), cells.columns.size(),
                    static_cast<T*>(array) + (cells.rows.begin * pitch) + cells.columns.begin, pitch, false});
  });
}

}  // namespace shardwork::flow
