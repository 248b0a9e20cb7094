"""Times rotate-512 on the CPU beside SimpleITK, and prints a table of docs/performance.md.

Usage: resample_cpu.py [--threads N] [--size N] [--runs N]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

import tomolith as tl

itk: Any = sitk  # it has no types
INTERPOLATORS = {"linear": itk.sitkLinear, "cubic": itk.sitkBSpline}


def timed(work: Callable[[], Any], runs: int) -> tuple[Any, float, float]:
    """The result, and the medians of the processor's time and of the clock's."""
    spent = []
    for _ in range(runs):
        started = time.process_time(), time.perf_counter()
        result = work()
        spent.append((time.process_time() - started[0], time.perf_counter() - started[1]))
    processor, clock = np.median(spent, axis=0)
    return result, processor, clock


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()

    volume = np.random.default_rng(0).random((arguments.size,) * 3, dtype=np.float32)
    turn = Rotation.from_rotvec(np.radians(30) * np.ones(3) / np.sqrt(3)).as_matrix()
    centre = np.full(3, (arguments.size - 1) / 2)
    shift = centre - turn @ centre
    itk.ProcessObject.SetGlobalDefaultNumberOfThreads(arguments.threads)
    image = itk.GetImageFromArray(volume)
    transform = itk.AffineTransform(turn.ravel().tolist(), shift.tolist())
    resample = partial(
        tl.resample, volume, np.c_[turn, shift], boundary="box", device="cpu", threads=arguments.threads
    )

    print("| | tomolith, s | SimpleITK, s | Ratio | Ratio by the clock | Largest difference |")
    print("|---|---|---|---|---|---|")
    for name, interpolator in INTERPOLATORS.items():
        ours, our_time, our_clock = timed(partial(resample, interpolation=name), arguments.runs)
        theirs, their_time, their_clock = timed(
            partial(itk.Resample, image, transform, interpolator), arguments.runs
        )
        ours -= itk.GetArrayViewFromImage(theirs)
        print(
            f"| {name} | {our_time:.3g} | {their_time:.3g} | {their_time / our_time:.3g} "
            f"| {their_clock / our_clock:.3g} | {max(ours.max(), -ours.min()):.1e} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
