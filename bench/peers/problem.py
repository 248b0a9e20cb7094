"""What every package is given, and what it hands back."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

import tomolith as tl

Floats: TypeAlias = NDArray[np.float32]

ITERATIONS = 20


@dataclass(frozen=True)
class Workload:
    """A circular scan of a centred grid. A parallel beam has no distances."""

    size: tuple[int, int, int]
    voxel: float
    views: int
    turn: float
    columns: int
    rows: int
    pixel: float
    source_to_axis: float = 0
    source_to_detector: float = 0
    axis_offset: float = 0

    @property
    def cone(self) -> bool:
        return self.source_to_axis > 0

    @property
    def degrees(self) -> NDArray[np.float64]:
        return np.linspace(0, self.turn, self.views, endpoint=False)

    @property
    def axis_column(self) -> float:
        return (self.columns - 1) / 2 + self.axis_offset

    @property
    def grid(self) -> tl.Grid:
        return tl.Grid(self.size, self.voxel)

    @property
    def scan(self) -> tl.Scan:
        keys: dict[str, Any] = {
            name: getattr(self, name) for name in ("degrees", "columns", "rows", "pixel", "axis_column")
        }
        if not self.cone:
            return tl.Scan.parallel(**keys)
        return tl.Scan.cone(
            source_to_axis=self.source_to_axis, source_to_detector=self.source_to_detector, **keys
        )

    @property
    def phantom(self) -> tl.Phantom:
        """Off centre, so that a mirrored geometry shows, and wholly inside the grid of a cone."""
        width = self.voxel * min(self.size if self.cone else self.size[:2])
        centre = [share * width for share in (0.05, -0.03, 0.02)]
        return tl.Phantom.named("shepp-logan", tl.Grid(1, 0.9 * width, centre))


WORKLOADS = {
    "cone-512": Workload((512, 512, 512), 1, 720, 360, 768, 768, 1.5, 1024, 1536),
    "cone-odd": Workload((500, 470, 333), 0.07, 701, -360, 811, 607, 0.4, 100, 400, 13.3),
    "parallel-2048": Workload((2048, 2048, 128), 1, 1800, 180, 2048, 128, 1),
    "cpu-cone": Workload((256, 256, 256), 2, 360, 360, 384, 384, 3, 1024, 1536),
    "cpu-parallel": Workload((1024, 1024, 32), 1, 900, 180, 1024, 32, 1),
    "small-cone": Workload((60, 56, 48), 0.5, 91, -360, 101, 75, 2.4, 100, 400, 3.3),
    "small-parallel": Workload((128, 128, 4), 1, 180, 180, 128, 4, 1),
}


class Problem:
    """A phantom's true voxels and exact projections. Packages work on their own copies."""

    def __init__(self, workload: Workload, device: str, threads: int) -> None:
        self.workload, self.device, self.threads = workload, device, threads
        self.volume: Floats = workload.phantom.volume(workload.grid)
        self.projections: Floats = workload.phantom.project(workload.scan)

    def copy(self, values: Floats) -> Floats:
        array = np.empty(values.shape, np.float32)
        with ThreadPoolExecutor() as pool:
            list(pool.map(np.copyto, array, values))
        return array

    def zeros(self, shape: tuple[int, ...]) -> Floats:
        """Its pages exist already, unlike those of np.zeros, so that no package is timed on their faults."""
        return self.copy(np.broadcast_to(np.float32(0), shape))


@dataclass(frozen=True)
class Route:
    """One way for a package to do a task, with all that can be prepared done."""

    name: str
    run: Callable[[], Floats]  # gives a view with tomolith's axes
    parts: int = 1  # for a job too slow to wait for, `run` does one of this many equal parts
    grid: tl.Grid | None = None  # where its voxels lie, if the package cannot put them on the workload's
