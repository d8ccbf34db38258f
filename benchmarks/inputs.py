"""The inputs of the benchmarks in Python."""

import gzip
import os
from pathlib import Path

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


def mixture(rows: int) -> np.ndarray:
    random = np.random.default_rng(0)
    latent = random.normal(size=(1000, 16))[random.integers(1000, size=rows)] + 0.6 * random.normal(
        size=(rows, 16)
    )
    return (latent @ random.normal(size=(16, 128)) / 4 + 0.05 * random.normal(size=(rows, 128))).astype(
        np.float32
    )
