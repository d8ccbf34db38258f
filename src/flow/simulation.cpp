// The public simulation: starts it, resumes it and advances it, on every shard.
#include <cmath>

#include "device/message.hpp"
#include "flow/records/checkpoint.hpp"
#include "flow/simulation_state.hpp"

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
  require_agreement(team, settings);
  return settings;
}

}  // namespace

Simulation::Simulation(std::unique_ptr<State> state) : state_(std::move(state)) {
  state_->report.seconds = 0;
  state_->options = state_->first().settings.given_options();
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
const FlowOptions& Simulation::options() const { return state_->options; }
const Report& Simulation::report() const { return state_->report; }
Context Simulation::context() const { return state_->team.context(); }
int Simulation::variables() const { return state_->first().settings.variables(); }
std::vector<std::string> Simulation::field_names() const {
  return flow::field_names(state_->first().settings.readable_fields());
}

Digest Simulation::digest() const {
  return state_->team.collect_digest(
      [&](Communicator& team) { return digest_of_results(state_->part_of(team)); });
}

CellBox Simulation::own_cells() const {
  const Box first = state_->first().pixels();
  const Box last = state_->parts.back().pixels();
  return {first.columns.begin, last.columns.end, first.rows.begin, last.rows.end};
}

void Simulation::save(const std::filesystem::path& checkpoint, const std::string& note) const {
  save_checkpoint(*this, checkpoint, note);
}

Slice Simulation::fields(int first, int count, Location location) const {
  return copy_fields(*this, first, count, location);
}

Slice Simulation::gather(int field, CellBox cells) const { return gather_field(*this, field, cells); }
std::vector<double> Simulation::totals() const { return conserved_totals(*this); }
std::optional<VolumeLedger> Simulation::ledger() const { return volume_ledger(*this); }

}  // namespace shardwork
