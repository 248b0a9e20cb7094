"""Calibrates seeded, noisy, analytically projected cones, with everything wrong at once.

    python bench/calibration.py [--seeds 0:50] [--device cpu] [--jobs 16]
    python bench/calibration.py --large --device cuda

For each seed it prints the volume's error with the stated, the calibrated and the true geometry, and with the
calibration of the scan that was right. Even seeds have the objects that the method was developed on. Odd ones
have objects that were held back until it worked on those. --large times one scan of the size of cone-512.
"""

import argparse
import functools
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tomolith as tl

Parts = list[tuple[float, Any, Any, float]]  # value, radii, centre and degrees, in a ball of radius 1


def inside(rng: np.random.Generator, radius: float) -> NDArray[np.float64]:
    direction = rng.normal(size=3)
    return np.asarray(direction / np.linalg.norm(direction) * radius * rng.random() ** (1 / 3))


def inclusions(rng: np.random.Generator) -> Parts:
    parts = [
        (rng.choice([-0.7, 1.5]), rng.uniform(0.05, 0.16, 3), inside(rng, 0.55), rng.uniform(0, 180))
        for _ in range(14)
    ]
    return [(1, rng.uniform(0.75, 0.9, 3), inside(rng, 0.08), rng.uniform(0, 180)), *parts]


def beads(rng: np.random.Generator) -> Parts:
    return [(3, rng.uniform(0.06, 0.14), inside(rng, 0.85), 0) for _ in range(20)]


def head(rng: np.random.Generator) -> Parts:
    named = tl.Phantom.named("shepp-logan", tl.Grid((2, 2, 2), 1.0)).ellipsoids
    strongest, shift = max(part.value for part in named), inside(rng, 0.06)
    return [(3 * part.value / strongest, part.radii, part.centre + shift, part.degrees) for part in named]


def foam(rng: np.random.Generator) -> Parts:
    pores: Parts = []
    for _ in range(400):
        radius, centre = rng.uniform(0.04, 0.1), inside(rng, 0.78)
        if all(np.linalg.norm(centre - other[2]) > radius + other[1] for other in pores):
            pores.append((-1.5, radius, centre, 0))
    return [(1.5, 0.9, np.zeros(3), 0), *pores]


def long_rod(rng: np.random.Generator) -> Parts:
    grains = [
        (2, rng.uniform(0.04, 0.12, 3), inside(rng, 0.55) * (1, 1, 2.5), rng.uniform(0, 180))
        for _ in range(25)
    ]
    return [(1, (0.75, 0.65, 6), inside(rng, 0.1), rng.uniform(0, 180)), *grains]


def fibres(rng: np.random.Generator) -> Parts:
    return [
        (4, rng.permutation([0.45, 0.04, 0.05]), inside(rng, 0.5), rng.uniform(0, 180)) for _ in range(25)
    ]


def shells(rng: np.random.Generator) -> Parts:
    parts: Parts = []
    for _ in range(5):
        radii, centre, degrees = rng.uniform(0.2, 0.45, 3), inside(rng, 0.5), rng.uniform(0, 180)
        parts += [(3, radii, centre, degrees), (-3, radii - 0.06, centre, degrees)]
    return parts


TUNED, HELD_OUT = (inclusions, beads, head), (foam, long_rod, fibres, shells)


def phantom(parts: Parts, radius: float, shift: Any = 0.0) -> tl.Phantom:
    return tl.Phantom(
        tl.Ellipsoid(
            0.7 * value / radius,
            np.multiply(radii, radius),
            centre=np.multiply(centre, radius) + shift,
            degrees=turn,
        )
        for value, radii, centre, turn in parts
    )


def wrong_by(rng: np.random.Generator, most: float) -> float:
    return float(rng.choice([-1, 1]) * rng.uniform(0.3, 1) * most)


def scans(rng: np.random.Generator, columns: int, views: int) -> tuple[tl.Scan, tl.Scan]:
    """The stated and the true one. Both have voxels of 1 mm, since no projection shows the scale."""
    source, magnification, steps = (
        rng.uniform(1.5, 4) * columns,
        rng.uniform(1.5, 4),
        np.arange(views) / views,
    )
    stated = tl.Scan.cone(
        degrees=360 * steps,
        source_to_axis=source,
        source_to_detector=source * magnification,
        columns=columns,
        rows=columns * 7 // 8,
        pixel=magnification,
    )
    drift = [
        wrong_by(rng, 3) * np.exp(-steps / rng.uniform(0.2, 1)) + wrong_by(rng, 2) * steps for _ in range(2)
    ]
    shifts = np.stack(drift, 1) + rng.normal(0, rng.uniform(0.3, 1), (views, 2))
    farther = 1 + wrong_by(rng, 0.1)
    return stated, stated.replace(
        degrees=-(360 + wrong_by(rng, 6)) * steps,
        source_to_axis=source * farther,
        source_to_detector=source * magnification * farther,
        axis_column=stated.axis_column + wrong_by(rng, columns / 16),
        roll=wrong_by(rng, 2),
        slant=wrong_by(rng, 3),
        axis_tilt=wrong_by(rng, 2),
        shifts=shifts - shifts.mean(0),
    )


def motion(found: tl.Scan, true: tl.Scan) -> NDArray[Any]:
    """The motion of the whole object that the shifts of `found` leave, which no projection shows."""
    landed = found.project_points(np.vstack([np.zeros(3), np.eye(3)]))
    slopes = (landed[:, 1:] - landed[:, :1]).swapaxes(1, 2).reshape(-1, 3)
    return np.linalg.lstsq(slopes, (true.project_points(np.zeros(3)) - landed[:, 0]).ravel(), rcond=None)[0]


def trial(seed: int, columns: int = 64, views: int = 100, **machine: Any) -> dict[str, Any]:
    rng = np.random.default_rng(seed)
    kinds = HELD_OUT if seed % 2 else TUNED
    kind = kinds[seed // 2 % len(kinds)]
    parts, radius = kind(rng), 0.38 * columns
    stated, true = scans(rng, columns, views)
    photons = rng.choice([5e3, 2e4, 1e5])
    counts = tl.expose(phantom(parts, radius).project(true), photons, seed=seed)
    grid = tl.Grid((columns, columns, columns * 5 // 8), 1.0)
    across = np.arange(columns) - (columns - 1) / 2
    field = np.hypot(across, across[:, None]) < 0.4 * columns

    def error(scan: tl.Scan) -> float:
        volume = tl.reconstruct(counts, scan, grid, air=photons, **machine)
        truth = phantom(parts, radius, motion(scan, true)).volume(grid)
        return float(np.linalg.norm((volume - truth)[:, field]) / np.linalg.norm(truth[:, field]))

    report: dict[str, Any] = {}
    found = tl.calibrate(counts, stated, air=photons, report=report, **machine)
    kept = tl.calibrate(counts, true, air=photons, **machine)
    errors = {
        name: error(scan)
        for name, scan in {"stated": stated, "found": found, "true": true, "kept": kept}.items()
    }
    return {
        "object": kind.__name__,
        **errors,
        "scans": (found, true, kept),
        "calibration": report["calibration"],
    }


def large(device: str) -> None:
    rng = np.random.default_rng(0)
    stated, true = (scan.replace(rows=768) for scan in scans(rng, 768, 720))
    counts = tl.expose(phantom(inclusions(rng), 290).project(true), 2e4).astype(np.uint16)
    for _ in range(2):
        report: dict[str, Any] = {}
        started = time.perf_counter()
        found = tl.calibrate(counts, stated, air=2e4, device=device, report=report)
        print(f"{time.perf_counter() - started:.2f} s, in bins of {report['calibration'].binning:.1f}")
    points = np.array([inside(rng, 290) for _ in range(100)])
    for name, scan in {"stated": stated, "found": found}.items():
        misses = scan.project_points(points + motion(scan, true)) - true.project_points(points)
        rms = np.sqrt((misses**2).sum(-1).mean())
        print(f"{name}: points in the object land {rms:.2f} pixels RMS from the truth")
    print(true, *report["calibration"].findings.items(), sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="0:50", help="FIRST:END, or FIRST:END:STEP")
    parser.add_argument("--columns", type=int, default=64)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--large", action="store_true")
    asked = parser.parse_args()
    if asked.large:
        large(asked.device)
        return
    seeds = range(*map(int, asked.seeds.split(":")))
    run = functools.partial(trial, columns=asked.columns, device=asked.device, threads=int(asked.jobs > 1))
    ratios = []
    print("seed object      stated   found    true  found/true  kept/true  unchanged")
    with ProcessPoolExecutor(asked.jobs) as pool:
        for seed, result in zip(seeds, pool.map(run, seeds), strict=True):
            ratios.append((result["found"] / result["true"], result["kept"] / result["true"]))
            errors = " ".join(f"{result[name]:7.4f}" for name in ("stated", "found", "true"))
            same = result["scans"][1] == result["scans"][2]
            shares = f"{ratios[-1][0]:11.3f} {ratios[-1][1]:10.3f}"
            print(f"{seed:4} {result['object']:10} {errors} {shares}  {same}", flush=True)
    found, kept = np.transpose(ratios)
    print(f"{(found <= 1.1).sum()} of {len(found)} are within 1.1, and the worst is {found.max():.3f}.")
    print(f"The worst of the scans that were right is {kept.max():.3f}.")


if __name__ == "__main__":
    main()
