"""Trains a small unrolled network to reconstruct slices from 16 noisy fan-beam views."""

import sys

import numpy as np
import torch
from torch import Tensor, nn

import tomolith as tl
import tomolith.torch as tt

SIZE = 32
device = "cuda" if torch.cuda.is_available() else "cpu"
grid = tl.Grid(size=(SIZE, SIZE, 1))
scan = tl.Scan.cone(
    degrees=np.arange(16) * 22.5, source_to_axis=80, source_to_detector=120, columns=48, pixel=1.5
)


class Unrolled(nn.Module):
    """Starts from FBP. Each step corrects the image, from itself and from its misfit to the data."""

    def __init__(self, steps: int = 3) -> None:
        super().__init__()
        self.project, self.fbp = tt.Projector(scan, grid), tt.FBP(scan, grid, filter="hann")
        self.steps = nn.ModuleList(
            nn.Sequential(nn.Conv2d(2, 12, 3, padding=1), nn.ReLU(), nn.Conv2d(12, 1, 3, padding=1))
            for _ in range(steps)
        )

    def forward(self, sinograms: Tensor) -> Tensor:
        images: Tensor = self.fbp(sinograms)
        for step in self.steps:
            misfit = self.fbp(sinograms - self.project(images))
            images = images + step(torch.cat([images, misfit], dim=1))
        return images


def simulate(count: int) -> tuple[Tensor, Tensor]:
    """Images of four random discs, as (count, 1, y, x), and their sinograms."""
    along = torch.linspace(-1, 1, SIZE, device=device)
    x, y, radius, value = torch.rand(4, count, 4, 1, 1, device=device)
    inside = torch.hypot(along - (x - 0.5), along[:, None] - (y - 0.5)) < 0.1 + 0.3 * radius
    images = (value * inside).sum(dim=1, keepdim=True)
    sinograms = network.project(images)
    return images, sinograms + 0.3 * torch.randn_like(sinograms)


torch.manual_seed(0)
network = Unrolled().to(device)
optimiser = torch.optim.Adam(network.parameters(), lr=0.01)
for _ in range(100):
    truth, sinograms = simulate(4)
    optimiser.zero_grad()
    (network(sinograms) - truth).square().mean().backward()
    optimiser.step()

with torch.no_grad():
    truth, sinograms = simulate(32)
    before, after = ((method(sinograms) - truth).norm() / truth.norm() for method in (network.fbp, network))
print(f"Error on unseen images: {before:.0%} from FBP, and {after:.0%} from the network")
if not after < 0.8 * before:
    sys.exit("The network did not learn")
