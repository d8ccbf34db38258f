#include "flow/checkpoint.hpp"

#include <algorithm>
#include <cmath>

#include "device/digest.hpp"
#include "device/message.hpp"
#include "team/shared_file.hpp"

namespace shardwork::flow {
namespace {

constexpr u64 version = 1;
constexpr i64 most_steps = i64{1} << 61;    // leaves room to count on
constexpr std::size_t preamble_bytes = 32;  // the magic, the version, and the header's size and hash

u64 hash_of(std::string_view bytes) {
  u64 hash = 0;
  for (const char byte : bytes) hash = mix_bits(hash + static_cast<u8>(byte) + 1);
  return hash;
}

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

// One description of the format serves writing and reading.
template <class Archive>
struct Format : Archive {
  template <class... Values>
  void operator()(Values&... values) {
    (item(values), ...);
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
  void item(Side& side) { (*this)(side.kind, side.state, side.level); }
  void item(Inflow& inflow) { (*this)(inflow.cells, inflow.discharge); }
  void item(FlowOptions& options) {
    (*this)(options.equation, options.scheme, options.cells, options.precision, options.cell_size,
            options.origin, options.sides, options.gamma, options.gravity, options.cfl, options.theta,
            options.manning, options.rain, options.inflows, options.nodata_is_outlet, options.arrival_depth);
  }
  void header(FlowOptions& options, u64& fields, History& history, u64& digest, std::string& note) {
    Clock& clock = history.clock;
    (*this)(options, fields, clock.time, clock.step, clock.entered, clock.left, history.initial_volume,
            history.far_field, digest, note);
  }
};

std::size_t first_field_at(std::size_t header_bytes) {
  return round_up(static_cast<i64>(preamble_bytes + header_bytes), 64);
}

std::string_view checked_header(std::string_view file) {
  if (!file.starts_with(checkpoint_magic)) throw InputError("it is not a checkpoint of a flow");
  Format<Reader> preamble{{file.substr(checkpoint_magic.size())}};
  std::array<u64, 3> words{};
  preamble(words);
  const auto [found_version, size, hash] = words;
  if (found_version != version)
    throw InputError(message("it has version ", found_version, ", and this release reads version ", version));
  preamble.check_count(size);
  const std::string_view header = preamble.bytes.substr(0, size);
  if (hash_of(header) != hash) throw InputError("its header is damaged");
  return header;
}

// The hash shows accidents alone. The options are checked as a caller's are, and this is the rest.
void check_values(const FlowOptions& options, const History& history) {
  check_cells(options.cells);
  const bool is_plain =
      std::ranges::all_of(options.scheme, [](char letter) { return letter > ' ' && letter <= '~'; });
  if (!is_plain || options.scheme.size() > 32) throw InputError("its scheme has no name");
  const Clock& clock = history.clock;
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!(is_finite(clock.time) && clock.time >= 0 && clock.step >= 0 && clock.step <= most_steps))
    throw InputError(message("it is at time ", clock.time, " and step ", clock.step));
  if (!std::ranges::all_of(std::array{clock.entered, clock.left, history.initial_volume}, is_finite) ||
      !std::ranges::all_of(history.far_field, is_finite))
    throw InputError("its volumes, or the water beyond its sides, are not finite");
}

}  // namespace

std::string encoded(const FlowOptions& options) {
  Format<Writer> format;
  FlowOptions copy = options;
  format(copy);
  return format.bytes;
}

u64 digest_of_fields(const Subdomain& subdomain, int fields) {
  const i64 item = subdomain.item_bytes();
  const i64 nx = subdomain.settings.cells[0];
  u64 sum = 0;
  for (int field = 0; field < fields; ++field) {
    for (const Box band : subdomain.bands_of(subdomain.box)) {
      const Buffer<u8> packed = pack_cells(subdomain, field, subdomain.to_local(band));
      sum += digest_term(subdomain.device(), field, ((band.rows.begin * nx) + band.columns.begin) * item,
                         packed.data(), packed.bytes(), {band.columns.size() * item, nx * item});
    }
  }
  return sum;
}

void write_checkpoint(Communicator& team, const Subdomain& subdomain, const std::filesystem::path& path,
                      const std::string& note) {
  const Settings& settings = subdomain.settings;
  u64 digest = 0;
  for (const u64 term : team.gather(digest_of_fields(subdomain, settings.fields()))) digest += term;
  FlowOptions options = settings;
  u64 fields = settings.fields();
  History history{{}, subdomain.now, subdomain.initial_volume, subdomain.far_field.to_vector()};
  std::string text = note;
  Format<Writer> header;
  header.header(options, fields, history, digest, text);
  Format<Writer> start{{std::string(checkpoint_magic)}};
  std::array<u64, 3> words{version, header.bytes.size(), hash_of(header.bytes)};
  start(words);
  start.bytes += header.bytes;
  start.bytes.resize(team.gather(first_field_at(header.bytes.size())).front());

  const i64 item = subdomain.item_bytes();
  const i64 nx = settings.cells[0];
  write_shared_file(team, path, [&](AtomicFile& file) {
    if (team.rank() == 0) file.write(0, start.bytes.data(), std::ssize(start.bytes));
    for (int field = 0; field < settings.fields(); ++field) {
      for (const Box band : subdomain.bands_of(subdomain.box)) {
        const std::vector<u8> cells = pack_cells(subdomain, field, subdomain.to_local(band)).to_vector();
        const i64 run = (band.columns.size() == nx ? band.size() : band.columns.size()) * item;
        const i64 first =
            std::ssize(start.bytes) +
            ((((field * settings.cells[1]) + band.rows.begin) * nx) + band.columns.begin) * item;
        for (i64 done = 0; done < std::ssize(cells); done += run)
          file.write(first + (done / run * nx * item), cells.data() + done, run);
      }
    }
  });
}

Checkpoint::Checkpoint(const std::filesystem::path& path) : file(path) {
  try {
    const std::string_view header = checked_header(file.bytes());
    u64 count = 0;
    Format<Reader>{{header}}.header(options, count, history, digest, note);
    check_values(options, history);
    const auto [nx, ny] = options.cells;
    const u64 variables = options.equation == Equation::euler ? 4 : 3;
    const i64 field_bytes = nx * ny * (options.precision == Dtype::float32 ? 4 : 8);
    const bool is_flood = variables == 3 && (count == bed_field + 1 || count == manning_field + 1);
    if ((count != variables && !is_flood) ||
        file.bytes().size() != first_field_at(header.size()) + (u128{count} * field_bytes))
      throw InputError("it is cut short, or has grown");
    for (u64 field = 0; field < count; ++field) {
      const ArrayView array{file.bytes().data() + first_field_at(header.size()) + (field * field_bytes),
                            options.precision,
                            ny,
                            nx,
                            nx,
                            1,
                            {}};
      if (field < variables) fields.state.push_back(array);
      if (field >= variables && field < bed_field) history.records.push_back(array);
      if (field == bed_field) fields.bed = array;
      if (field == manning_field) fields.manning = array;
    }
  } catch (const InputError& error) {
    throw InputError(path.string() + ": cannot resume: " + error.what());
  }
}

}  // namespace shardwork::flow
