"""The inputs of the benchmarks in Python."""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np

FASHION = Path(
    os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz")
)


def fashion_images() -> np.ndarray:
    pixels = np.frombuffer(gzip.decompress(FASHION.read_bytes()), np.uint8, offset=16)
    return pixels.reshape(-1, 784).astype(np.float32)


def torus(count: int) -> np.ndarray:
    around, across = np.random.default_rng(0).random((2, count), np.float32) * np.float32(2 * np.pi)
    radius = 1000 + 400 * np.cos(across)
    return np.column_stack([radius * np.cos(around), radius * np.sin(around), 400 * np.sin(across)])


def scan(count: int, side: float, dtype: str = "float32") -> Any:
    """An airborne scan of hills with trees, in strips 2 m wide, as a tensor on the GPU."""
    import torch

    x, y, is_tree, height = torch.rand(4, count, device="cuda", dtype=getattr(torch, dtype))
    x, y = side * x, side * y
    z = 30 * torch.sin(x / 170) * torch.cos(y / 230) + 20 * height * (is_tree < 0.3)
    return torch.column_stack([x, y, z])[torch.argsort((y // 2).double() * side + x)]


def mixture(rows: int) -> np.ndarray:
    random = np.random.default_rng(0)
    latent = random.normal(size=(1000, 16))[random.integers(1000, size=rows)] + 0.6 * random.normal(
        size=(rows, 16)
    )
    return (latent @ random.normal(size=(16, 128)) / 4 + 0.05 * random.normal(size=(rows, 128))).astype(
        np.float32
    )
