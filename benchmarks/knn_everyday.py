"""Vectors of the shapes that users bring, on the GPU, beside plain PyTorch where that can do the job."""

import shardwork as sw
import torch
from inputs import mixture, scan
from timing import gpu_row

DEVICE = "cuda"
ROWS = 1_000_000


def text_like(rows: int, length: int, latent: int) -> torch.Tensor:
    topics = torch.randn(20_000, latent, device=DEVICE)[
        (20_000 * torch.rand(rows, device=DEVICE) ** 3).long()
    ]
    axes = (
        torch.randn(latent, length, device=DEVICE)
        * torch.arange(1, latent + 1, device=DEVICE)[:, None] ** -0.4
    )
    mixed = (topics + torch.randn_like(topics)) @ axes
    return torch.nn.functional.normalize(mixed + 0.05 * torch.randn_like(mixed))


def time_graph(
    name: str, vectors: torch.Tensor, k: int, metric: str = "euclidean", exact: bool = False
) -> None:
    gpu_row(name, lambda: sw.knn_graph(vectors, k, metric=metric, exact=exact))


def time_mixture() -> None:
    vectors = torch.from_numpy(mixture(ROWS)).to(DEVICE)
    time_graph("mixture 1M x 128, exact", vectors, 32, exact=True)
    gpu_row("`cluster` on the mixture, k 15", lambda: sw.cluster(vectors))
    few = vectors[:5000, :50].contiguous()
    gpu_row(
        "mixture 5,000 x 50, k 15",
        lambda: sw.knn_graph(few, 15),
        lambda: torch.cdist(few, few).topk(16, largest=False),
    )
    vectors[: 3 * ROWS // 10] = vectors[0].clone()
    time_graph("mixture 1M x 128, the first 300,000 rows equal", vectors, 32)


def time_index() -> None:
    vectors, queries = text_like(ROWS + 10_000, 384, 48).split([ROWS, 10_000])
    index, halves = sw.VectorIndex(vectors, metric="cosine"), vectors.half()
    for asked in queries[:1], queries:
        gpu_row(
            f"index of text-like 1M x 384, k 10, queries: {len(asked):,}",
            lambda asked=asked: index.search(asked, 10).indices,
            lambda asked=asked: [(part.half() @ halves.T).topk(10) for part in asked.split(2000)],
        )


def main() -> None:
    torch.manual_seed(0)
    print("| work | Shardwork, ms | plain PyTorch, ms |\n|---|---|---|")
    time_graph("3D scan of 10M points, k 16", scan(10 * ROWS, 1000), 16)
    time_graph("3D scan of 1M points, k 16", scan(ROWS, 300), 16)
    time_graph("text-like 1M x 384", text_like(ROWS, 384, 48), 32, "cosine")
    time_graph("text-like 1M x 1,536", text_like(ROWS, 1536, 100), 32, "cosine")
    time_mixture()
    time_index()


if __name__ == "__main__":
    main()
