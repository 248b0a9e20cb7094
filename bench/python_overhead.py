"""Measures what a call from Python costs beyond its kernels, on a GPU. It needs PyTorch.

Each call is on a problem so small that the GPU keeps up. "Host" is the time that the caller spends in a call,
launches included. "Latency" is that of a call and a wait, less that of the same kernels replayed from a
graph. Arguments pick the calls whose names hold one of them.
"""

import statistics
import sys
import time
from collections.abc import Callable, Iterator

import numpy as np
import torch

import tomolith as tl

Cost = tuple[str, float, float]
"""A call's name, its time on the host and its latency."""


def microseconds(work: Callable[[], object], wait: bool) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    work()
    if wait:
        torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e6


def medians(*ways: tuple[Callable[[], object], bool]) -> list[float]:
    """The ways take turns, since the host's speed drifts."""
    rounds = [[microseconds(*way) for way in ways] for _ in range(200)]
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def is_wanted(name: str) -> bool:
    return any(word in name for word in sys.argv[1:] or [""])


def measure(name: str, call: Callable[[], object]) -> Iterator[Cost]:
    if not is_wanted(name):
        return
    call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    whole, kernels, host = medians((call, True), (graph.replay, True), (call, False))
    yield name, host, whole - kernels


def report(costs: Callable[[], Iterator[Cost]]) -> None:
    """A slow spell outlasts one measurement, so each call's are spread over five passes."""
    for passes in zip(*[list(costs()) for _ in range(5)], strict=True):
        names, hosts, latencies = zip(*passes, strict=True)
        print(
            f"{names[0]:36} host {statistics.median(hosts):5.1f} µs, "
            f"latency {statistics.median(latencies):5.1f} µs ({min(latencies):.0f} to {max(latencies):.0f})"
        )


def main() -> None:
    scan = tl.Scan.cone(
        degrees=np.arange(32) * 11.25, source_to_axis=200, source_to_detector=300, columns=32, rows=32
    )
    A = tl.Projector(scan, tl.Grid(32))
    x, y, points = torch.ones(32, 32, 32).cuda(), torch.ones(scan.shape).cuda(), torch.rand(1000, 3).cuda()
    sampler, matrix = tl.Sampler(x), np.eye(3, 4) * 0.9

    def costs() -> Iterator[Cost]:
        yield from measure("A(x)", lambda: A(x))
        yield from measure("A(x, out=y)", lambda: A(x, out=y))
        yield from measure("A.T(y)", lambda: A.T(y))
        yield from measure("sampler.sample(points)", lambda: sampler.sample(points))
        yield from measure("sampler.resample(matrix)", lambda: sampler.resample(matrix))
        yield from measure("x + y, in PyTorch", lambda: x + y)
        yield from measure("tl.lerp(x, y, 0.5)", lambda: tl.lerp(x, y, 0.5))
        yield from measure("tl.sample(x, points)", lambda: tl.sample(x, points))
        yield from measure("tl.resample(x, matrix)", lambda: tl.resample(x, matrix))

    report(costs)
    grid, camera = tl.Grid(32), scan.replace(degrees=0)
    for name, job in {
        "tl.reconstruct(y, scan)": lambda: tl.reconstruct(y, scan, grid),
        "tl.radiograph(x, ...)": lambda: tl.radiograph(x, camera, grid),
    }.items():
        if is_wanted(name):
            print(f"{name:36} {medians((job, True))[0]:.0f} µs in all", flush=True)


if __name__ == "__main__":
    main()
