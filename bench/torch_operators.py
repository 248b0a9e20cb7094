"""Times tomolith.torch on a GPU: batches of slices, derivatives by poses and views, and a call's own cost.

Arguments pick the calls whose names hold one of them.
"""

import statistics
import timeit
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from python_overhead import Cost, is_wanted, measure, report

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
    A, fbp = tt.Projector(scan, grid), tt.FBP(scan, grid)
    x = torch.rand(32, 1, 512, 512, device="cuda", requires_grad=True)
    y = torch.rand(32, 1, 720, 768, device="cuda", requires_grad=True)
    for name, work in {
        "A.T(A(x))": lambda: A.T(A(x)),
        "A(x), and its gradient": lambda: torch.autograd.grad(A(x), x, y),
        "fbp(y)": lambda: fbp(y),
        "fbp(y), and its gradient": lambda: torch.autograd.grad(fbp(y), y, x),
    }.items():
        if is_wanted(name):
            print(f"{name:36} {milliseconds(work):5.2f} ms for 32 slices", flush=True)
    four = y.detach()[:4]
    report(lambda: measure("FBP of 4 such slices", lambda: fbp(four)))


def time_gradient(name: str, project: Callable[[torch.Tensor], torch.Tensor], rows: torch.Tensor) -> None:
    if is_wanted(name):
        alone = milliseconds(lambda: project(rows))
        rows.requires_grad_()
        both = milliseconds(lambda: torch.autograd.backward(project(rows).sum()))
        print(f"{name:36} {alone:6.3f} ms, and {both:6.3f} ms with the gradient", flush=True)


def time_geometries() -> None:
    camera = tl.Scan.cone(
        degrees=0, source_to_axis=850, source_to_detector=1020, columns=200, rows=200, pixel=2
    )
    R = tt.Radiograph(camera, tl.Grid((512, 512, 133), (0.703, 0.703, 2.5)))
    patient = torch.rand(133, 512, 512, device="cuda")
    for count in 1, 64:
        time_gradient(f"{count} poses", lambda poses: R(patient, poses), 5 * torch.randn(count, 6).cuda())
    scan = tl.Scan.cone(
        degrees=np.arange(90) * 4,
        source_to_axis=512,
        source_to_detector=768,
        columns=384,
        rows=384,
        pixel=1.5,
    )
    A, cube = tt.VectorProjector(scan, tl.Grid(256)), torch.rand(256, 256, 256, device="cuda")
    time_gradient("90 views", lambda vectors: A(cube, vectors), torch.tensor(scan.vectors).cuda())


class Sine(torch.autograd.Function):
    """The least that an operator written in Python can cost."""

    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        return x.sin()

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient.sin()


def measure_all_ways(
    name: str, call: Callable[[torch.Tensor], torch.Tensor], given: torch.Tensor
) -> Iterator[Cost]:
    """The backward call is made as autograd's thread makes it, without the time to wake that thread."""
    learnt = given.clone().requires_grad_()
    yield from measure(name, lambda: call(given))
    yield from measure(f"{name}: recorded", lambda: call(learnt))
    result: Any = call(learnt)
    backward, weights = result.grad_fn.apply, torch.ones_like(result)
    with torch.no_grad():
        costs = list(measure(f"{name}: backward", lambda: backward(weights)))
    yield from costs


def call_costs() -> Iterator[Cost]:
    scan = tl.Scan.cone(
        degrees=np.arange(32) * 11.25, source_to_axis=200, source_to_detector=300, columns=32, rows=32
    )
    A, R = tt.Projector(scan, tl.Grid(32)), tt.Radiograph(scan.replace(degrees=0), tl.Grid(32))
    x, y = torch.ones(1, 1, 32, 32, 32).cuda(), torch.ones(1, 1, *scan.shape).cuda()
    points, pose = torch.rand(1, 10, 10, 10, 3).cuda(), torch.zeros(1, 6).cuda()
    volume, field, matrix = x[0, 0], torch.rand(1, 32, 32, 32, 3).cuda(), torch.eye(3, 4) * 0.9
    yield from measure("torch.sin", x.sin)
    yield from measure_all_ways("A Function around it", Sine.apply, x)
    yield from measure_all_ways("Projector", A, x)
    yield from measure_all_ways("Projector.T", A.T, y)
    yield from measure_all_ways("sample, by image", lambda image: tt.sample(image, points), x)
    yield from measure_all_ways(
        "sample, by points", lambda at: tt.sample(x, at, coordinates="normalized"), points
    )
    yield from measure_all_ways("resample, by image", lambda image: tt.resample(image, matrix), x)
    yield from measure_all_ways(
        "resample, by GPU matrix", lambda moved: tt.resample(x, moved), matrix[None].cuda()
    )
    yield from measure_all_ways("resample, by field", lambda moves: tt.resample(x, displacement=moves), field)
    yield from measure_all_ways("Radiograph, by poses", lambda poses: R(volume, poses), pose)
    yield from measure_all_ways("FBP of a cone", tt.FBP(scan, tl.Grid(32)), y)
    fan = tt.FBP(scan.replace(rows=1), tl.Grid((32, 32, 1)))
    yield from measure_all_ways("FBP of a fan", fan, y[..., 0, :].contiguous())


if __name__ == "__main__":
    time_slices()
    time_geometries()
    report(call_costs)
