"""Prints the time and the memory of each solver on cone-512, for docs/performance.md. Needs CuPy."""

import statistics
import time
from typing import Any

import cupy
import numpy as np

import tomolith as tl

GRID = tl.Grid((512, 512, 512))
SCAN = tl.Scan.cone(
    degrees=np.arange(720) / 2, source_to_axis=1024, source_to_detector=1536, columns=768, rows=768, pixel=1.5
)
GIB = 2**30


def memory_in_use() -> float:
    free, total = cupy.cuda.runtime.memGetInfo()
    return float(total - free) / GIB


def time_pair(volume: Any, projections: Any) -> float:
    projector, times = tl.Projector(SCAN, GRID), []
    for _ in range(4):
        cupy.cuda.runtime.deviceSynchronize()
        started = time.perf_counter()
        projector(projector.T(projections, out=volume), out=projections)
        cupy.cuda.runtime.deviceSynchronize()
        times.append(time.perf_counter() - started)
        projections /= projections.max()
    return statistics.median(times[1:])


def main() -> None:
    projections = cupy.asarray(tl.Phantom.named("shepp-logan", GRID).project(SCAN))
    volume = cupy.empty(GRID.shape, "float32")
    pair = time_pair(volume, projections.copy())
    print(f"One forward and one back projection take {1000 * pair:.1f} ms.")
    print(
        f"A volume is {volume.nbytes / GIB:.2f} GiB, and the projections are {projections.nbytes / GIB:.2f}."
    )
    for method in ("sirt", "cgls", "tv", "sart", "mlem", "osem"):
        report: dict[str, Any] = {}
        seen = [memory_in_use()]

        def note(_: tl.Iteration, seen: list[float] = seen) -> None:
            seen.append(memory_in_use())

        tl.reconstruct(
            projections, SCAN, GRID, method=method, iterations=5, out=volume, report=report, callback=note
        )
        each = report["iteration_seconds"] / report["iterations"]
        print(
            f"{method}: {1000 * each:.1f} ms, or {each / pair:.3f} pairs, on {report['solved_grid'].size}; "
            f"{report['vector_bytes'] / GIB:.2f} GiB of vectors, {max(seen) - seen[0]:.2f} in all",
            flush=True,
        )


if __name__ == "__main__":
    main()
