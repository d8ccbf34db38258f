"""bfloat16, arrays that are known by a protocol alone, and columns of vectors."""

import ctypes

import numpy as np
import pytest
import shardwork as sw
from knn_oracle import clustered
from numpy.testing import assert_array_equal

BFLOAT16_BITS = np.uint16(clustered(60, 3).view(np.uint32) >> 16)
VECTORS = (np.uint32(BFLOAT16_BITS) << 16).view(np.float32)


class OnlyDlpack:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


class OnlyCudaInterface:
    def __init__(self, array):
        self._array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


class DlpackOfBfloat16(OnlyDlpack):
    """Exports NumPy's uint16 under DLPack's type code for bfloat16."""

    def __dlpack__(self, **_):
        capsule = self._array.__dlpack__()
        prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        type_code_offset, bfloat_code = 20, 4
        ctypes.c_uint8.from_address(tensor + type_code_offset).value = bfloat_code
        return capsule


def pandas_column(rows):
    return pytest.importorskip("pandas").Series(list(rows))


def arrow_column(rows):
    return pytest.importorskip("pyarrow").array(list(rows))


def arrow_fixed_column(rows):
    arrow = pytest.importorskip("pyarrow")
    return arrow.FixedSizeListArray.from_arrays(arrow.array(np.vstack([rows[:2], rows]).ravel()), 3)[2:]


def polars_column(rows):
    return pytest.importorskip("polars").Series(rows.tolist())


def torch_bfloat16(rows, device="cpu"):
    torch = pytest.importorskip("torch")
    return torch.tensor(rows, device=device).to(torch.bfloat16)


HOST_FORMS = {
    "DLPack": OnlyDlpack,
    "strided DLPack": lambda rows: OnlyDlpack(np.asfortranarray(rows)),
    "bfloat16 by DLPack": lambda _: DlpackOfBfloat16(np.asfortranarray(BFLOAT16_BITS)),
    "bfloat16 of ml_dtypes": lambda rows: rows.astype(pytest.importorskip("ml_dtypes").bfloat16),
    "bfloat16 of PyTorch": torch_bfloat16,
    "pandas": pandas_column,
    "pandas, lists": lambda rows: pandas_column(rows.tolist()),
    "pandas, a frame": lambda rows: pandas_column(rows).to_frame("embedding"),
    "Arrow": arrow_column,
    "Arrow, fixed and sliced": arrow_fixed_column,
    "Arrow, chunked": lambda rows: pytest.importorskip("pyarrow").chunked_array(
        [list(rows[:9]), list(rows[9:])]
    ),
    "Polars": polars_column,
    "Polars, fixed": lambda rows: pytest.importorskip("polars").Series(rows),
    "Polars, a frame": lambda rows: polars_column(rows).to_frame("embedding"),
}


def check_every_way_in(given, device):
    expected = sw.knn_graph(VECTORS, 4, device="cpu")
    graph = sw.knn_graph(given, 4, device=device)
    assert graph.digest == expected.digest
    assert graph.to_graph().digest == expected.to_graph().digest
    assert sw.Builder(sw.knn_graph, k=4, device=device).add(given).build().digest == expected.digest
    twice = sw.knn_graph(VECTORS, 4, queries=[given, given], device=device).on_host()
    assert_array_equal(twice.indices[60:, 1:], expected.indices[:, :3])
    transformer = sw.KNeighborsTransformer(n_neighbors=3, device=device)
    assert (transformer.fit_transform(given) != transformer.fit_transform(VECTORS)).nnz == 0


@pytest.mark.parametrize("form", HOST_FORMS)
def test_arrays_on_the_host(device, form):
    given = HOST_FORMS[form](VECTORS)
    check_every_way_in(given, device)
    assert sw.voxelize(given, 0.5, device=device).digest == sw.voxelize(VECTORS, 0.5).digest


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("wrapper", [OnlyDlpack, OnlyCudaInterface])
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_on_a_gpu_with_one_protocol(wrapper, order):
    cupy = pytest.importorskip("cupy")
    given = wrapper(cupy.array(VECTORS, order=order))
    check_every_way_in(given, "cuda")
    assert sw.voxelize(given, 0.5).digest == sw.voxelize(VECTORS, 0.5).digest
    indices = sw.knn_graph(given, 4).indices
    assert_array_equal(cupy.asarray(OnlyCudaInterface(indices)).get(), sw.knn_graph(VECTORS, 4).indices)
    assert_array_equal(sw.dedup_neighbors(indices, 4).on_host().indices, cupy.from_dlpack(indices).get())


@pytest.mark.usefixtures("gpu")
def test_bfloat16_on_a_gpu():
    given = torch_bfloat16(VECTORS, "cuda")
    check_every_way_in(given, "cuda")
    check_every_way_in(OnlyDlpack(given), "cuda")
    with pytest.raises(sw.InputError, match="must be integers, not bfloat16"):
        sw.dedup_neighbors(given, 2)


def test_host_memory_that_claims_to_be_on_a_gpu_is_refused():
    class Pretender:
        __cuda_array_interface__ = VECTORS.__array_interface__

    with pytest.raises(sw.InputError, match=r"claims to lie on a GPU|no CUDA support"):
        sw.knn_graph(Pretender(), 4)


@pytest.mark.parametrize("column", [pandas_column, arrow_column])
@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (None, "row 2 of the column holds None"),
        ([1.0], "row 2 of the column is 1 long"),
        ([1.0, None], "row 2, column 1 is NaN"),
    ],
)
def test_a_bad_cell_is_named(column, cell, cause):
    with pytest.raises(sw.InputError, match=cause):
        sw.knn_graph(column([[0.0, 1.0], [2.0, 3.0], cell]), 1)
