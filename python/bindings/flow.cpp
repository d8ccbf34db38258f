#include "shardwork/flow.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

using Corners = std::array<std::int64_t, 4>;

CellBox box_from(const Corners& corners) { return {corners[0], corners[1], corners[2], corners[3]}; }
Corners corners_of(const CellBox& box) { return {box.x_begin, box.x_end, box.y_begin, box.y_end}; }

void bind_parts(nb::module_& module) {
  nb::enum_<Equation>(module, "Equation")
      .value("euler", Equation::euler)
      .value("shallow_water", Equation::shallow_water);
  nb::enum_<SideKind>(module, "SideKind")
      .value("wall", SideKind::wall)
      .value("periodic", SideKind::periodic)
      .value("outflow", SideKind::outflow)
      .value("fixed", SideKind::fixed)
      .value("open", SideKind::open)
      .value("level", SideKind::level);
  nb::class_<TimeSeries>(module, "TimeSeries").def(nb::init<std::vector<double>, std::vector<double>>());
  nb::class_<Side>(module, "Side")
      .def(nb::init<SideKind, CellState, TimeSeries>())
      .def_ro("kind", &Side::kind);
  nb::class_<Inflow>(module, "Inflow")
      .def("__init__", [](Inflow* self, const Corners& cells, TimeSeries discharge, Shape shape) {
        new (self) Inflow{box_from(cells), std::move(discharge), std::move(shape)};
      });
  using Pair = std::array<double, 2>;
  nb::class_<Region>(module, "Region")
      .def(nb::init<>())
      .def(nb::init<CellState, Pair, Pair, Pair, double>())
      .def_ro("x", &Region::x)
      .def_ro("y", &Region::y)
      .def_ro("centre", &Region::centre)
      .def_ro("radius", &Region::radius);
}

void bind_setup(nb::module_& module) {
  nb::class_<FlowOptions>(module, "FlowOptions")
      .def(nb::init<>())
      .def_rw("equation", &FlowOptions::equation)
      .def_rw("scheme", &FlowOptions::scheme)
      .def_rw("cells", &FlowOptions::cells)
      .def_prop_rw(
          "is_double", [](const FlowOptions& options) { return options.precision == Dtype::float64; },
          [](FlowOptions& options, bool is_double) {
            options.precision = is_double ? Dtype::float64 : Dtype::float32;
          })
      .def_rw("cell_size", &FlowOptions::cell_size)
      .def_rw("origin", &FlowOptions::origin)
      .def_rw("sides", &FlowOptions::sides, nb::rv_policy::copy)
      .def_rw("gamma", &FlowOptions::gamma)
      .def_rw("gravity", &FlowOptions::gravity)
      .def_rw("cfl", &FlowOptions::cfl)
      .def_rw("theta", &FlowOptions::theta)
      .def_rw("manning", &FlowOptions::manning)
      .def_rw("rain", &FlowOptions::rain)
      .def_rw("inflows", &FlowOptions::inflows, nb::rv_policy::copy)
      .def_rw("nodata_is_outlet", &FlowOptions::nodata_is_outlet)
      .def_rw("arrival_depth", &FlowOptions::arrival_depth)
      .def_rw("start", &FlowOptions::start)
      .def_rw("levels", &FlowOptions::levels, nb::rv_policy::copy)
      .def_rw("outlets", &FlowOptions::outlets, nb::rv_policy::copy)
      .def_rw("weirs", &FlowOptions::weirs, nb::rv_policy::copy)
      .def_rw("culverts", &FlowOptions::culverts, nb::rv_policy::copy)
      .def_rw("pumps", &FlowOptions::pumps, nb::rv_policy::copy)
      .def_rw("sections", &FlowOptions::sections, nb::rv_policy::copy)
      .def_rw("soils", &FlowOptions::soils, nb::rv_policy::copy)
      .def_rw("rain_grid", &FlowOptions::rain_grid, nb::rv_policy::copy)
      .def_rw("records_hazard", &FlowOptions::records_hazard)
      .def_rw("coarsen", &FlowOptions::coarsen);
  module.def("flow_names", flow_names);
  module.def("itemizes_ledger", itemizes_ledger);
  nb::class_<FlowFields>(module, "FlowFields")
      .def(nb::init<>())
      .def_rw("seed", &FlowFields::seed)
      .def_rw("level", &FlowFields::level)
      .def_rw("regions", &FlowFields::regions, nb::rv_policy::copy);
  nb::class_<FlowCase>(module, "FlowCase")
      .def_ro("options", &FlowCase::options)
      .def_ro("fields", &FlowCase::fields)
      .def_ro("until", &FlowCase::until);
  module.def("flow_case_names", flow_case_names);
  module.def("flow_case", flow_case, nb::arg("name"), nb::arg("cells").none());
  module.def("conserved_from", conserved_from);
  module.def(
      "areas_over", [](const std::vector<Shape>& areas, const FlowOptions& grid, const Corners& cells) {
        std::vector<std::int32_t> found = areas_over(areas, grid, box_from(cells));
        return nb::ndarray<nb::numpy, std::int32_t>(found.data(), {found.size()}).cast(nb::rv_policy::copy);
      });
  module.def("subdomain", [](std::array<std::int64_t, 2> cells, int shard, int shards, int coarsen) {
    return corners_of(subdomain(cells, shard, shards, coarsen));
  });
}

std::vector<ArrayView> arrays_of(const HeldSource& held) {
  std::vector<ArrayView> arrays;
  for (const Source::Chunk& chunk : held.source.chunks()) arrays.push_back(chunk.array);
  return arrays;
}

Simulation start(FlowOptions options, FlowFields fields, const HeldSource& state, const HeldSource& bed,
                 const HeldSource& manning, const HeldSource& soil, const Execution& execution) {
  options.execution = execution;
  if (!state.arrays.empty()) fields.state = arrays_of(state);
  for (const Source::Chunk& chunk : bed.source.chunks()) fields.bed = chunk.array;
  for (const Source::Chunk& chunk : manning.source.chunks()) fields.manning = chunk.array;
  for (const Source::Chunk& chunk : soil.source.chunks()) fields.soil = chunk.array;
  return {options, fields};
}

void bind_run(nb::module_& module) {
  nb::class_<Gauge>(module, "Gauge").def(nb::init<std::string, double, double>());
  nb::class_<Schedule>(module, "Schedule")
      .def(nb::init<>())
      .def(nb::init<double, std::optional<double>, std::vector<double>, std::vector<Gauge>,
                    std::optional<double>>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg().none())
      .def_ro("until", &Schedule::until)
      .def_ro("gauge_every", &Schedule::gauge_every);
  module.def("checked_schedule", checked_schedule);
  nb::class_<TimeTable>(module, "TimeTable")
      .def(nb::init<std::vector<std::string>, std::vector<std::vector<double>>>())
      .def_ro("columns", &TimeTable::columns)
      .def_ro("rows", &TimeTable::rows);
  nb::class_<RunRecords>(module, "RunRecords")
      .def(nb::init<TimeTable, TimeTable>())
      .def_ro("gauges", &RunRecords::gauges)
      .def_ro("ledger", &RunRecords::ledger);
  nb::class_<FlowRun>(module, "FlowRun")
      .def(nb::init<Simulation&, const Schedule&, std::optional<std::int64_t>, std::optional<RunRecords>>(),
           nb::arg(), nb::arg(), nb::arg().none(), nb::arg().none(), nb::keep_alive<1, 2>(), WithoutGil())
      .def("advance", nb::overload_cast<std::int64_t, double>(&FlowRun::advance), WithoutGil())
      .def_prop_ro("is_over", &FlowRun::is_over)
      .def_prop_ro("fraction_done", &FlowRun::fraction_done)
      .def_prop_ro("records", &FlowRun::records);
}

}  // namespace

void bind_flow(nb::module_& module) {
  bind_parts(module);
  bind_flood(module);
  bind_setup(module);
  nb::class_<VolumeLedger>(module, "VolumeLedger")
      .def_ro("initial", &VolumeLedger::initial)
      .def_ro("entered", &VolumeLedger::entered)
      .def_ro("left", &VolumeLedger::left)
      .def_ro("stored", &VolumeLedger::stored)
      .def_ro("error", &VolumeLedger::error)
      .def_ro("rain", &VolumeLedger::rain)
      .def_ro("lost", &VolumeLedger::lost);
  bind_result<Simulation>(module, "Simulation")
      .def_prop_ro("context", &Simulation::context)
      .def_prop_ro("time", &Simulation::time)
      .def_prop_ro("steps", &Simulation::steps)
      .def_prop_ro("options", &Simulation::options, nb::rv_policy::copy)
      .def_prop_ro("note", &Simulation::note)
      .def_prop_ro("variables", &Simulation::variables)
      .def_prop_ro("field_names", &Simulation::field_names)
      .def(
          "advance", [](Simulation& self, double time, std::int64_t steps) { self.advance({time, steps}); },
          WithoutGil())
      .def("save", &Simulation::save, WithoutGil())
      .def(
          "fields",
          [](const Simulation& self, int first, int count, int gpu) {
            return self.fields(first, count, {gpu});
          },
          WithoutGil())
      .def(
          "gather",
          [](const Simulation& self, int field, const Corners& cells) {
            return self.gather(field, box_from(cells));
          },
          WithoutGil())
      .def(
          "set_state", [](Simulation& self, const HeldSource& state) { set_state(self, arrays_of(state)); },
          WithoutGil())
      .def("set_forcing", set_forcing, WithoutGil())
      .def("flows", flows, WithoutGil())
      .def("totals", &Simulation::totals, WithoutGil())
      .def("ledger", &Simulation::ledger, WithoutGil());
  bind_run(module);
  module.def("start_simulation", start, WithoutGil());
  module.def("resume_simulation", &Simulation::resume, WithoutGil());
  module.def("checkpoint_magic", [] { return nb::bytes(checkpoint_magic.data(), checkpoint_magic.size()); });
}

}  // namespace shardwork::python
