"""Draws docs/model-errors.png, and prints the table of docs/projectors.md.

Usage: model_errors.py COMMAND PICTURE
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Picture: TypeAlias = NDArray[np.float64]

MODELS = ["joseph", "distance", "siddon", "sampled"]
VOXELS = 128
PIXEL_WIDTHS = [0.5, 1.0, 2.0]  # in voxels, at the axis
RAYS_ACROSS_A_PIXEL = 8
BRAIN_RADIUS = 40  # voxels: a disc in the picture that the skull's edge stays out of
FULL_SCALE = 0.05  # the error that gets the deepest colour, as a share of the largest line integral
TILE, GAP, LEFT, TOP = 128, 4, 72, 18


def write_scan(path: Path, width: float) -> Path:
    pixels = round(VOXELS / width)
    path.write_text(
        'beam = "cone"\nsource_to_axis = 512\nsource_to_detector = 768\n'
        f"[detector]\ncolumns = {pixels}\nrows = {pixels}\npixel = {1.5 * width}\n"
        f"[angles]\nlist = [30]\n[volume]\nsize = {VOXELS}\nvoxel = 1\n"
    )
    return path


def compute(command: str, output: Path, *arguments: str | Path) -> Picture:
    subprocess.run([command, *arguments, "-o", output, "--force", "--quiet"], check=True)
    return np.asarray(np.load(output)[0], dtype=np.float64)


def exact(command: str, folder: Path, width: float) -> Picture:
    """The mean of the closed form over each pixel."""
    rays = RAYS_ACROSS_A_PIXEL
    scan = write_scan(folder / "exact.toml", width / rays)
    fine = compute(
        command, folder / "exact.npy", "phantom", "shepp-logan", "--as", "line-integrals", "--scan", scan
    )
    pixels = len(fine) // rays
    return np.asarray(fine.reshape(pixels, rays, pixels, rays).mean(axis=(1, 3)))


def percent_off(values: Picture, truth: Picture) -> str:
    return f"{100 * np.linalg.norm(values - truth) / np.linalg.norm(truth):.2f}"


def tile(red: Picture, green: Picture, blue: Picture) -> Image.Image:
    colours = np.round(255 * np.clip(np.dstack([red, green, blue]), 0, 1)).astype(np.uint8)
    resampling = Image.Resampling.BOX if len(colours) > TILE else Image.Resampling.NEAREST
    return Image.fromarray(colours[::-1]).resize((TILE, TILE), resampling)


def draw(rows: list[list[Image.Image]]) -> Image.Image:
    step = TILE + GAP
    sheet = Image.new("RGB", (LEFT + len(rows[0]) * step, TOP + len(rows) * step), "white")
    pen = ImageDraw.Draw(sheet)
    for column, title in enumerate(["exact", *MODELS]):
        pen.text((LEFT + column * step + TILE // 2 - 3 * len(title), 3), title, fill="black")
    for row, (width, tiles) in enumerate(zip(PIXEL_WIDTHS, rows, strict=True)):
        pen.text(
            (4, TOP + row * step + TILE // 2 - 12),
            f"pixel =\n{width:g} voxel{'s' * (width > 1)}",
            fill="black",
        )
        for column, picture in enumerate(tiles):
            sheet.paste(picture, (LEFT + column * step, TOP + row * step))
    return sheet.quantize(128, dither=Image.Dither.NONE)


def compare(command: str, folder: Path, width: float) -> list[Image.Image]:
    """Prints the table's row for one pixel width, and returns its row of the picture."""
    scan, volume = write_scan(folder / "scan.toml", width), folder / "volume.npy"
    compute(command, volume, "phantom", "shepp-logan", "--scan", scan)
    projections = [
        compute(command, folder / "view.npy", "project", volume, "--scan", scan, "--model", model)
        for model in MODELS
    ]
    mean = exact(command, folder, width)
    across = (np.arange(len(mean)) - (len(mean) - 1) / 2) * width
    brain = np.hypot(across, across[:, None]) < BRAIN_RADIUS
    cells = [
        f"{percent_off(values, mean)} / {percent_off(values[brain], mean[brain])} |" for values in projections
    ]
    print(f"| {width:g} |", *cells)
    grey = mean / mean.max()
    errors = [(values - mean) / mean.max() / FULL_SCALE for values in projections]
    return [tile(grey, grey, grey), *(tile(1 + error, 1 - np.abs(error), 1 - error) for error in errors)]


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        rows = [compare(sys.argv[1], Path(folder), width) for width in PIXEL_WIDTHS]
    draw(rows).save(sys.argv[2], optimize=True)


if __name__ == "__main__":
    main()
