"""Draws docs/iterative.png, with the tomolith package.

Usage: iterative_pictures.py PICTURE
"""

import sys
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import tomolith as tl
from tomolith.choices import Method

Picture: TypeAlias = NDArray[np.float32]

METHODS: list[Method] = ["fbp", "sirt", "sart", "cgls", "osem", "tv"]
VOXELS, VOXEL = 160, 0.6
WINDOW = (0.0, 0.05)  # per mm, of black and white
GAP, LEFT, TOP, CAPTION = 4, 92, 18, 16


class Case(NamedTuple):
    label: str
    views: int
    degrees: float
    photons: float


CASES = [
    Case("Few views\n\n30 views\n100,000\nphotons", 30, 180, 1e5),
    Case("Low dose\n\n120 views\n1,000\nphotons", 120, 180, 1e3),
    Case("Limited angle\n\n120 degrees\n100,000\nphotons", 80, 120, 1e5),
]


def tile(volume: Picture) -> Image.Image:
    share = (volume[0, ::-1] - WINDOW[0]) / (WINDOW[1] - WINDOW[0])
    return Image.fromarray(np.round(255 * np.clip(share, 0, 1)).astype(np.uint8))


def decibels(volume: Picture, truth: Picture) -> float:
    return float(20 * np.log10(truth.max() / np.sqrt(np.mean((volume - truth) ** 2))))


def main(path: str) -> None:
    grid = tl.Grid((VOXELS, VOXELS, 1), VOXEL)
    phantom = tl.Phantom.named("shepp-logan", grid)
    truth = phantom.volume(grid)
    size = LEFT + len(METHODS) * (VOXELS + GAP), TOP + len(CASES) * (VOXELS + CAPTION)
    sheet = Image.new("L", size, "white")
    pen = ImageDraw.Draw(sheet)
    for row, case in enumerate(CASES):
        degrees = np.arange(case.views) * case.degrees / case.views
        scan = tl.Scan.parallel(degrees=degrees, columns=VOXELS, rows=1, pixel=VOXEL)
        counts = tl.expose(phantom.project(scan), case.photons)
        top = TOP + row * (VOXELS + CAPTION)
        pen.multiline_text((GAP, top), case.label, "black")
        for column, method in enumerate(METHODS):
            bounds: dict[str, Any] = {"lower": 0} if method in ("sirt", "sart", "tv") else {}
            volume = tl.reconstruct(counts, scan, grid, air=case.photons, method=method, **bounds)
            left = LEFT + column * (VOXELS + GAP)
            sheet.paste(tile(volume), (left, top))
            pen.text((left, 2), method, "black")
            pen.text((left, top + VOXELS), f"{decibels(volume, truth):.1f} dB", "black")
    sheet.save(path, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1])
