#include "flow/records/checkpoint_header.hpp"

#include <cmath>
#include <map>

#include "device/message.hpp"

namespace shardwork::flow {
namespace {

struct Writer {
  std::string bytes;

  template <class T>
  void raw(T& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  static void check_count(u64 /*count*/, u64 /*item_bytes*/) {}
};

struct Reader {
  std::string_view bytes;

  template <class T>
  void raw(T& value) {
    check_count(sizeof value);
    memcpy(&value, bytes.data(), sizeof value);
    bytes.remove_prefix(sizeof value);
  }
  void check_count(u64 count, u64 item_bytes = 1) const {
    if (count > bytes.size() / item_bytes) throw InputError("its header is cut short");
  }
};

struct ShapesOfInflows {
  std::vector<Inflow>* inflows;
};

/// How values become bytes, and back: one description serves a Writer and a Reader.
template <class Archive>
struct Values : Archive {
  template <class... Items>
  void operator()(Items&... items) {
    (item(items), ...);
  }

  template <class T>
  void item(T& value) {
    if constexpr (requires { value.resize(0); }) {
      u64 count = value.size();
      this->raw(count);
      this->check_count(count, std::min(sizeof(value[0]), sizeof(double)));
      value.resize(count);
    }
    if constexpr (std::ranges::range<T>) {
      for (auto& each : value) item(each);
    } else {
      this->raw(value);
    }
  }

  void item(bool& value) {
    u8 byte = value ? 1 : 0;
    item(byte);
    value = byte != 0;
  }
  void item(std::optional<double>& value) {
    double number = value.value_or(NAN);
    item(number);
    value = std::isnan(number) ? std::nullopt : std::optional(number);
  }
  void item(TimeSeries& series) { (*this)(series.times, series.values); }
  // What these gain later must be an entry of its own.
  void item(Side& side) { (*this)(side.kind, side.state, side.level); }
  void item(Inflow& inflow) { (*this)(inflow.cells, inflow.discharge); }
  void item(ShapesOfInflows& shapes) {
    for (Inflow& inflow : *shapes.inflows) item(inflow.shape);
  }
  void item(Shape& shape) { (*this)(shape.parts, shape.is_area); }
  void item(HeldLevel& held) { (*this)(held.name, held.shape, held.level); }
  void item(Outlet& outlet) {
    (*this)(outlet.name, outlet.shape, outlet.slope, outlet.levels, outlet.discharges);
  }
  void item(CrossSection& section) { (*this)(section.name, section.line); }
  void item(Weir& weir) { (*this)(weir.name, weir.line, weir.crest, weir.coefficient); }
  void item(Culvert& culvert) {
    (*this)(culvert.name, culvert.ends, culvert.width, culvert.height, culvert.barrels, culvert.length,
            culvert.inverts, culvert.manning, culvert.entry_loss, culvert.exit_loss);
  }
  void item(Pump& pump) {
    (*this)(pump.name, pump.from, pump.to, pump.discharge, pump.start_level, pump.stop_level);
  }
  void item(Soil& soil) { (*this)(soil.initial_loss, soil.rate, soil.suction); }
  void item(RainGrid& grid) { (*this)(grid.times, grid.cells, grid.origin, grid.cell_size, grid.rates); }
};

/// Calls entry(key, value). A new option is a line here: a file without it keeps the default.
template <class Entry>
void for_entries(CheckpointHeader& header, const Entry& entry) {
  FlowOptions& options = header.options;
  History& history = header.history;
  entry("equation", options.equation);
  entry("scheme", options.scheme);
  entry("cells", options.cells);
  entry("precision", options.precision);
  entry("cell_size", options.cell_size);
  entry("origin", options.origin);
  entry("sides", options.sides);
  entry("gamma", options.gamma);
  entry("gravity", options.gravity);
  entry("cfl", options.cfl);
  entry("theta", options.theta);
  entry("manning", options.manning);
  entry("rain", options.rain);
  entry("inflows", options.inflows);
  entry("nodata_is_outlet", options.nodata_is_outlet);
  entry("arrival_depth", options.arrival_depth);
  entry("start", options.start);
  ShapesOfInflows shapes{&options.inflows};
  entry("inflow_shapes", shapes);
  entry("levels", options.levels);
  entry("outlets", options.outlets);
  entry("weirs", options.weirs);
  entry("culverts", options.culverts);
  entry("pumps", options.pumps);
  entry("sections", options.sections);
  entry("soils", options.soils);
  entry("rain_grid", options.rain_grid);
  entry("records_hazard", options.records_hazard);
  entry("coarsen", options.coarsen);
  entry("fields", header.field_names);
  entry("density_exponent", history.units.density_exponent);
  entry("speed_exponent", history.units.speed_exponent);
  entry("time", history.clock.time);
  entry("step", history.clock.step);
  entry("given_at", history.clock.given_at);
  entry("entered", history.clock.entered);
  entry("left", history.clock.left);
  entry("rain_fallen", history.clock.rain);
  entry("lost", history.clock.lost);
  entry("rate", history.clock.rate);
  entry("running_pumps", history.running_pumps);
  entry("initial_volume", history.initial_volume);
  entry("far_field", history.far_field);
  entry("digest", header.digest);
  entry("note", header.note);
}

/// It has values without keys, and counts its fields.
CheckpointHeader decode_version_1(std::string_view bytes) {
  CheckpointHeader header;
  FlowOptions& options = header.options;
  History& history = header.history;
  u64 field_count = 0;
  Values<Reader>{{bytes}}(options.equation, options.scheme, options.cells, options.precision,
                          options.cell_size, options.origin, options.sides, options.gamma, options.gravity,
                          options.cfl, options.theta, options.manning, options.rain, options.inflows,
                          options.nodata_is_outlet, options.arrival_depth, field_count, history.clock.time,
                          history.clock.step, history.clock.entered, history.clock.left,
                          history.initial_volume, history.far_field, header.digest, header.note);
  header.field_names = {"h", "hu", "hv", "max_depth", "max_speed", "arrival_time", "bed", "manning"};
  if (options.equation == Equation::euler) header.field_names = {"rho", "rho_u", "rho_v", "E"};
  if (field_count > header.field_names.size()) throw InputError("its header is damaged");
  header.field_names.resize(field_count);
  return header;
}

}  // namespace

std::string encode_header(CheckpointHeader header) {
  Values<Writer> entries;
  for_entries(header, [&](std::string key, auto& value) {
    Values<Writer> encoded;
    encoded(value);
    entries(key, encoded.bytes);
  });
  return entries.bytes;
}

CheckpointHeader decode_header(std::string_view bytes, u64 version) {
  if (version == 1) return decode_version_1(bytes);
  std::map<std::string, std::string> unread;
  for (Values<Reader> entries{{bytes}}; !entries.bytes.empty();) {
    std::string key;
    std::string value;
    entries(key, value);
    unread[key] = std::move(value);
  }
  CheckpointHeader header;
  for_entries(header, [&](const std::string& key, auto& value) {
    if (const auto found = unread.extract(key)) Values<Reader>{{found.mapped()}}(value);
  });
  // To pass over an option would change the flow without a word.
  if (!unread.empty()) {
    throw InputError(message("it uses '", printable(unread.begin()->first),
                             "', which this release does not know: upgrade Shardwork"));
  }
  return header;
}

std::string printable(std::string name) {
  name.resize(std::min<std::size_t>(name.size(), 32));
  std::ranges::replace_if(name, [](char letter) { return letter <= ' ' || letter > '~'; }, '?');
  return name;
}

}  // namespace shardwork::flow
