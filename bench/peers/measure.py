"""The time and the error of a route."""

import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from .problem import Floats, Problem, Route

MOST_RUNS = 4
PATIENCE_SECONDS = 2.5


def relative_error(found: Floats, truth: Floats, mask: Any = ...) -> float:
    def squares(index: int) -> list[float]:
        right = truth[index][mask]
        return [float(np.square(values).sum()) for values in (found[index][mask] - right, right)]

    with ThreadPoolExecutor() as pool:
        wrong, right = np.sum(list(pool.map(squares, range(len(truth)))), axis=0)
    return float(np.sqrt(wrong / right))


def error(found: Floats, route: Route, task: str, problem: Problem) -> float | None:
    """Volumes count inside the grid's inscribed cylinder, since some packages blank the corners."""
    if route.parts > 1:
        return None
    if task == "forward":
        return relative_error(found, problem.projections)
    truth = problem.workload.phantom.volume(route.grid) if route.grid else problem.volume
    y, x = (np.arange(length) - (length - 1) / 2 for length in truth.shape[1:])
    return relative_error(found, truth, np.hypot(y[:, None], x) < min(y[-1], x[-1]))


def measure(route: Route, task: str, problem: Problem) -> dict[str, Any]:
    """The first run gives the error, as later ones may go on from its result. It is timed only if alone."""
    wall: list[float] = []
    processor: list[float] = []
    while len(wall) < MOST_RUNS and sum(wall) < PATIENCE_SECONDS:
        start = time.perf_counter(), time.process_time()
        found = route.run()
        wall.append(time.perf_counter() - start[0])
        processor.append(time.process_time() - start[1])
        if len(wall) == 1:
            first_error = error(found, route, task, problem)
        del found
    return {
        "route": route.name,
        "seconds": route.parts * statistics.median(wall[1:] or wall),
        "processor_seconds": route.parts * statistics.median(processor[1:] or processor),
        "error": first_error,
        "parts": route.parts,
        "runs": wall,
    }
