"""Draws the pictures of docs/artefacts.md: a simulated fault, and the cure that the page gives for it.

Usage: artefacts.py FOLDER
"""

import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

import tomolith as tl

Array: TypeAlias = NDArray[np.float32]
Panels: TypeAlias = dict[str, Array]  # slices, by their captions

SIDE, PIXEL = 200, 0.5
MIDDLE = (SIDE - 1) / 2
PHOTONS = 1e6
GRID = tl.Grid((SIDE, SIDE, 1), PIXEL)
WINDOW = (-0.003, 0.04)  # per mm, of black and white
TV: dict[str, Any] = {"method": "tv", "lower": 0}
GAP, CAPTION = 6, 22

BODY = tl.Ellipsoid(0.02, (40, 34, 1e4))
PINS = [*((-20, y, 3) for y in (18, 9, 0, -9, -18)), (-11, 18, 3), (-2, 18, 3), (-11, 0, 3), (26, 4, 1.2)]
HOLES = [(12, -14, 8), (-4, -24, 2), (20, 18, 2)]


def rods(value: float, places: list[Any]) -> list[tl.Ellipsoid]:
    return [tl.Ellipsoid(value, (radius, radius, 1e4), centre=(x, y, 0)) for x, y, radius in places]


# The pins form an F, so that a mirror image shows.
PHANTOM = tl.Phantom([BODY, *rods(0.016, PINS), *rods(-0.02, HOLES)])


def parallel(views: int = 400, degrees: float = 180, **keys: Any) -> tl.Scan:
    keys = {"columns": SIDE, "pixel": PIXEL, **keys}
    return tl.Scan.parallel(degrees=np.arange(views) * degrees / views, **keys)


def cone(degrees: Any, **keys: Any) -> tl.Scan:
    return tl.Scan.cone(
        degrees=degrees, source_to_axis=200, source_to_detector=400, columns=SIDE, pixel=2 * PIXEL, **keys
    )


def counts(scan: tl.Scan, photons: float = PHOTONS) -> Array:
    exposed: Array = tl.expose(PHANTOM.project(scan), photons)
    return exposed


def make(data: NDArray[Any], scan: tl.Scan, grid: tl.Grid = GRID, **keywords: Any) -> Array:
    volume: Array = tl.reconstruct(data, scan, grid, threads=1, **keywords)[0]
    return volume


def centre() -> Panels:
    half, full = (counts(parallel(degrees=turn, axis_column=MIDDLE + 4)) for turn in (180, 360))
    return {
        "4 columns off, half turn": make(half, parallel(), air=PHOTONS),
        "4 columns off, full turn": make(full, parallel(degrees=360), air=PHOTONS),
        "--axis-column auto": make(half, parallel(), values="intensities", axis_column="auto"),
    }


def roll() -> Panels:
    scan = parallel(300, 360, rows=160)
    data = counts(scan.replace(roll=2.0))
    high = tl.Grid(GRID.size, PIXEL, (0, 0, 35))
    return {
        "Middle slice": make(data, scan, air=PHOTONS),
        "A slice near the top": make(data, scan, high, air=PHOTONS),
        "--roll auto": make(data, scan, high, values="intensities", axis_column="auto", roll="auto"),
    }


def sense() -> Panels:
    degrees = np.arange(480) * 0.75
    data = PHANTOM.project(cone(-degrees))
    return {"The wrong way round": make(data, cone(degrees)), "--range -360": make(data, cone(-degrees))}


def calibrated(
    caption: str, stated: tl.Scan, true: tl.Scan, find: str, phantom: tl.Phantom = PHANTOM
) -> Panels:
    data = phantom.project(true)
    return {caption: make(data, stated), "--calibrate": make(data, stated, calibrate=True, find=find)}


def drift() -> Panels:
    scan = cone(np.arange(480) * 0.75)
    shifts = np.outer(4 * np.cos(np.linspace(0, np.pi, 480)), (1, 0))
    return calibrated("A drift of 8 pixels", scan, scan.replace(shifts=shifts), "drift")


def jitter() -> Panels:
    scan = cone(np.arange(480) * 0.75)
    shifts = np.outer(np.random.default_rng(0).normal(0, 3, 480), (1, 0))
    return calibrated("Shifts of 3 pixels RMS", scan, scan.replace(shifts=shifts), "views")


def wrong_range() -> Panels:
    return calibrated(
        "372 degrees, not 360", cone(np.arange(480) * 0.75), cone(np.arange(480) * 0.775), "range"
    )


def distance() -> Panels:
    true = cone(np.arange(480) * 0.75).replace(source_to_axis=110, source_to_detector=220)
    return calibrated("220 mm, not 400", cone(true.degrees), true, "distance")


def slant() -> Panels:
    scan = cone(np.arange(480) * 0.75)
    return calibrated("A slant of 15 degrees", scan, scan.replace(slant=15), "slant")


def tilt() -> Panels:
    scan = parallel(200, 360, rows=40)
    balls = [tl.Ellipsoid(0.03, 2.5, centre=(x, y, 0)) for x, y, _ in (*PINS, *HOLES)]
    return calibrated("A tilt of 8 degrees", scan, scan.replace(axis_tilt=8), "tilt", tl.Phantom(balls))


def mirrored() -> Panels:
    backwards = parallel(degrees=-180)
    data = PHANTOM.project(backwards)
    return {"Mirrored": make(data, parallel()), "--range -180": make(data, backwards)}


def rings() -> Panels:
    scan = parallel(degrees=360)
    data = counts(scan) * np.random.default_rng(0).normal(1, 0.006, SIDE).astype(np.float32)
    data[..., [60, 131]] *= 0.85
    return {"Rings": make(data, scan, air=PHOTONS), "--rings": make(data, scan, air=PHOTONS, rings=True)}


def zingers() -> Panels:
    scan = parallel(rows=3)
    data = counts(scan)
    data[np.random.default_rng(0).random(data.shape) < 3e-4] = 8 * PHOTONS
    return {
        "Zingers": make(data, scan, air=PHOTONS),
        "--zingers 0.2": make(data, scan, air=PHOTONS, zingers=0.2),
    }


def flat_field() -> Panels:
    scan, place = parallel(degrees=360), np.linspace(-1, 1, SIDE, dtype=np.float32)
    beam = (1 - 0.4 * place**2) * (1 + 0.02 * np.cos(30 * place))
    data, flats = counts(scan) * beam, PHOTONS * beam[None, None]
    return {"No flats": make(data, scan, air=PHOTONS), "--flats FILES": make(data, scan, flats=flats)}


def hardening() -> Panels:
    scan = parallel()
    thickness = PHANTOM.project(scan)
    # Two energies, of which the softer is absorbed four times as strongly.
    data = -np.log(0.5 * np.exp(-2.0 * thickness) + 0.5 * np.exp(-0.5 * thickness))
    return {"Cupping": make(data, scan), "--hardening auto": make(data, scan, hardening="auto")}


def metal() -> Panels:
    scan = parallel()
    rest, steel = PHANTOM.project(scan), tl.Phantom(rods(0.5, [(-9, -12, 2), (12, 8, 2.5)])).project(scan)
    data = rest - np.log(0.5 * np.exp(-2.0 * steel) + 0.5 * np.exp(-0.5 * steel))
    return {"Two steel pins": make(data, scan), "--metal auto": make(data, scan, metal="auto")}


def truncation() -> Panels:
    scan = parallel(columns=120)
    data, grid = PHANTOM.project(scan), tl.Grid(GRID.size, 0.6 * PIXEL)
    return {
        "--padding zero": make(data, scan, grid, padding="zero"),
        "The default": make(data, scan, grid),
        "--mask": make(data, scan, grid, mask=True),
    }


def wedge() -> Panels:
    scan = parallel(120, 120)
    data = PHANTOM.project(scan)
    return {"120 degrees": make(data, scan), "--method tv --lower 0": make(data, scan, **TV)}


def gaps() -> Panels:
    degrees = np.delete(np.arange(480) * 0.75, np.s_[100:124])
    data = PHANTOM.project(cone(degrees))
    spread = np.arange(len(degrees)) * 360 / len(degrees)
    return {
        "24 views lost, unnoticed": make(data, cone(spread)),
        "The true angles": make(data, cone(degrees)),
    }


def few_views() -> Panels:
    scan = parallel(30)
    data = PHANTOM.project(scan)
    return {"30 views": make(data, scan), "--method tv --lower 0": make(data, scan, **TV)}


def noise() -> Panels:
    scan, photons = parallel(200), 2000
    data = counts(scan, photons)
    return {
        "2,000 photons a pixel": make(data, scan, air=photons),
        "--filter hann": make(data, scan, air=photons, filter="hann"),
        "--method tv --lower 0": make(data, scan, air=photons, **TV),
    }


FAULTS: list[Callable[[], Panels]] = [
    *(centre, roll, sense, mirrored),
    *(drift, jitter, wrong_range, distance, slant, tilt),
    *(rings, zingers, flat_field, hardening, metal),
    *(truncation, wedge, gaps, few_views, noise),
]


def draw(panels: Panels) -> Image.Image:
    sheet = Image.new("L", (len(panels) * (SIDE + GAP) - GAP, SIDE + CAPTION), "white")
    for place, (caption, values) in enumerate(panels.items()):
        share = np.clip((values[::-1] - WINDOW[0]) / (WINDOW[1] - WINDOW[0]), 0, 1)
        greys = np.round(63 * share).astype(np.uint8) * 4  # 64 levels keep the files small
        left = place * (SIDE + GAP)
        sheet.paste(Image.fromarray(greys), (left, 0))
        ImageDraw.Draw(sheet).text((left + 2, SIDE + 2), caption, "black", ImageFont.load_default(14))
    return sheet


def main(folder: Path) -> None:
    warnings.simplefilter("ignore")  # the faults are meant
    for fault in FAULTS:
        draw(fault()).save(folder / f"{fault.__name__.replace('_', '-')}.png", optimize=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
