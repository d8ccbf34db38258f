// Checkpoints, with the header's hash made right again, as a forger would. Whatever resumes is advanced.
#include <cmath>

#include "device/portable.hpp"
#include "edits.hpp"
#include "shardwork/flow.hpp"
#include "support.hpp"

namespace {

using namespace shardwork;

fuzz::Original checkpoint_of(const FlowOptions& options, const FlowFields& fields) {
  Simulation simulation(options, fields);
  simulation.advance({.steps = 2});
  return fuzz::Original(fuzz::saved_by([&](const auto& path) { simulation.save(path, "note"); }));
}

std::vector<fuzz::Original> make_originals() {
  const FlowCase gas = flow_case("kelvin-helmholtz", {{4, 2}});
  FlowOptions flood;
  flood.equation = Equation::shallow_water;
  flood.precision = Dtype::float64;
  flood.sides = {{{SideKind::level, {}, {{0, 1}, {2, 3}}},
                  {SideKind::outflow, {}, {}},
                  {SideKind::open, {}, {}},
                  {SideKind::fixed, {1, 0, 0, 0}, {}}}};
  flood.rain = {{0, 5}, {1e-3, 0}};
  flood.inflows = {{{0, 1, 0, 2}, {{0}, {1}}}};
  const std::array<double, 12> bed{0, 1, 2, 3, 0, 1, 1, NAN, 0, 0, 1, 2};
  const std::array<double, 12> manning{0.03, 0.1};
  FlowFields terrain;
  terrain.bed = view_of(bed.data(), 2, 6);
  terrain.manning = view_of(manning.data(), 2, 6);
  terrain.level = 1.5;
  return {checkpoint_of(gas.options, gas.fields), checkpoint_of(flood, terrain)};
}

void mend_hash(std::string& file) {
  constexpr std::size_t size_at = 16;
  constexpr std::size_t hash_at = 24;
  constexpr std::size_t header_at = 32;
  if (file.size() < header_at) return;
  u64 size = 0;
  u64 hash = 0;
  std::memcpy(&size, &file[size_at], sizeof size);
  for (const char byte : std::string_view(file).substr(header_at, size))
    hash = mix_bits(hash + static_cast<u8>(byte) + 1);
  std::memcpy(&file[hash_at], &hash, sizeof hash);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<fuzz::Original> originals = make_originals();
  if (size == 0) return 0;
  std::string file = originals[data[0] % originals.size()].edited({data + 1, size - 1});
  mend_hash(file);
  fuzz::set_file(std::move(file));
  const Execution execution = fuzz::execution_for(data[0]);
  fuzz::accepts([&] {
    Simulation simulation = Simulation::resume("file", execution);
    fuzz::check(simulation.steps() >= 0 && simulation.time() >= 0 && std::isfinite(simulation.time()),
                "the clock makes no sense");
    if (data[0] / 2 % 8 == 0) simulation.advance({.steps = 1});  // a step costs ten times the rest
    simulation.totals();
    simulation.ledger();
  });
  return 0;
}
