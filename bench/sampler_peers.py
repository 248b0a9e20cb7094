"""Times PyTorch's grid_sample and CuPy's ndimage on the sampler's workloads, beside tomolith on the same GPU.

Usage: sampler_peers.py COMMAND [SIDE]
"""

import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import TypeAlias

import cupy
import numpy as np
import torch
from cupyx.scipy import ndimage
from scipy.spatial.transform import Rotation

Calls: TypeAlias = dict[str, dict[str, Callable[[], object]]]  # by task, and then by peer

RUNS = 5
ORDERS = {"linear": 1, "cubic": 3}


def milliseconds(call: Callable[[], object]) -> float:
    """The median after a run to warm up, as in tomolith bench."""
    times = []
    for _ in range(RUNS + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[1:])


def grid_sample(volume: torch.Tensor, grid: torch.Tensor) -> Callable[[], object]:
    """It has no cubic in three dimensions. Making its grid is left out of its time."""
    return lambda: torch.nn.functional.grid_sample(volume[None, None], grid, align_corners=True)


def rotations(volume: torch.Tensor) -> Calls:
    side = len(volume)
    turn = Rotation.from_rotvec(np.radians(30) * np.ones(3) / np.sqrt(3)).as_matrix()
    theta = torch.tensor(np.c_[turn, np.zeros(3)], dtype=torch.float32, device="cuda")
    grid = torch.nn.functional.affine_grid(theta[None], [1, 1, side, side, side], align_corners=True)
    centre = np.full(3, (side - 1) / 2)
    by_zyx = turn[::-1, ::-1]
    matrix = cupy.asarray(np.c_[by_zyx, centre - by_zyx @ centre], dtype=cupy.float32)
    image = cupy.asarray(volume)
    output = cupy.empty_like(image)

    def transform(order: int) -> Callable[[], object]:
        return lambda: ndimage.affine_transform(image, matrix, output=output, order=order)

    calls = {task: {"CuPy": transform(order)} for task, order in ORDERS.items()}
    calls["linear"]["PyTorch"] = grid_sample(volume, grid)
    return calls


def points(volume: torch.Tensor) -> Calls:
    side = len(volume)
    grid = 2 * torch.rand(1, side // 2, side, side, 3, device="cuda") - 1
    coordinates = cupy.asarray(((grid.reshape(-1, 3).T + 1) * (side - 1) / 2).contiguous())
    image = cupy.asarray(volume)
    output = cupy.empty(coordinates.shape[1], cupy.float32)

    def sample(order: int) -> Callable[[], object]:
        return lambda: ndimage.map_coordinates(image, coordinates, output=output, order=order)

    calls = {task: {"CuPy": sample(order)} for task, order in ORDERS.items()}
    calls["linear"]["PyTorch"] = grid_sample(volume, grid)
    return calls


def lerps(volume: torch.Tensor) -> Calls:
    other, output = torch.rand_like(volume), torch.empty_like(volume)
    return {"lerp": {"PyTorch": lambda: torch.lerp(volume, other, 0.3, out=output)}}


def compare(command: str, workload: str, calls: Calls) -> None:
    report = subprocess.run(
        [command, "bench", workload, "--device", "cuda", "--json"], check=True, stdout=subprocess.PIPE
    )
    ours = {row["task"]: 1e3 * row["seconds"] for row in json.loads(report.stdout)["results"]}
    for task, peers in calls.items():
        times = {peer: milliseconds(call) for peer, call in peers.items()}
        cells = [f"{times[peer]:.2f}" if peer in times else "" for peer in ("PyTorch", "CuPy")]
        gain = min(times.values()) / ours[task]
        print(f"| `{workload}` | {task} | {ours[task]:.2f} | {' | '.join(cells)} | {gain:.1f} |", flush=True)


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    command, side = sys.argv[1], int(sys.argv[2]) if len(sys.argv) == 3 else 512
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}; CuPy {cupy.__version__}\n")
    print("| Workload | Task | tomolith, ms | PyTorch, ms | CuPy, ms | Times as fast as the better |")
    print("|---|---|---|---|---|---|")
    volume = 2 * torch.rand(side, side, side, device="cuda") - 1
    compare(command, f"rotate-{side}", rotations(volume))
    compare(command, f"points-{side}", points(volume))
    if side == 512:
        compare(command, "lerp", lerps(volume))


if __name__ == "__main__":
    main()
