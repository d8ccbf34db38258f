// Reading a subdomain's fields: checks, totals and copies.
#include "device/message.hpp"
#include "flow/equations/models.hpp"
#include "flow/subgrid/planes.hpp"

namespace shardwork::flow {
namespace {

template <class Eq>
struct LookAtState {
  Planes<typename Eq::T> planes;
  Eq equation;
  i64 first_cell;
  i64 nx;
  bool has_velocities;

  SW_HD Survey operator()(i64 column, i64 row) const {
    auto state = planes.template state<Eq::variables>(column, row);
    for (int axis = 0; has_velocities && axis < 2; ++axis)
      state[along + axis] = state[along + axis] * state[depth];
    const double rate = equation.crossing_rate(state)[0];
    return {rate, {}, rate < INFINITY ? Survey::nowhere : first_cell + (row * nx) + column};
  }
};

template <class Eq>
std::string describe_cell(const Subdomain& subdomain, const Eq& equation, i64 column, i64 row) {
  const i64 at = subdomain.place_of(column, row);
  typename Eq::State state{};
  std::ostringstream text;
  for (int variable = 0; variable < Eq::variables; ++variable) {
    const Field& field = subdomain.settings.fields[variable];
    state[variable] = download_one(subdomain.device(), subdomain.field<typename Eq::T>(field) + at);
    text << (variable == 0 ? "" : ", ") << field.name << ' '
         << state[variable][0] * subdomain.units.of(field);
  }
  if constexpr (Eq::model == Model::gas)
    text << ", pressure "
         << equation.primitive(state)[pressure][0] * subdomain.units.of(fields::total_energy);
  const int side = subdomain.settings.coarsen;
  return message("cell (x ", column * side, ", y ", row * side, ") has ", text.str());
}

template <class Eq>
double check_state_of(Communicator& team, const Subdomain& subdomain, const Eq& equation) {
  const i64 nx = subdomain.settings.cells[0];
  const i64 first_cell = (subdomain.box.rows.begin * nx) + subdomain.box.columns.begin;
  const Survey found = survey(team, subdomain, subdomain.box,
                              LookAtState<Eq>{state_of<typename Eq::T>(subdomain), equation, first_cell, nx,
                                              subdomain.settings.has_subgrid()});
  if (found.first == Survey::nowhere) return found.most;
  const i64 column = found.first % nx;
  const i64 row = found.first / nx;
  if (subdomain.box.contains(column, row)) {
    const Clock& now = subdomain.now;
    const std::string when =
        now.step == 0 ? "at the start" : message("after step ", now.step, ", at time ", now.time);
    throw InputError(message("the state is not finite and positive ", when, ": ",
                             describe_cell(subdomain, equation, column, row)));
  }
  team.barrier();  // throws, since the cell's shard has
  return found.most;
}

constexpr double limb = 0x1p26;

// With `scale` 0 it finds the largest; else it cuts each scaled value into three integers.
template <class T>
struct LookAtValue {
  Planes<T> plane;
  const T* factors;  // or null
  double scale;

  SW_HD Survey operator()(i64 column, i64 row) const {
    const double value =
        plane(column, row) * (factors == nullptr ? 1 : factors[(row * plane.pitch) + column]);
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
  bool is_bed = false;
  double factor = 1;

  SW_HD void operator()(i64 column, i64 row) const {
    const T value = from[(row * from_pitch) + column];
    to[(row * to_pitch) + column] = is_bed && std::fabs(value) >= no_bed ? T{NAN} : scaled(value);
  }
  // Where nothing is scaled, not even the bits of a NaN change.
  SW_HD T scaled(T value) const { return factor == 1 ? value : static_cast<T>(value * factor); }
};

Box at_origin(Box cells) { return cells.moved(-cells.columns.begin, -cells.rows.begin); }

}  // namespace

double check_state(Communicator& team, const Subdomain& subdomain) {
  return subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    return with_equation<Lanes<T>>(
        subdomain.settings.model, subdomain.physics<T>(),
        [&](const auto& equation) { return check_state_of(team, subdomain, equation); });
  });
}

double total_of(Communicator& team, const Subdomain& subdomain, const Field& field) {
  const Settings& settings = subdomain.settings;
  return settings.with_precision([&]<class T>(T /*type*/) {
    const bool is_velocity = settings.has_subgrid() && field != fields::h;
    const Planes<T> plane(subdomain, is_velocity ? fields::h : field);
    const T* factors =
        is_velocity ? SubgridPlanes<T>(subdomain).along(Work::cell_velocity, field == fields::hu ? 0 : 1)
                    : nullptr;
    int exponent = 0;
    std::frexp(
        greater(survey(team, subdomain, subdomain.box, LookAtValue<T>{plane, factors, 0}).most, 0x1p-900),
        &exponent);
    const double scale = std::ldexp(limb, -exponent);
    i128 sum = 0;
    for (const i64 part : survey(team, subdomain, subdomain.box, LookAtValue<T>{plane, factors, scale}).sums)
      sum = (sum * static_cast<i64>(limb)) + part;
    return static_cast<double>(sum) / limb / limb / scale * subdomain.units.of(field) *
           settings.cell_size[0] * settings.cell_size[1];
  });
}

Buffer<u8> pack_cells(const Subdomain& subdomain, const Field& field, Box cells, Scale scale) {
  Buffer<u8> packed(subdomain.device(), cells.size() * subdomain.item_bytes());
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(
        subdomain.device(), at_origin(cells),
        CopyCell<T>{subdomain.field<T>(field) + (cells.rows.begin * subdomain.pitch) + cells.columns.begin,
                    subdomain.pitch, reinterpret_cast<T*>(packed.data()), cells.columns.size(),
                    field == fields::bed, scale == Scale::as_given ? subdomain.units.of(field) : 1});
  });
  return packed;
}

void place_cells(Device& device, const Settings& settings, const void* packed, Box cells, void* array,
                 i64 pitch) {
  settings.with_precision([&]<class T>(T /*type*/) {
    for_cells(device, at_origin(cells),
              CopyCell<T>{static_cast<const T*>(packed), cells.columns.size(),
                          static_cast<T*>(array) + (cells.rows.begin * pitch) + cells.columns.begin, pitch});
  });
}

}  // namespace shardwork::flow
