// Execution options, reports, ranks and build information.
#include "shardwork/execution.hpp"

#include <chrono>

#include "bindings.hpp"

namespace shardwork::python {
namespace {

// Taking the GIL can be slow, so not at every report.
class SignalCheck {
 public:
  void operator()(std::string_view /*stage*/, double /*fraction*/) {
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + interval;
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  }

 private:
  static constexpr std::chrono::milliseconds interval{50};
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + interval;
};

Progress progress_from(nb::object callback) {
  if (callback.is_none()) return nullptr;
  const std::shared_ptr<nb::object> held(new nb::object(std::move(callback)), [](nb::object* object) {
    const nb::gil_scoped_acquire gil;
    delete object;
  });
  return [held](std::string_view stage, double fraction) {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    (*held)(std::string(stage), fraction);
  };
}

// The ContextVar that `on_progress` sets. The module keeps it alive.
nb::handle progress_listener;

std::vector<nb::bytes> gather_bytes(Ranks& ranks, const nb::bytes& mine) {
  const std::string text(mine.c_str(), mine.size());
  std::vector<std::string> texts;
  {
    const nb::gil_scoped_release release;
    texts = gather_text(ranks, text);
  }
  std::vector<nb::bytes> all;
  all.reserve(texts.size());
  for (const std::string& each : texts) all.emplace_back(each.data(), each.size());
  return all;
}

}  // namespace

NativeCall::NativeCall()
    : signals_(SignalCheck()), listener_(progress_from(progress_listener.attr("get")())) {}

void bind_execution(nb::module_& module) {
  nb::class_<Ranks>(module, "Ranks")
      .def_prop_ro("rank", [](const Ranks& ranks) { return ranks.in_job().rank; })
      .def_prop_ro("size", [](const Ranks& ranks) { return ranks.in_job().size; })
      .def("gather", gather_bytes);
  nb::class_<Execution>(module, "Execution")
      .def(
          "__init__",
          [](Execution* self, const std::string& device, int shards, std::int64_t memory,
             std::shared_ptr<Ranks> ranks, nb::object progress, std::optional<Context> context) {
            new (self) Execution{device,
                                 shards,
                                 memory,
                                 std::move(ranks),
                                 progress_from(std::move(progress)),
                                 std::move(context)};
          },
          nb::arg("device"), nb::arg("shards"), nb::arg("memory"), nb::arg("ranks").none(),
          nb::arg("progress").none(), nb::arg("context").none() = nb::none());
  nb::class_<Context>(module, "Context")
      .def(nb::init<const Execution&>(), WithoutGil())
      .def_prop_ro("device", &Context::device)
      .def_prop_ro("shards", &Context::shards)
      .def_prop_ro("memory", &Context::memory)
      .def_prop_ro("held_bytes", &Context::held_bytes)
      .def_prop_ro("ranks", &Context::ranks)
      .def_prop_ro("identity",
                   [](const Context& context) { return reinterpret_cast<std::uintptr_t>(&context.state()); });
  module.attr("progress_listener") =
      nb::module_::import_("contextvars").attr("ContextVar")("progress", nb::arg("default") = nb::none());
  progress_listener = module.attr("progress_listener");
  nb::class_<Report>(module, "Report")
      .def_ro("device", &Report::device)
      .def_ro("shards", &Report::shards)
      .def_ro("seconds", &Report::seconds)
      .def_ro("peak_bytes", &Report::peak_bytes)
      .def_ro("bytes_exchanged", &Report::bytes_exchanged)
      .def_ro("transport", &Report::transport);
  nb::class_<GpuInfo>(module, "GpuInfo")
      .def_ro("name", &GpuInfo::name)
      .def_ro("bytes", &GpuInfo::bytes)
      .def_ro("usable", &GpuInfo::usable);
  nb::class_<BuildInfo>(module, "BuildInfo")
      .def_ro("version", &BuildInfo::version)
      .def_ro("cuda", &BuildInfo::cuda)
      .def_ro("avx2", &BuildInfo::avx2)
      .def_ro("threads", &BuildInfo::threads)
      .def_ro("gpus", &BuildInfo::gpus);
  module.attr("max_shards") = max_shards;
  module.def("build_info", build_info);
  module.def("release_cached_memory", release_cached_memory, WithoutGil(),
             "Hand the buffers that are kept for the next job back to the system.");
}

}  // namespace shardwork::python
