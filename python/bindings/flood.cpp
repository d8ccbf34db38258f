#include "shardwork/flood.hpp"

#include "bindings.hpp"

namespace shardwork::python {
namespace {

using Frames = nb::ndarray<const float, nb::ndim<3>, nb::c_contig, nb::device::cpu>;

void make_rain_grid(RainGrid* self, std::vector<double> times, const Frames& rates, MapPoint origin,
                    std::array<double, 2> cell_size) {
  const std::array cells{static_cast<std::int64_t>(rates.shape(2)),
                         static_cast<std::int64_t>(rates.shape(1))};
  new (self)
      RainGrid{std::move(times), cells, origin, cell_size, {rates.data(), rates.data() + rates.size()}};
}

}  // namespace

void bind_flood(nb::module_& module) {
  using Line = std::vector<MapPoint>;
  using Numbers = std::vector<double>;
  nb::class_<Shape>(module, "Shape")
      .def(nb::init<std::vector<Line>, bool>())
      .def_ro("parts", &Shape::parts)
      .def_ro("is_area", &Shape::is_area);
  nb::class_<HeldLevel>(module, "HeldLevel").def(nb::init<std::string, Shape, TimeSeries>());
  nb::class_<Outlet>(module, "Outlet").def(nb::init<std::string, Shape, double, Numbers, Numbers>());
  nb::class_<CrossSection>(module, "CrossSection").def(nb::init<std::string, Line>());
  nb::class_<Weir>(module, "Weir")
      .def(nb::init<std::string, Line, Numbers>())
      .def_rw("coefficient", &Weir::coefficient);
  nb::class_<Culvert>(module, "Culvert")
      .def(nb::init<std::string, std::array<MapPoint, 2>, double>())
      .def_rw("height", &Culvert::height)
      .def_rw("barrels", &Culvert::barrels)
      .def_rw("length", &Culvert::length)
      .def_rw("inverts", &Culvert::inverts)
      .def_rw("manning", &Culvert::manning)
      .def_rw("entry_loss", &Culvert::entry_loss)
      .def_rw("exit_loss", &Culvert::exit_loss);
  nb::class_<Pump>(module, "Pump")
      .def(nb::init<std::string, Shape, Shape, TimeSeries>())
      .def_rw("start_level", &Pump::start_level)
      .def_rw("stop_level", &Pump::stop_level);
  nb::class_<Soil>(module, "Soil").def(nb::init<double, double, double>());
  nb::class_<RainGrid>(module, "RainGrid").def(nb::init<>()).def("__init__", make_rain_grid);
}

}  // namespace shardwork::python
