// From the caller's arrays to a subdomain's planes.
#include "device/algorithms/pack.hpp"
#include "device/message.hpp"
#include "flow/grid/ground.hpp"

namespace shardwork::flow {
namespace {

ArrayView part_of(ArrayView array, Box box) {
  array = rows_of(array, box.rows);
  array.data = static_cast<const std::byte*>(array.data) +
               (box.columns.begin * array.column_stride * size_of(array.dtype));
  array.columns = box.columns.size();
  return array;
}

Buffer<u8> packed_rows(const Subdomain& subdomain, const ArrayView& array, Range rows) {
  Buffer<u8> packed(subdomain.device(), rows.size() * array.columns * subdomain.item_bytes());
  pack_rows(subdomain.device(), rows_of(array, rows), subdomain.settings.precision, packed.data());
  return packed;
}

void load_own_cells(const Subdomain& subdomain, const Field& field, const ArrayView& array) {
  const Settings& settings = subdomain.settings;
  void* plane =
      settings.with_precision([&]<class T>(T /*type*/) -> void* { return subdomain.field<T>(field); });
  for (const Box band : subdomain.bands_of(subdomain.local()))
    place_cells(subdomain.device(), settings, packed_rows(subdomain, array, band.rows).data(), band, plane,
                subdomain.pitch);
}

template <class T>
struct TakePixels {
  Ground<T> ground;
  const T* packed;
  Box pixels;  // of `packed`
  bool takes_mean;
  T* plane;

  SW_HD void operator()(i64 column, i64 row) const {
    const i64 at = (row * ground.pitch) + column;
    double sum = 0;
    for (int up = 0; up < ground.side; ++up) {
      for (int right = 0; right < ground.side; ++right) {
        const i64 x = (column * ground.side) + right;
        const i64 y = (row * ground.side) + up;
        if (!pixels.contains(x, y)) continue;
        const T value = packed[((y - pixels.rows.begin) * pixels.columns.size()) + x];
        if (!takes_mean) plane[ground.place_of(at, right, up)] = value;
        if (takes_mean && Ground<T>::is_land(ground.beds[ground.place_of(at, right, up)])) sum += value;
      }
    }
    if (takes_mean) plane[at] = static_cast<T>(sum / ground.pixels());
  }
};

}  // namespace

void load_cells(const Subdomain& subdomain, const Field& field, ArrayView array) {
  load_own_cells(subdomain, field, part_of(array, subdomain.box));
}

void load_pixels(Communicator& team, const Subdomain& subdomain, const Field& field, ArrayView array) {
  const Settings& settings = subdomain.settings;
  const Box own = subdomain.pixels();
  const GridSize given{array.columns, array.rows};
  const bool is_whole = given == settings.pixels;
  const bool is_own = team.in_process().size == 1 && given == GridSize{own.columns.size(), own.rows.size()};
  if (array.data == nullptr || !(is_whole || is_own)) {
    throw InputError(message(field.name, " has ", array.rows, " rows and ", array.columns,
                             " columns, and the grid ", settings.pixels[1], " and ", settings.pixels[0]));
  }
  if (array.location.is_cuda()) wait_for_producer(team.device(), array);
  if (is_whole) array = part_of(array, own);
  if (!settings.has_subgrid()) return load_own_cells(subdomain, field, array);
  for (const Box band : subdomain.bands_of(subdomain.local())) {
    const Box pixels = pixels_of(band, settings.coarsen, {array.columns, array.rows});
    const Buffer<u8> packed = packed_rows(subdomain, array, pixels.rows);
    settings.with_precision([&]<class T>(T /*type*/) {
      for_cells(team.device(), band,
                TakePixels<T>{Ground<T>(subdomain), reinterpret_cast<const T*>(packed.data()), pixels,
                              field.role == Role::variable, subdomain.field<T>(field)});
    });
  }
}

}  // namespace shardwork::flow
