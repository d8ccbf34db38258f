"""Times PyTorch's unique and sort beside Shardwork on the same R-MAT edges, and checks that they agree."""

import shardwork as sw
import torch
from timing import median_seconds


def with_pytorch(sources: torch.Tensor, targets: torch.Tensor) -> tuple[torch.Tensor, ...]:
    labels, ends = torch.unique(torch.cat([sources, targets]), return_inverse=True)
    rows, columns = ends.chunk(2)
    degrees, order = torch.bincount(rows, minlength=len(labels)).sort(descending=True, stable=True)
    numbers = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))
    neighbors = (numbers[rows] << 32 | numbers[columns]).sort().values.int()
    result = torch.nn.functional.pad(degrees.cumsum(0), (1, 0)), neighbors, labels[order]
    torch.cuda.synchronize()
    return result


def compare(scale: int) -> None:
    edges = sw.rmat_edges(scale, like=torch.empty(1, device="cuda"))
    ours, graph = median_seconds(lambda: sw.build_graph(*edges, order="degree"))
    theirs, expected = median_seconds(lambda: with_pytorch(*edges))
    agree = all(map(torch.equal, (graph.offsets, graph.neighbors, graph.labels), expected))
    print(f"| {scale} | {1000 * ours:.1f} | {1000 * theirs:.1f} | {agree} |")


if __name__ == "__main__":
    print(f"| scale | Shardwork ms | PyTorch {torch.__version__} ms | same arrays |\n|---|---|---|---|")
    compare(22)
    compare(24)
