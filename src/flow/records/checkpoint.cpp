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
  if (!std::ranges::all_of(
          std::array{clock.entered, clock.left, clock.rain, clock.lost, clock.rate, history.initial_volume},
          is_finite) ||
      !std::ranges::all_of(history.far_field, is_finite))
    throw InputError("its volumes, or the water beyond its sides, are not finite");
}

/// A variable is stored for each cell, and any other field for each pixel.
GridSize size_of_field(const Field& field, GridSize pixels, int coarsen) {
  return field.role == Role::variable ? coarse_cells(pixels, coarsen) : pixels;
}

/// Calls visit(band, packed, nx) on this shard's part of a field as it is stored.
template <class Visit>
void for_stored_bands(const Subdomain& subdomain, const Field& field, Scale scale, const Visit& visit) {
  if (field.role == Role::variable) {
    for (const Box band : subdomain.bands_of(subdomain.box))
      visit(band, pack_cells(subdomain, field, subdomain.to_local(band), scale), subdomain.settings.cells[0]);
    return;
  }
  for (const Box band : subdomain.pixel_bands_of(subdomain.pixels()))
    visit(band, pack_pixels(subdomain, field, band), subdomain.settings.pixels[0]);
}

u64 digest_term_of(const Subdomain& subdomain, const Field& field, Scale scale) {
  const i64 item = subdomain.item_bytes();
  u64 sum = 0;
  for_stored_bands(subdomain, field, scale, [&](Box band, const Buffer<u8>& packed, i64 nx) {
    sum += digest_term(subdomain.device(), subdomain.settings.number_of(field),
                       ((band.rows.begin * nx) + band.columns.begin) * item, packed.data(), packed.bytes(),
                       {band.columns.size() * item, nx * item});
  });
  return sum;
}

/// The fields that a header names, which must be those of a simulation.
std::vector<Field> stored_fields(const CheckpointHeader& header) {
  const auto has = [&](const Field& field) { return std::ranges::count(header.field_names, field.name) > 0; };
  const Model water = has(fields::bed) ? Model::flood : Model::water;
  std::vector<Field> expected =
      fields_of_model(header.options.equation == Equation::euler ? Model::gas : water, header.options,
                      {has(fields::manning), has(fields::soil)});
  if (header.field_names != field_names(expected))
    throw InputError("its fields are not those of its equation");
  return expected;
}

}  // namespace

u64 digest_of_results(const Subdomain& subdomain) {
  u64 sum = 0;
  for (const Field& field : subdomain.settings.fields) {
    // Asking for the hazard only observes, and so leaves the digest as it is.
    if (field.role != Role::terrain && field != fields::max_depth_speed)
      sum += digest_term_of(subdomain, field, Scale::as_given);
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

void require_agreement(Communicator& team, const Settings& settings) {
  if (team.size() == team.in_process().size) return;
  if (!team.all_equal(
          hash_of(encode_header({settings.given_options(), field_names(settings.fields), {}, 0, ""}))))
    throw InputError("the ranks were given different options, or different grids");
}

void write_checkpoint(Communicator& team, const Subdomain& subdomain, const std::filesystem::path& path,
                      const std::string& note) {
  const Settings& settings = subdomain.settings;
  const u64 digest = digest_of_stored_fields(team, subdomain);
  const std::string header = encode_header(
      {settings.given_options(), field_names(settings.fields), history_of(subdomain), digest, note});
  const Preamble preamble{CheckpointHeader::version, header.size(), hash_of(header)};
  std::string start(checkpoint_magic);
  start.append(reinterpret_cast<const char*>(&preamble), sizeof preamble).append(header);
  start.resize(team.gather(first_field_at(header.size())).front());

  const i64 item = subdomain.item_bytes();
  write_shared_file(team, path, [&](AtomicFile& file) {
    if (team.rank() == 0) file.write(0, start.data(), std::ssize(start));
    i64 field_at = std::ssize(start);
    for (const Field& field : settings.fields) {
      for_stored_bands(subdomain, field, Scale::as_kept, [&](Box band, const Buffer<u8>& packed, i64 nx) {
        const std::vector<u8> cells = packed.to_vector();
        const i64 run = (band.columns.size() == nx ? band.size() : band.columns.size()) * item;
        const i64 first = field_at + (((band.rows.begin * nx) + band.columns.begin) * item);
        for (i64 done = 0; done < std::ssize(cells); done += run)
          file.write(first + (done / run * nx * item), cells.data() + done, run);
      });
      const auto [nx, ny] = size_of_field(field, settings.pixels, settings.coarsen);
      field_at += nx * ny * item;
    }
  });
}

Checkpoint::Checkpoint(const std::filesystem::path& path) : file(path) {
  try {
    const Preamble preamble = checked_preamble(file.bytes());
    header = decode_header(file.bytes().substr(header_at, preamble.header_bytes), preamble.version);
    check_values(header.options, header.history);
    const std::vector<Field> stored = stored_fields(header);
    const Dtype precision = header.options.precision;
    std::size_t at = first_field_at(preamble.header_bytes);
    for (const Field& field : stored) {
      const auto [nx, ny] = size_of_field(field, header.options.cells, header.options.coarsen);
      const u128 field_bytes = u128{static_cast<u64>(nx * ny)} * (precision == Dtype::float32 ? 4 : 8);
      const bool is_last = &field == &stored.back();
      if (at + field_bytes > file.bytes().size() || (is_last && at + field_bytes < file.bytes().size()))
        throw InputError("it is cut short, or has grown");
      const ArrayView array{file.bytes().data() + at, precision, ny, nx, nx, 1, {}};
      at += field_bytes;
      if (field.role == Role::variable) fields.state.push_back(array);
      if (field.role == Role::record) header.history.records.push_back(array);
      if (field == fields::bed) fields.bed = array;
      if (field == fields::manning) fields.manning = array;
      if (field == fields::soil) fields.soil = array;
    }
  } catch (const InputError& error) {
    throw InputError(path.string() + ": cannot resume: " + error.what());
  }
}

}  // namespace shardwork::flow
