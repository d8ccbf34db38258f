// The public simulation: each call runs one operation on every shard.
#include <cmath>

#include "device/message.hpp"
#include "flow/records/checkpoint.hpp"
#include "team/team.hpp"

namespace shardwork {
namespace {

using namespace flow;

Source arrays_of(const FlowFields& fields) {
  Source source;
  for (const ArrayView& array : fields.state) source.add(array);
  if (fields.bed) source.add(*fields.bed);
  return source;
}

Settings agreed_settings(Communicator& team, const FlowOptions& options, const FlowFields& fields) {
  Settings settings = check_settings(options, fields);
  if (!team.all_equal(
          std::hash<std::string>{}(encode_header({settings, field_names(settings.fields), {}, 0, ""}))))
    throw InputError("the ranks were given different options, or different grids");
  return settings;
}

/// A result that is no shard's, and so outside their budgets.
Slice blank_rows(Location location, Dtype dtype, i64 rows, i64 columns) {
  const GpuScope scope(location);
  const auto holder = Device::open(location);
  Slice slice = to_slice(Buffer<u8>::result(*holder, rows * columns * size_of(dtype)), 0);
  holder->synchronize();
  return {slice.data, dtype, 0, rows, columns, location, slice.owner};
}

void place_in(const Slice& target, Box cells, const Buffer<u8>& packed, const Settings& settings) {
  Device& device = packed.device();
  if (device.location() == target.location)
    return place_cells(device, settings, packed.data(), cells, target.data, target.columns);
  device.synchronize();
  const GpuScope scope(target.location);
  const auto holder = Device::open(target.location, {device.threads()});
  const Buffer<u8> arrived(*holder, packed.size());
  holder->copy_in(arrived.data(), packed.data(), device.location(), packed.bytes());
  place_cells(*holder, settings, arrived.data(), cells, target.data, target.columns);
  holder->synchronize();
}

}  // namespace

struct Simulation::State : JobState<Subdomain> {
  using JobState::JobState;

  const Subdomain& first() const { return parts.front(); }
  void check_fields(int first_field, int count) const {
    if (first_field < 0 || count < 1 || count > std::ssize(first().settings.fields) - first_field)
      throw InputError("there is no such field");
  }

  std::string note;
};

Simulation::Simulation(std::unique_ptr<State> state) : state_(std::move(state)) {
  state_->report.seconds = 0;
}

Simulation::Simulation(const FlowOptions& options, const FlowFields& fields)
    : Simulation([&] {
        auto state = std::make_unique<State>(options.execution, arrays_of(fields));
        state->build([&](Communicator& team) {
          return start_subdomain(team, agreed_settings(team, options, fields), fields, nullptr);
        });
        return state;
      }()) {}

Simulation::Simulation(Simulation&&) noexcept = default;
Simulation& Simulation::operator=(Simulation&&) noexcept = default;
Simulation::~Simulation() = default;

Simulation Simulation::resume(const std::filesystem::path& checkpoint, const Execution& execution) {
  auto state = std::make_unique<State>(execution, Source());
  state->build([&](Communicator& team) {
    Checkpoint stored(checkpoint);
    CheckpointHeader& header = stored.header;
    header.options.execution = execution;
    if (team.in_process().rank == 0) state->note = header.note;
    try {
      const Settings settings = agreed_settings(team, header.options, stored.fields);
      if (flow::field_names(settings.fields) != header.field_names)
        throw InputError("its fields are not those of its options");
      Subdomain subdomain = start_subdomain(team, settings, stored.fields, &header.history);
      if (digest_of_stored_fields(team, subdomain) != header.digest)
        throw InputError("its fields are damaged");
      return subdomain;
    } catch (const InputError& error) {
      throw InputError(checkpoint.string() + ": cannot resume: " + error.what());
    }
  });
  return Simulation(std::move(state));
}

void Simulation::save(const std::filesystem::path& checkpoint, const std::string& note) const {
  state_->team.run([&](Communicator& team) {
    if (std::isinf(state_->part_of(team).now.rate)) check_state(team, state_->part_of(team));
    write_checkpoint(team, state_->part_of(team), checkpoint, note);
  });
}

void Simulation::advance(Until until) {
  Gauges none;
  advance(until, none);
}

void Simulation::advance(Until until, Gauges& gauges) {
  const ProgressScope progress(options().execution.progress);
  const Report ran = state_->team.run([&](Communicator& team) {
    if (std::isinf(until.time) && until.steps == Until().steps)
      throw InputError("say how far to advance: a time, or a count of steps");
    if (!(until.time >= time()))
      throw InputError(message("cannot advance to time ", until.time, ": it is ", time(), " already"));
    if (until.steps < 0) throw InputError(message("cannot take ", until.steps, " steps"));
    const int shard = team.in_process().rank;
    flow::advance(team, state_->parts[shard], until, gauges, shard == 0 ? &gauges.readings : nullptr);
  });
  state_->report.seconds += ran.seconds;
  state_->report.bytes_exchanged += ran.bytes_exchanged;
  state_->report.peak_bytes = ran.peak_bytes;
}

const std::string& Simulation::note() const { return state_->note; }
double Simulation::time() const { return state_->first().now.time; }
i64 Simulation::steps() const { return state_->first().now.step; }
const FlowOptions& Simulation::options() const { return state_->first().settings; }
const Report& Simulation::report() const { return state_->report; }
int Simulation::variables() const { return state_->first().settings.variables(); }
std::vector<std::string> Simulation::field_names() const {
  return flow::field_names(state_->first().settings.fields);
}

Digest Simulation::digest() const {
  return state_->team.collect_digest(
      [&](Communicator& team) { return digest_of_results(state_->part_of(team)); });
}

CellBox Simulation::own_cells() const {
  const Box first = state_->first().box;
  const Box last = state_->parts.back().box;
  return {first.columns.begin, last.columns.end, first.rows.begin, last.rows.end};
}

Slice Simulation::fields(int first, int count, Location location) const {
  state_->check_fields(first, count);
  const Settings& settings = state_->first().settings;
  const Box own = box_of(own_cells());
  Slice copy = blank_rows(location, settings.precision, count * own.rows.size(), own.columns.size());
  state_->team.run([&](Communicator& team) {
    const Subdomain& subdomain = state_->part_of(team);
    for (int field = 0; field < count; ++field) {
      for (const Box band : subdomain.bands_of(subdomain.box)) {
        place_in(copy, band.moved(-own.columns.begin, (field * own.rows.size()) - own.rows.begin),
                 pack_cells(subdomain, settings.fields[first + field], subdomain.to_local(band)), settings);
      }
    }
  });
  return copy;
}

Slice Simulation::gather(int field, CellBox cells) const {
  state_->check_fields(field, 1);
  const Settings& settings = state_->first().settings;
  const Box wanted = box_of(cells);
  const Box found = overlap(wanted, Box{{0, settings.cells[0]}, {0, settings.cells[1]}});
  if (found.size() == 0 || found.columns.size() != wanted.columns.size() ||
      found.rows.size() != wanted.rows.size())
    throw InputError("the cells do not lie within the grid");
  return state_->team
      .collect([&](Communicator& team) {
        const Subdomain& subdomain = state_->part_of(team);
        const bool is_first = team.rank() == 0;
        Slice copy = blank_rows(Location::host(), settings.precision, is_first ? wanted.rows.size() : 0,
                                wanted.columns.size());
        for (int shard = 0; shard < team.size(); ++shard) {
          for (const Box band :
               subdomain.bands_of(overlap(wanted, box_of_shard(settings.cells, subdomain.grid, shard)))) {
            const bool is_mine = shard == team.rank();
            const Buffer<u8> packed =
                is_mine ? pack_cells(subdomain, settings.fields[field], subdomain.to_local(band))
                        : Buffer<u8>(team.device(), is_first ? band.size() * subdomain.item_bytes() : 0);
            const Send send{0, packed.data(), packed.bytes()};
            const Receive receive{shard, packed.data(), packed.bytes()};
            if (shard > 0) team.exchange({&send, is_mine ? 1U : 0U}, {&receive, is_first ? 1U : 0U});
            if (is_first)
              place_in(copy, band.moved(-wanted.columns.begin, -wanted.rows.begin), packed, settings);
          }
        }
        return copy;
      })
      .front();
}

std::vector<double> Simulation::totals() const {
  return state_->team
      .collect([&](Communicator& team) {
        std::vector<double> totals;
        for (const Field& variable : state_->first().settings.fields_of(Role::variable))
          totals.push_back(total_of(team, state_->part_of(team), variable));
        return totals;
      })
      .front();
}

std::optional<VolumeLedger> Simulation::ledger() const {
  const Subdomain& first = state_->first();
  if (first.settings.model != Model::flood) return std::nullopt;
  const double area = first.settings.cell_size[0] * first.settings.cell_size[1];
  VolumeLedger ledger{first.initial_volume, first.now.entered * area, first.now.left * area,
                      totals().front()};
  ledger.error = ledger.stored - (ledger.initial + ledger.entered - ledger.left);
  return ledger;
}

}  // namespace shardwork
