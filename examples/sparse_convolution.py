"""Trains a small sparse network to tell, at every voxel, a ball from a box."""

import shardwork as sw
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CLOUDS, POINTS = 8, 1500


class SparseConvolution(torch.nn.Module):
    """A 3 x 3 x 3 convolution that is computed at the active voxels alone."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weights = torch.nn.Linear(27 * inputs, outputs)

    def forward(self, features: torch.Tensor, table: torch.Tensor) -> torch.Tensor:
        padded = torch.nn.functional.pad(features, (0, 0, 0, 1))  # -1 in the table takes this row of zeros
        return self.weights(padded[table].flatten(1))


def make_batch() -> tuple[torch.Tensor, torch.Tensor]:
    """The neighbour table of some new clouds, and whether each voxel belongs to a box."""
    directions = torch.randn(CLOUDS, POINTS, 3, device=DEVICE)
    is_box = torch.arange(CLOUDS, device=DEVICE) % 2 == 1
    lengths = torch.where(is_box[:, None], directions.abs().amax(2), directions.norm(dim=2))
    points = directions / lengths[..., None] + torch.rand(CLOUDS, 1, 3, device=DEVICE)
    batch = torch.arange(CLOUDS, device=DEVICE).repeat_interleave(POINTS)

    grid = sw.voxelize(points.flatten(0, 1), 0.25, batch=batch, device=DEVICE)
    voxel_counts = torch.tensor(grid.batch_offsets.tolist(), device=DEVICE).diff()
    return torch.as_tensor(grid.neighbor_table(3)), is_box.repeat_interleave(voxel_counts)


def main() -> None:
    torch.manual_seed(0)
    first, second = SparseConvolution(1, 16).to(DEVICE), SparseConvolution(16, 2).to(DEVICE)
    optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02)
    for step in range(1, 81):
        table, is_box = make_batch()
        scores = second(first(torch.ones(len(table), 1, device=DEVICE), table).relu(), table)
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(scores, is_box.long()).backward()
        optimizer.step()
        if step % 20 == 0:
            print(f"step {step}: {(scores.argmax(1) == is_box).float().mean():.0%} of the voxels are right")


if __name__ == "__main__":
    main()
