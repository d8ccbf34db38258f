#include "flow/records/checkpoint.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "device/algorithms/digest.hpp"
#include "device/message.hpp"
#include "team/shared_file.hpp"

namespace shardwork::flow {
namespace {

constexpr i64 most_steps = i64{1} << 61;  // leaves room to count on

/// It follows the magic.
struct Preamble {
  u64 version;
  u64 header_bytes;
  u64 header_hash;
};

constexpr std::size_t header_at = checkpoint_magic.size() + sizeof(Preamble);

u64 hash_of(std::string_view bytes) {
  u64 hash = 0;
  for (const char byte : bytes) hash = mix_bits(hash + static_cast<u8>(byte) + 1);
  return hash;
}

std::size_t first_field_at(std::size_t header_bytes) {
  return round_up(static_cast<i64>(header_at + header_bytes), 64);
}

Preamble checked_preamble(std::string_view file) {
  if (!file.starts_with(checkpoint_magic)) throw InputError("it is not a checkpoint of a flow");
  if (file.size() < header_at) throw InputError("its header is cut short");
  Preamble preamble{};
  memcpy(&preamble, file.data() + checkpoint_magic.size(), sizeof preamble);
  if (preamble.version < 1 || preamble.version > CheckpointHeader::version) {
    throw InputError(message("it has version ", preamble.version, ", and this release reads versions 1 to ",
                             CheckpointHeader::version));
  }
  if (preamble.header_bytes > file.size() - header_at) throw InputError("its header is cut short");
  if (hash_of(file.substr(header_at, preamble.header_bytes)) != preamble.header_hash)
    throw InputError("its header is damaged");
  return preamble;
}

// The hash shows accidents alone. The options are checked as a caller's are, and this is the rest.
void check_values(const FlowOptions& options, const History& history) {
  check_cells(options.cells);
  if (options.scheme != printable(options.scheme)) throw InputError("its scheme has no name");
  if (options.start != printable(options.start)) throw InputError("its start is no date");
  for (const i32 exponent : {history.units.density_exponent, history.units.speed_exponent}) {
    const i32 most = options.equation == Equation::euler ? Units::most_exponent : 0;
    if (exponent < -most || exponent > most) throw InputError("its units are out of range");
  }
  const Clock& clock = history.clock;
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (!(is_finite(clock.time) && clock.time >= 0 && clock.step >= 0 && clock.step <= most_steps))
    throw InputError(message("it is at time ", clock.time, " and step ", clock.step));
  if (!std::ranges::all_of(std::array{clock.entered, clock.left, history.initial_volume}, is_finite) ||
      !std::ranges::all_of(history.far_field, is_finite))
    throw InputError("its volumes, or the water beyond its sides, are not finite");
}

u64 digest_term_of(const Subdomain& subdomain, const Field& field, Scale scale) {
  const i64 item = subdomain.item_bytes();
  const i64 nx = subdomain.settings.cells[0];
  u64 sum = 0;
  for (const Box band : subdomain.bands_of(subdomain.box)) {
    const Buffer<u8> packed = pack_cells(subdomain, field, subdomain.to_local(band), scale);
    sum += digest_term(subdomain.device(), subdomain.settings.number_of(field),
                       ((band.rows.begin * nx) + band.columns.begin) * item, packed.data(), packed.bytes(),
                       {band.columns.size() * item, nx * item});
  }
  return sum;
}

/// The fields that a header names, which must be those of a simulation.
std::vector<Field> stored_fields(const CheckpointHeader& header) {
  const auto has = [&](const Field& field) { return std::ranges::count(header.field_names, field.name) > 0; };
  const Model water = has(fields::bed) ? Model::flood : Model::water;
  std::vector<Field> expected =
      fields_of_model(header.options.equation == Equation::euler ? Model::gas : water, has(fields::manning));
  if (header.field_names != field_names(expected))
    throw InputError("its fields are not those of its equation");
  return expected;
}

}  // namespace

u64 digest_of_results(const Subdomain& subdomain) {
  u64 sum = 0;
  for (const Field& field : subdomain.settings.fields) {
    if (field.role != Role::terrain) sum += digest_term_of(subdomain, field, Scale::as_given);
  }
  return sum;
}

u64 digest_of_stored_fields(Communicator& team, const Subdomain& subdomain) {
  u64 own = 0;
  for (const Field& field : subdomain.settings.fields)
    own += digest_term_of(subdomain, field, Scale::as_kept);
  const std::vector<u64> terms = team.gather(own);
  return std::reduce(terms.begin(), terms.end());
}

void write_checkpoint(Communicator& team, const Subdomain& subdomain, const std::filesystem::path& path,
                      const std::string& note) {
  const Settings& settings = subdomain.settings;
  const History history{
      {}, subdomain.now, subdomain.units, subdomain.initial_volume, subdomain.forcing.far_field.to_vector()};
  const u64 digest = digest_of_stored_fields(team, subdomain);
  const std::string header = encode_header({settings, field_names(settings.fields), history, digest, note});
  const Preamble preamble{CheckpointHeader::version, header.size(), hash_of(header)};
  std::string start(checkpoint_magic);
  start.append(reinterpret_cast<const char*>(&preamble), sizeof preamble).append(header);
  start.resize(team.gather(first_field_at(header.size())).front());

  const i64 item = subdomain.item_bytes();
  const i64 nx = settings.cells[0];
  write_shared_file(team, path, [&](AtomicFile& file) {
    if (team.rank() == 0) file.write(0, start.data(), std::ssize(start));
    for (const Field& field : settings.fields) {
      for (const Box band : subdomain.bands_of(subdomain.box)) {
        const std::vector<u8> cells =
            pack_cells(subdomain, field, subdomain.to_local(band), Scale::as_kept).to_vector();
        const i64 run = (band.columns.size() == nx ? band.size() : band.columns.size()) * item;
        const i64 first =
            std::ssize(start) + ((((settings.number_of(field) * settings.cells[1]) + band.rows.begin) * nx) +
                                 band.columns.begin) *
                                    item;
        for (i64 done = 0; done < std::ssize(cells); done += run)
          file.write(first + (done / run * nx * item), cells.data() + done, run);
      }
    }
  });
}

Checkpoint::Checkpoint(const std::filesystem::path& path) : file(path) {
  try {
    const Preamble preamble = checked_preamble(file.bytes());
    header = decode_header(file.bytes().substr(header_at, preamble.header_bytes), preamble.version);
    check_values(header.options, header.history);
    const std::vector<Field> stored = stored_fields(header);
    const auto [nx, ny] = header.options.cells;
    const Dtype precision = header.options.precision;
    const u128 field_bytes = u128{static_cast<u64>(nx * ny)} * (precision == Dtype::float32 ? 4 : 8);
    std::size_t at = first_field_at(preamble.header_bytes);
    if (file.bytes().size() != at + (stored.size() * field_bytes))
      throw InputError("it is cut short, or has grown");
    for (const Field& field : stored) {
      const ArrayView array{file.bytes().data() + at, precision, ny, nx, nx, 1, {}};
      at += field_bytes;
      if (field.role == Role::variable) fields.state.push_back(array);
      if (field.role == Role::record) header.history.records.push_back(array);
      if (field == fields::bed) fields.bed = array;
      if (field == fields::manning) fields.manning = array;
    }
  } catch (const InputError& error) {
    throw InputError(path.string() + ": cannot resume: " + error.what());
  }
}

}  // namespace shardwork::flow
