"""Small files of the known formats, laid out from their descriptions. All of a job hold the same rows."""

import json
import struct

import numpy as np
from support import hashed, uniform

POINTS = np.round(uniform((12, 3)) * 320 - 160) / 8
COLOURS = (hashed(36) % np.uint64(256)).astype(np.uint8).reshape(-1, 3)
VECTORS = np.round(uniform((12, 4), 1) * 128 - 64) / 16
WORDS = ['"', "#", "%", "//", "7", "1.5", "a,b;c", "é", '"We', "Total", "nan", "</s>"]
# Each undirected edge once, among the vertices 1 to 7.
EDGES = [(1, 2, 5), (1, 4, 7), (2, 4, 1), (4, 5, 2), (5, 6, 9)]
ARCS = sorted(EDGES + [(second, first, weight) for first, second, weight in EDGES])


def lines(rows):
    return "".join(" ".join(map(str, row)) + "\n" for row in rows).encode()


def lzf(plain):
    """Literal bytes, and copies of the byte before for runs of it."""
    packed, at = b"", 0
    while at < len(plain):
        run = min(264, len(plain[at:]) - len(plain[at:].lstrip(plain[at - 1 : at]))) if at else 0
        if run < 3:
            packed, at = packed + b"\0" + plain[at : at + 1], at + 1
        else:
            packed += bytes([(run - 2) << 5, 0] if run < 9 else [7 << 5, run - 9, 0])
            at += run
    return packed


def pcd(encoding):
    """With packed colours, a field of three values, and a pixel that had no return."""
    rows = np.zeros(13, [("z", "<f8"), ("normal", "<f4", 3), ("x", "<f4"), ("y", "<f4"), ("rgb", "<f4")])
    rows["x"], rows["y"], rows["z"] = np.insert(POINTS, 4, np.nan, axis=0).T
    rows["rgb"] = np.insert(COLOURS @ np.uint32([1 << 16, 1 << 8, 1]), 4, 0).astype("<u4").view("<f4")
    columns = b"".join(rows[name].tobytes() for name in rows.dtype.names)
    body = {
        "ascii": lines([row["z"], *row["normal"], row["x"], row["y"], row["rgb"]] for row in rows),
        "binary": rows.tobytes() + bytes(40),
        "binary_compressed": struct.pack("<2I", len(lzf(columns)), len(columns)) + lzf(columns),
    }[encoding]
    return (
        "# .PCD v0.7\nVERSION .7\nFIELDS z normal x y rgb\nSIZE 8 4 4 4 4\nTYPE F F F F F\nCOUNT 1 3 1 1 1\n"
        f"WIDTH 13\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS 13\nDATA {encoding}\n"
    ).encode() + body


def safetensors(**tensors):
    """Each is its type's name and its array."""
    entries, body = {"__metadata__": {"format": "pt"}}, b""
    for name, (kind, array) in tensors.items():
        entries[name] = {
            "dtype": kind,
            "shape": array.shape,
            "data_offsets": [len(body), len(body) + array.nbytes],
        }
        body += array.tobytes()
    header = json.dumps(entries).encode()
    return struct.pack("<Q", len(header)) + header + body


def metis(flags, leading):
    rows = [
        [*leading, *(n for first, *rest in ARCS if first == vertex for n in rest)] for vertex in range(1, 8)
    ]
    return b"% a mesh\n" + lines([[7, len(EDGES), flags], *rows[:3], ["% half way"], *rows[3:]])


_COLOURED = [[*point, *colour] for point, colour in zip(POINTS, COLOURS, strict=True)]
_WITH_INTENSITY = [[*row[:3], -900, *row[3:]] for row in _COLOURED]
_WORD_ROWS = [[word, *row, ""] for word, row in zip(WORDS, VECTORS, strict=True)]
_UPPER_HALVES = VECTORS.astype("<f4").view("<u2")[:, 1::2].copy()
# The format, the bytes, and whether they show the format under any name.
POINT_FILES = {
    "ascii.pcd": ("pcd", pcd("ascii"), True),
    "binary.pcd": ("pcd", pcd("binary"), True),
    "packed.PCD": ("pcd", pcd("binary_compressed"), True),
    "mesh.obj": (
        "obj",
        b"# a mesh\nmtllib a.mtl\n"
        + lines(["v", *row, "# x\nvn 0 0 1\nf 1//1 2//1 3//1"] for row in _COLOURED),
        True,
    ),
    "two scans.pts": ("pts", lines([[5], *_WITH_INTENSITY[:5], [7], *_WITH_INTENSITY[5:]]), False),
    "points3D.txt": (
        "colmap",
        b"# 3D point list\n#   POINT3D_ID, X, Y, Z, R, G, B, ERROR, TRACK[] as (IMAGE_ID, POINT2D_IDX)\n"
        + lines([number, *row, 0.5, *[3, 9] * number] for number, row in enumerate(_COLOURED)),
        True,
    ),
    "000007.bin": ("kitti", np.column_stack([POINTS, uniform(12)]).astype("<f4").tobytes(), False),
    "top.pcd.bin": ("nuscenes", np.column_stack([POINTS, COLOURS[:, :2]]).astype("<f4").tobytes(), False),
}
EDGE_FILES = {
    "a.graph": ("metis", metis(1, []), False),
    "sized.metis": ("metis", metis("111 2", [1, 40, 50]), False),
    "roads.gr": ("dimacs", b"c roads\nc\np sp 7 10\n" + lines(["a", *arc, "\nc note"] for arc in ARCS), True),
    "fortran.mtx": (
        "mtx",
        b"%MatrixMarket matrix coordinate real symmetric\n7 7 5\n"
        + lines([second, first, f"0.{weight}D+01"] for first, second, weight in EDGES),
        True,
    ),
    "unsigned.mm": (
        "mtx",
        b"%%MatrixMarket matrix coordinate unsigned-integer general\n7 7 10\n" + lines(ARCS),
        True,
    ),
}
VECTOR_FILES = {
    "words.vec": ("word2vec", lines([[12, 4], *_WORD_ROWS]), True),
    "nodes.emb": ("word2vec", lines([[12, 4], *([9 * row, *VECTORS[row]] for row in range(12))]), True),
    "words.bin": (
        "word2vec",
        b"12 4\n"
        + b"".join(f"{word} ".encode() + np.float32(row).tobytes() + b"\n" for word, *row, _ in _WORD_ROWS),
        True,
    ),
    "glove.6B.4d.txt": ("glove", lines(_WORD_ROWS).replace(b"Total", b". . ."), False),
    "a.safetensors": (
        "safetensors",
        safetensors(bias=("U8", COLOURS[0]), weight=("F16", np.float16(VECTORS))),
        True,
    ),
    "bfloat16.safetensors": ("safetensors", safetensors(weight=("BF16", _UPPER_HALVES)), True),
}
