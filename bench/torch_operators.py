"""Times tomolith.torch on a GPU: batches of fan-beam slices, and what a call costs beyond its kernels."""

import statistics
import timeit
from collections.abc import Callable

import numpy as np
import torch
from python_overhead import measure

import tomolith as tl
import tomolith.torch as tt


def milliseconds(work: Callable[[], object]) -> float:
    """The median of 21 calls, each with a wait for the GPU."""

    def finished() -> None:
        work()
        torch.cuda.synchronize()

    return statistics.median(timeit.repeat(finished, number=1, repeat=21)) * 1e3


def time_slices() -> None:
    scan = tl.Scan.cone(
        degrees=np.arange(720) / 2, source_to_axis=1024, source_to_detector=1536, columns=768, pixel=1.5
    )
    grid = tl.Grid((512, 512, 1))
    A, fbp = tt.Projector(scan, grid), tt.FBP(scan, grid).cuda()
    x = torch.rand(32, 1, 512, 512, device="cuda", requires_grad=True)
    y = torch.rand(32, 1, 720, 768, device="cuda", requires_grad=True)
    for name, work in {
        "A.T(A(x))": lambda: A.T(A(x)),
        "A(x), and its gradient": lambda: torch.autograd.grad(A(x), x, y),
        "fbp(y)": lambda: fbp(y),
        "fbp(y), and its gradient": lambda: torch.autograd.grad(fbp(y), y, x),
    }.items():
        print(f"{name:26} {milliseconds(work):5.2f} ms for 32 slices", flush=True)


def time_calls() -> None:
    scan = tl.Scan.cone(
        degrees=np.arange(32) * 11.25, source_to_axis=200, source_to_detector=300, columns=32, rows=32
    )
    grid = tl.Grid(32)
    plain, A, R = tl.Projector(scan, grid), tt.Projector(scan, grid), tt.Radiograph(scan, grid)
    x, y = torch.ones(1, 1, 32, 32, 32).cuda(), torch.ones(1, 1, *scan.shape).cuda()
    learnt, points, pose = x.clone().requires_grad_(), torch.rand(1, 1000, 3).cuda(), torch.zeros(1, 6).cuda()
    volume = x[0, 0]
    measure("tl.Projector", lambda: plain(volume))
    measure("Projector", lambda: A(x))
    measure("Projector.T", lambda: A.T(y))
    measure("Projector, for autograd", lambda: A(learnt))
    measure("sample", lambda: tt.sample(x, points))
    measure("Radiograph", lambda: R(volume, pose))
    measure("torch.sin", lambda: x.sin())


if __name__ == "__main__":
    time_slices()
    time_calls()
