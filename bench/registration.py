"""Registers a volume to copies of itself that SciPy has moved, and prints the errors and the times.

    python bench/registration.py ct.nii.gz --seeds 50
    python bench/registration.py ct.nii.gz --seeds 3 --simpleitk --threads 1
    python bench/registration.py ct.nii.gz --seeds 3 --size 256 --device cuda

Each motion turns by up to 15 degrees about each axis, and shifts by up to 20 mm along each. Both images get
their own noise. For mutual information, the moved one also gets a contrast that rises and falls. An error is
the largest over the fixed volume's corners, in its voxels.
"""

import argparse
import importlib
import itertools
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial.transform import Rotation

import tomolith as tl
from tomolith.choices import Metric

Array = NDArray[Any]
METRICS: tuple[Metric, ...] = ("correlation", "mutual-information")
NOISE = 0.05  # of the range of values


@dataclass
class Pair:
    moving: Array
    fixed: Array
    placement: Array  # of both, as 4 x 4
    truth: Array

    def error(self, transform: Array) -> float:
        corners = np.array(
            [(*c, 1) for c in itertools.product(*((0, n - 1) for n in self.fixed.shape[::-1]))]
        )
        missed = (transform - self.truth[:3]) @ self.placement @ corners.T
        return float(np.linalg.norm(np.linalg.solve(self.placement[:3, :3], missed), axis=0).max())


def load(path: str, size: int | None = None) -> tuple[Array, Array]:
    """Values from 0 to 1, and their placement. With `size`, on that many voxels each way."""
    reader = tl.Reader(path)
    if reader.placement is None:
        raise ValueError(f"{path} does not state where its voxels lie")
    volume, placement = reader.read(dtype="float32"), np.vstack([reader.placement, (0, 0, 0, 1)])
    if size:
        placement = placement @ np.diag([*((n - 1) / (size - 1) for n in volume.shape[::-1]), 1])
        volume = ndimage.zoom(volume, [size / n for n in volume.shape], order=1)
    return (volume - volume.min()) / np.ptp(volume), placement


def moved_pairs(volume: Array, placement: Array, seed: int, order: int = 3) -> dict[str, Pair]:
    """One for each metric."""
    random = np.random.default_rng(seed)
    centre = (placement @ (*((n - 1) / 2 for n in volume.shape[::-1]), 1))[:3]
    truth = np.eye(4)
    truth[:3, :3] = Rotation.from_euler("xyz", random.uniform(-15, 15, 3), degrees=True).as_matrix()
    truth[:3, 3] = centre - truth[:3, :3] @ centre + random.uniform(-20, 20, 3)
    between = np.linalg.solve(truth @ placement, placement)[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])]
    moved = ndimage.affine_transform(volume, between, order=order)
    noise = NOISE * random.standard_normal((2, *volume.shape), np.float32)
    contrasts = moved, np.sin(1.25 * math.pi * moved) ** 2
    return {
        metric: Pair(values + noise[0], volume + noise[1], placement, truth)
        for metric, values in zip(METRICS, contrasts, strict=True)
    }


def with_tomolith(pair: Pair, metric: Metric, **options: Any) -> Array:
    placed: dict[str, Any] = {"moving_placement": pair.placement, "fixed_placement": pair.placement}
    return tl.register(pair.moving, pair.fixed, metric=metric, **placed, **options).transform


def with_simpleitk(pair: Pair, metric: str, points: int, threads: int) -> Array:
    """Three levels, with this many random points at the finest and an eighth as many before."""
    sitk: Any = importlib.import_module("SimpleITK")  # only this comparison needs it

    def image(values: Array) -> Any:
        made, spacing = sitk.GetImageFromArray(values), np.linalg.norm(pair.placement[:3, :3], axis=0)
        made.SetSpacing(spacing)
        made.SetOrigin(pair.placement[:3, 3])
        made.SetDirection((pair.placement[:3, :3] / spacing).ravel())
        return made

    if threads:
        sitk.ProcessObject.SetGlobalDefaultNumberOfThreads(threads)
    fixed, moving = image(pair.fixed), image(pair.moving)
    motion = sitk.Euler3DTransform(
        fixed.TransformContinuousIndexToPhysicalPoint([(n - 1) / 2 for n in fixed.GetSize()])
    )
    method = sitk.ImageRegistrationMethod()
    if metric == "correlation":
        method.SetMetricAsCorrelation()
    else:
        method.SetMetricAsMattesMutualInformation(32)
    shrinks, shares = (4, 2, 1), (1 / 8, 1 / 8, 1)
    method.SetMetricSamplingStrategy(method.RANDOM)
    method.SetMetricSamplingPercentagePerLevel(
        [
            min(1, points * share * shrink**3 / pair.fixed.size)
            for shrink, share in zip(shrinks, shares, strict=True)
        ],
        1,
    )
    # Images of the gradients cost more than they save, with so few points.
    method.MetricUseFixedImageGradientFilterOff()
    method.MetricUseMovingImageGradientFilterOff()
    method.SetInterpolator(sitk.sitkLinear)
    method.SetShrinkFactorsPerLevel(shrinks)
    method.SetSmoothingSigmasPerLevel([2, 1, 0.7])
    method.SmoothingSigmasAreSpecifiedInPhysicalUnitsOff()
    method.SetOptimizerAsRegularStepGradientDescent(
        2, 0.005, 200, relaxationFactor=0.7, gradientMagnitudeTolerance=1e-10
    )
    method.SetOptimizerScalesFromPhysicalShift()
    # As tomolith does, it leaves out the faces, where the moved copy has a false edge.
    method.SetMetricFixedMask(image(np.pad(np.ones(np.subtract(pair.fixed.shape, 4), np.uint8), 2)))
    method.SetInitialTransform(motion)
    method.Execute(fixed, moving)
    return np.column_stack([np.reshape(motion.GetMatrix(), (3, 3)), motion.TransformPoint((0, 0, 0))])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("volume")
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--size", type=int, help="resample the volume to this many voxels each way")
    parser.add_argument("--order", type=int, default=3, help="of the spline that moves it")
    parser.add_argument("--device", nargs="+", default=["cpu"])
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument(
        "--simpleitk", type=int, nargs="*", metavar="POINTS", help="also time it, with so many points"
    )
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    flags = parser.parse_args()
    clock = time.process_time if flags.cpu_time else time.perf_counter
    methods: dict[str, Callable[[Pair, str], Array]] = {
        f"tomolith, {device}": partial(with_tomolith, device=device, threads=flags.threads)
        for device in flags.device
    }
    for points in () if flags.simpleitk is None else flags.simpleitk or (2**15, 2**17):
        methods[f"SimpleITK, {points} points"] = partial(with_simpleitk, points=points, threads=flags.threads)
    volume, placement = load(flags.volume, flags.size)
    for device in flags.device:  # opening one is not timed
        tl.register(volume, volume, device=device, threads=flags.threads)
    results: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for seed in range(flags.seeds):
        for (metric, pair), name in itertools.product(
            moved_pairs(volume, placement, seed, flags.order).items(), methods
        ):
            start = clock()
            try:
                error = pair.error(methods[name](pair, metric))
            except RuntimeError:
                error = math.inf
            results.setdefault((metric, name), []).append((error, clock() - start))
    print("| Metric | Program | Median error | Largest error | Median seconds |\n|---|---|---|---|---|")
    for (metric, name), rows in results.items():
        errors, seconds = np.transpose(rows)
        print(
            f"| {metric} | {name} | {np.median(errors):.3f} | {errors.max():.3f} | {np.median(seconds):.3f} |"
        )


if __name__ == "__main__":
    main()
