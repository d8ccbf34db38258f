"""The voxels of triangles against clipped polygons, and the mesh formats."""

import itertools
import struct

import numpy as np
import plyfile
import pytest
import shardwork as sw
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import ndimage
from support import refusal, summary, uniform
from voxel_oracle import indices

CORNERS = np.array(list(itertools.product([-3.0, 6.0], repeat=3)))
SQUARES = [[0, 1, 3, 2], [4, 6, 7, 5], [0, 4, 5, 1], [2, 3, 7, 6], [0, 2, 6, 4], [1, 5, 7, 3]]
TRIANGLES = [[a, *pair] for a, b, c, d in SQUARES for pair in ((b, c), (c, d))]


def voxel_set(coords):
    return set(map(tuple, np.asarray(coords).tolist()))


def clipped(polygon, axis, limit, sign):
    """Sutherland and Hodgman's step: the part where sign * (x - limit) is not positive."""
    kept = []
    for start, end in zip(polygon, [*polygon[1:], *polygon[:1]], strict=True):
        over_start, over_end = sign * (start[axis] - limit), sign * (end[axis] - limit)
        if over_start <= 0:
            kept.append(start)
        if over_start * over_end < 0:
            kept.append(start + (end - start) * over_start / (over_start - over_end))
    return kept


def touched(polygon, reach, axis=0):
    """The voxels whose box, of this reach from the centre, holds some of the polygon."""
    if not polygon or axis == 3:
        return {()} if polygon else set()
    along = [corner[axis] for corner in polygon]
    return {
        (index, *rest)
        for index in range(round(min(along)) - 1, round(max(along)) + 2)
        for rest in touched(
            clipped(clipped(polygon, axis, index + reach, 1), axis, index - reach, -1), reach, axis + 1
        )
    }


@given(
    st.integers(0, 1000), st.sampled_from([0.7, 9, 60]), st.sampled_from(["any", "sliver", "line", "point"])
)
def test_a_triangle_has_the_voxels_that_clip_it(device, seed, side, shape):
    corners = (uniform((3, 3), seed) - 0.5) * side + (4096, -128, 0)
    if shape != "any":
        corners[2] = 0.3 * corners[0] + 0.7 * corners[1] + (1e-7 if shape == "sliver" else 0)
    if shape == "point":
        corners[:] = corners[0]
    found = voxel_set(sw.voxelize_mesh(corners, [[0, 1, 2]], device=device, shards=1 + seed % 3).coords)
    assert touched(list(corners), 0.5 - 1e-6) <= found <= touched(list(corners), 0.5 + 1e-6)


@pytest.mark.parametrize("shift", [0, 0.5])
def test_a_cube_is_one_layer_thick_even_on_the_faces_of_voxels(device, shift):
    grid = sw.voxelize_mesh(CORNERS - shift, TRIANGLES, device=device)
    assert (grid.voxel_count, grid.bounds) == (10**3 - 8**3, ((-3, -3, -3), (6, 6, 6)))


def test_a_turned_cube_holds_water_on_any_split(device):
    turn = np.linalg.qr(uniform((3, 3)))[0]
    grid = sw.voxelize_mesh(CORNERS @ turn, TRIANGLES, 0.1, device=device, shards=3, memory="1MiB")
    dense = np.ones(np.ptp(grid.bounds, axis=0) + 3, bool)
    dense[tuple((grid.coords - grid.bounds[0] + 1).T)] = False
    assert ndimage.label(dense, np.ones((3, 3, 3)))[1] == 2
    assert grid.digest == sw.voxelize_mesh(CORNERS @ turn, TRIANGLES[::-1], 0.1, device="cpu").digest


def test_the_bunny_holds_samples_of_its_faces(device, data):
    path = data / "points" / "bun_zipper.ply"
    mesh = sw.read_mesh(path)
    assert_array_equal(mesh.faces, np.stack(plyfile.PlyData.read(path)["face"]["vertex_indices"]))
    grid = sw.voxelize_mesh(*mesh, 0.001, device=device, shards=2)
    weights = np.random.default_rng(0).dirichlet([0.5] * 3, (len(mesh.faces), 20))
    samples = indices((weights @ mesh.vertices[mesh.faces]).reshape(-1, 3), 0.001).astype(np.int32)
    assert (grid.index_of(samples) >= 0).all()
    assert (grid.counts(samples) > 0).mean() > 0.85


def write_ply(path, faces, **form):
    vertices = np.rec.fromarrays(CORNERS.T, names="x,y,z")
    rows = np.array(
        [(7, np.array(face, "i4"), 9) for face in faces], [("a", "u1"), ("vertex_indices", "O"), ("b", "f4")]
    )
    elements = [plyfile.PlyElement.describe(*each) for each in ((vertices, "vertex"), (rows, "face"))]
    plyfile.PlyData(elements, **form).write(path)


def write_obj(path, faces):
    lines = ["# a cube", *("v {} {} {}".format(*corner) for corner in CORNERS), "vn 0 0 1"]
    lines += ["f " + " ".join(f"{row - 8}//1" if row % 2 else f"{row + 1}" for row in face) for face in faces]
    path.write_bytes("\r\n".join(lines).encode())


def write_text_stl(path, _):
    facets = ["".join("  vertex {} {} {}\n".format(*CORNERS[row]) for row in face) for face in TRIANGLES]
    body = "".join(f"facet normal 0 0 0\n outer loop\n{each} endloop\nendfacet\n" for each in facets)
    path.write_text(f"solid cube\n{body}endsolid cube\n")


def write_binary_stl(path, _):
    facets = b"".join(struct.pack("<12x9f2x", *CORNERS[face].ravel()) for face in TRIANGLES)
    path.write_bytes(b"solid, as some programs begin".ljust(80) + struct.pack("<I", 12) + facets)


WRITERS = [
    ("text.ply", lambda path, faces: write_ply(path, faces, text=True)),
    ("little.ply", write_ply),
    ("cube.obj", write_obj),
    ("text.stl", write_text_stl),
    ("BINARY.STL", write_binary_stl),
]


@pytest.mark.parametrize("faces", [SQUARES, TRIANGLES[:4] + SQUARES[2:]])
@pytest.mark.parametrize(("name", "write"), WRITERS)
def test_every_format_gives_the_same_surface(tmp_path, name, write, faces):
    write(tmp_path / name, faces)
    figures = summary(
        "voxels", tmp_path / name, "--surface", "--voxel-size", 0.7, "-o", tmp_path / "cube.nvdb"
    )
    assert figures["triangles"] == 12
    assert (
        figures["digest"]
        == sw.load_grid(tmp_path / "cube.nvdb").digest
        == sw.voxelize_mesh(CORNERS, TRIANGLES, 0.7).digest
    )


@pytest.mark.parametrize(("name", "write"), [each for each in WRITERS if each[0] != "cube.obj"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name, write):
    write(tmp_path / name, SQUARES)
    whole = (tmp_path / name).read_bytes()
    for length in range(0, len(whole) - 10, 7):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(sw.InputError, match=name):
            sw.read_mesh(tmp_path / name)


def test_what_is_no_surface_is_refused(tmp_path):
    write_obj(tmp_path / "points.obj", [])
    assert "has no faces" in refusal("voxels", tmp_path / "points.obj", "--surface", "--voxel-size", 1)
    write_obj(tmp_path / "wild.obj", [[0, 2, 10]])
    with pytest.raises(sw.InputError, match="line 11: a face needs three or more of the 8 vertices"):
        sw.read_mesh(tmp_path / "wild.obj")
    for faces, size, cause in [
        ([[0, 1, 8]], 1, "face 0 has the vertices 0, 1 and 8"),
        (SQUARES, 1, "must have 3 columns, not 4"),
        (np.zeros((1, 3)), 1, "must hold integers"),
        (TRIANGLES, 1e-7, "use a larger voxel size"),
    ]:
        with pytest.raises(sw.InputError, match=cause):
            sw.voxelize_mesh(CORNERS, faces, size)
