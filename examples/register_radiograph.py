"""Finds the pose of a volume from one radiograph, by following the gradient of the difference."""

import sys

import torch

import tomolith as tl
import tomolith.torch as tt

device = "cuda" if torch.cuda.is_available() else "cpu"
grid = tl.Grid(size=48, voxel=4.0)
volume = torch.from_numpy(tl.Phantom.named("shepp-logan", grid).volume(grid)).to(device)
camera = tl.Scan.cone(degrees=0, source_to_axis=500, source_to_detector=900, columns=64, rows=64, pixel=6)
radiograph = tt.Radiograph(camera, grid)

# Degrees about x, y and z, and then millimetres along them. The rays run along y.
truth = torch.tensor([4.0, -6.0, 5.0, 8.0, -10.0, -6.0], device=device)
measured = radiograph(volume, truth)

pose = torch.zeros(6, device=device, requires_grad=True)
optimiser = torch.optim.LBFGS([pose], max_iter=100, line_search_fn="strong_wolfe")


def misfit() -> torch.Tensor:
    optimiser.zero_grad()
    loss: torch.Tensor = (radiograph(volume, pose) - measured).square().sum()
    torch.autograd.backward(loss)
    return loss


optimiser.step(misfit)  # type: ignore[no-untyped-call]
print("True pose: ", *(f"{number:6.2f}" for number in truth.tolist()))
print("Found pose:", *(f"{number:6.2f}" for number in pose.tolist()))
if not torch.allclose(pose, truth, atol=0.1):
    sys.exit("The registration did not converge")
