// Arrays in and out, without copies, through DLPack.
#include "bindings.hpp"

namespace shardwork::python {
namespace {

nb::dlpack::dtype_code dlpack_kind(Dtype dtype) {
  using enum nb::dlpack::dtype_code;
  switch (dtype) {
    case Dtype::int8:
    case Dtype::int16:
    case Dtype::int32:
    case Dtype::int64:
      return Int;
    case Dtype::float16:
    case Dtype::float32:
    case Dtype::float64:
      return Float;
    case Dtype::bfloat16:
      return Bfloat;
    default:
      return UInt;
  }
}

nb::dlpack::dtype dlpack_type(Dtype dtype) {
  return {static_cast<std::uint8_t>(dlpack_kind(dtype)), static_cast<std::uint8_t>(8 * size_of(dtype)), 1};
}

Dtype element_type(const nb::ndarray<nb::ro>& array) {
  if (array.dtype() == nb::dtype<bool>()) return Dtype::uint8;
  for (int code = 0; code <= static_cast<int>(Dtype::bfloat16); ++code) {
    if (dlpack_type(static_cast<Dtype>(code)) == array.dtype()) return static_cast<Dtype>(code);
  }
  throw InputError("an array must hold integers, bfloat16, float16, float32 or float64");
}

Location location_of(const nb::ndarray<nb::ro>& array) {
  const int type = array.device_type();
  if (type == nb::device::cpu::value || type == nb::device::cuda_host::value) return Location::host();
  if (type == nb::device::cuda::value || type == nb::device::cuda_managed::value)
    return Location::cuda(array.device_id());
  throw InputError("an array must lie on the host or on a CUDA GPU");
}

// CuPy 14.2 divides a negative stride in bytes as if it were unsigned. Going back to bytes restores the sign.
std::int64_t stride_of(const nb::ndarray<nb::ro>& array, std::size_t axis) {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(array.stride(axis)) * array.itemsize()) /
         static_cast<std::int64_t>(array.itemsize());
}

ArrayView view_from(const nb::ndarray<nb::ro>& array) {
  if (array.ndim() != 1 && array.ndim() != 2) throw InputError("an array must have one or two dimensions");
  const bool is_table = array.ndim() == 2;
  return {array.data(),
          element_type(array),
          static_cast<std::int64_t>(array.shape(0)),
          is_table ? static_cast<std::int64_t>(array.shape(1)) : 1,
          stride_of(array, 0),
          is_table ? stride_of(array, 1) : 1,
          location_of(array)};
}

void add_array(HeldSource& held, const nb::ndarray<nb::ro>& array, const nb::bytes& name,
               std::int64_t first_row) {
  held.source.add(view_from(array), {name.c_str(), first_row});
  held.arrays.push_back(array);
}

std::vector<std::int64_t> shape_of(const nb::ndarray<nb::ro>& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

// NumPy has no bfloat16, so that becomes float32.
Slice copy_for_numpy(const nb::ndarray<nb::ro>& array) {
  const ArrayView view = view_from(array);
  const NativeCall call;
  return copy_to_host(view, view.dtype == Dtype::bfloat16 ? Dtype::float32 : view.dtype);
}

Slice share_rows(const nb::ndarray<nb::ro, nb::c_contig, nb::device::cpu>& packed) {
  const auto array = std::make_shared<nb::ndarray<nb::ro>>(packed);
  const ArrayView view = view_from(*array);
  return {const_cast<void*>(view.data), view.dtype, 0, view.rows, view.columns, view.location, array};
}

// The memory that a __cuda_array_interface__ describes. `like` is any array of its type; strides count
// elements.
nb::ndarray<> export_gpu_memory(std::uintptr_t address, int gpu, const nb::ndarray<nb::ro>& like,
                                const std::vector<std::size_t>& shape,
                                const std::vector<std::int64_t>& strides, nb::handle owner) {
  return {reinterpret_cast<void*>(address),  // NOLINT(performance-no-int-to-ptr): the protocol gives a number
          shape.size(),
          shape.data(),
          owner,
          strides.empty() ? nullptr : strides.data(),
          like.dtype(),
          nb::device::cuda::value,
          gpu};
}

template <class... Framework>
nb::ndarray<Framework...> export_slice(const Slice& slice, bool flat) {
  const nb::capsule owner(new Slice(slice), [](void* held) noexcept { delete static_cast<Slice*>(held); });
  const std::array shape{static_cast<std::size_t>(slice.rows), static_cast<std::size_t>(slice.columns)};
  const bool on_gpu = slice.location.is_cuda();
  return {slice.data,
          flat ? 1U : 2U,
          shape.data(),
          owner,
          nullptr,
          dlpack_type(slice.dtype),
          on_gpu ? nb::device::cuda::value : nb::device::cpu::value,
          on_gpu ? slice.location.gpu : 0};
}

}  // namespace

void bind_arrays(nb::module_& module) {
  nb::class_<HeldSource>(module, "Source").def(nb::init<>()).def("add", add_array);
  nb::class_<Slice>(module, "Slice")
      .def_ro("offset", &Slice::offset)
      .def_ro("rows", &Slice::rows)
      .def_ro("columns", &Slice::columns)
      .def_prop_ro("dtype", [](const Slice& slice) { return name_of(slice.dtype); })
      .def_prop_ro("address", [](const Slice& slice) { return reinterpret_cast<std::uintptr_t>(slice.data); })
      .def_prop_ro("gpu", [](const Slice& slice) { return slice.location.gpu; })
      .def(
          "on_host", [](const Slice& slice) { return ShardedArray{{slice}}.joined(Location::host()); },
          WithoutGil())
      .def("numpy", export_slice<nb::numpy>)
      .def("capsule", export_slice<>);
  nb::class_<ShardedArray>(module, "ShardedArray")
      .def_prop_ro("is_on_host",
                   [](const ShardedArray& array) { return !array.slices.at(0).location.is_cuda(); })
      .def("joined", [](const ShardedArray& array, int gpu) { return array.joined({gpu}); }, WithoutGil());
  module.def("shape_of", shape_of);
  module.def("copy_to_host", copy_for_numpy);
  module.def("share_rows", share_rows);
  module.def("export_gpu_memory", export_gpu_memory);
  module.def("gpu_that_holds", [](std::uintptr_t address) {
    return gpu_that_holds(reinterpret_cast<void*>(address)).gpu;  // NOLINT(performance-no-int-to-ptr)
  });
  module.def("wait_until_idle", [](int gpu) { wait_until_idle(Location::cuda(gpu)); }, WithoutGil());
}

}  // namespace shardwork::python
