"""Simulates a room with a fixed source and detector and a turning sample, and saves what each scanner would.

The source looks along +y, with +x to its right and +z up. Nothing here uses tomolith's own conventions.
"""

from pathlib import Path

import numpy as np
import tifffile
from support import positions, reconstruct, report, run

# Four different balls at the corners of a tetrahedron, which no rotation takes to its mirror image.
BALLS = [((-4, -3, -3), 0.02), ((6, -2, -2), 0.04), ((-2, 6, -1), 0.06), ((0, 0, 5), 0.08)]
RADIUS = 3.0
TO_AXIS, TO_DETECTOR, PIXEL, COLUMNS, ROWS, VIEWS = 60.0, 150.0, 1.25, 72, 56, 120
STEP = 360 / VIEWS
VOXEL = PIXEL * TO_AXIS / TO_DETECTOR
AIR = 50000


def rotation(axis, degrees):
    """Right-handed, about x, y or z."""
    a, b = (axis + 1) % 3, (axis + 2) % 3
    matrix = np.eye(3)
    matrix[a, a] = matrix[b, b] = np.cos(np.radians(degrees))
    matrix[b, a] = np.sin(np.radians(degrees))
    matrix[a, b] = -matrix[b, a]
    return matrix


def photograph(anticlockwise, stage_x=0.0, lean=0.0, nod=0.0, detector=(0.0, 0.0)):
    """Counts as seen from the source, top row first. The stage leans towards +x and nods towards +y."""
    x, z = np.meshgrid(positions(COLUMNS, PIXEL) + detector[0], detector[1] - positions(ROWS, PIXEL))
    rays = np.stack([x, np.full_like(x, TO_DETECTOR), z], axis=-1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    depth = np.zeros((len(anticlockwise), ROWS, COLUMNS))
    for view, degrees in enumerate(anticlockwise):
        for centre, value in BALLS:
            at = rotation(0, -nod) @ rotation(1, lean) @ rotation(2, degrees) @ centre + (stage_x, TO_AXIS, 0)
            depth[view] += 2 * value * np.sqrt(np.maximum(RADIUS**2 - at @ at + (rays @ at) ** 2, 0))
    return np.round(AIR * np.exp(-depth)).astype(np.uint16)


def save(folder, name, lines, images, pattern, first, others):
    Path(folder).mkdir()
    Path(folder, name).write_text("\n".join(lines) + "\n")
    for number, image in enumerate(images, first):
        tifffile.imwrite(Path(folder, pattern.format(number)), image)
    for other in others:
        tifffile.imwrite(Path(folder, other), np.zeros((3, 5), np.uint8))
    return Path(folder, name)


def nikon(axis=("ObjectOffsetX=0.3",), turns=None, **room):
    """Its offsets are positive towards -x, which is to the right in its images."""
    turns = 20 + STEP * np.arange(VIEWS + 1) if turns is None else turns
    room = room or {"stage_x": -0.3}
    shift = room.get("detector", (0, 0))
    lines = [
        "[XTekCT]",
        "Name=Part 7",
        "InputSeparator=_",
        "InputFolderName=",
        f"SrcToObject={TO_AXIS}",
        f"SrcToDetector={TO_DETECTOR}",
        f"DetectorPixelsX={COLUMNS}",
        f"DetectorPixelsY={ROWS}",
        f"DetectorPixelSizeX={PIXEL}",
        f"DetectorPixelSizeY={PIXEL}",
        f"DetectorOffsetX={-shift[0]}",
        f"DetectorOffsetY={shift[1]}",
        *axis,
        f"WhiteLevel={AIR}.0",
        f"Projections={VIEWS}",
        "InitialAngle=20.0",
        f"AngularStep={STEP}",
        "Units=mm",
    ]
    images = photograph(-turns, **room)[..., ::-1]
    return save(
        "nikon", "Part 7.xtekct", lines, images, "Part 7_{:04}.tif", 1, ["Part 7_flat.tif", "dark.tif"]
    )


def skyscan(direction="CC", views=VIEWS, detector=(0.0, 3 * PIXEL), drift=None):
    """`drift` is the pixels by which each image must be moved to the right and down, as it is saved."""
    lines = [
        "[System]",
        "Scanner=SkyScan1272",
        "[Acquisition]",
        "Filename Prefix=20210208122519",
        f"Number Of Files=  {views}",
        f"Number Of Rows= {ROWS}",
        f"Number Of Columns= {COLUMNS}",
        f"Optical Axis (line)=  {(ROWS - 1) / 2 - detector[1] / PIXEL}",
        f"Camera to Source (mm)={TO_DETECTOR}",
        f"Object to Source (mm)={TO_AXIS}",
        f"Image Pixel Size (um)={VOXEL * 1000}",
        f"Reference Intensity={AIR}",
        f"Rotation Step (deg)={STEP}",
        f"Rotation Direction={direction}",
    ]
    turns = STEP * np.arange(views) * (1 if direction == "CC" else -1)
    places = detector - PIXEL * (np.zeros((views, 2)) if drift is None else drift)
    images = np.stack([photograph([turn], detector=at)[0] for turn, at in zip(turns, places, strict=True)])
    others = [f"20210208122519{ending}.tif" for ending in ("_arc", "_spr", "_pp1", "_rec00000012")]
    return save(
        "skyscan", "20210208122519.log", lines, images[..., ::-1], "20210208122519{:08}.tif", 0, others
    )


def waygate(stage_x=0.0, detector_x=0.0):
    """The detector stands 1.5 pixels from where its motor says."""
    shadow = (stage_x * TO_DETECTOR / TO_AXIS - detector_x) / PIXEL
    lines = [
        "[Geometry]",
        f"FDD={TO_DETECTOR}",
        f"FOD={TO_AXIS}",
        f"VoxelSizeX={VOXEL}",
        f"VoxelSizeY={VOXEL}",
        f"CalibValue={shadow - 1.5}",
        f"cx={(COLUMNS - 1) / 2}",
        f"cy={(ROWS - 1) / 2 + 2}",
        "[CT]",
        f"NumberImages={VIEWS}",
        "RotationSector=360.0",
        "[CalibValue]",
        "NumberImages=18",
        "[Image]",
        f"DimX={COLUMNS}",
        f"DimY={ROWS}",
        f"FreeRay={AIR}",
        "[Detector]",
        f"PixelsizeX={PIXEL / 2}",
        "[Axis]",
        f"XSample={stage_x}",
        f"XDetector={detector_x}",
    ]
    images = photograph(-STEP * np.arange(VIEWS + 1), stage_x, detector=(detector_x + 1.5 * PIXEL, 2 * PIXEL))
    return save("waygate", "plug2.pca", lines, images, "plug2{:05}.tif", 1, ["plug2_gain.tif"])


def tescan(binning=2):
    """The source is level with a row 3 below the middle, and the detector stands 1.5 pixels to one side."""
    lines = [
        f"VC : {(ROWS - 1) / 2 + 3}",
        f"SDD : {TO_DETECTOR}",
        f"SOD : {TO_AXIS}",
        f"Voxel size : {VOXEL * 1000}",
        f"Binning value : {binning}",
        f"ROI (LTRB) : 32,8,{31 + binning * COLUMNS},{7 + binning * ROWS}",
        "scan type:\nsmooth scan",
        f"# projections: {VIEWS + 1}",
        "Start angle : 20.000000",
        "Last angle : 380.000000",
    ]
    gain, dark = np.random.default_rng(1).uniform(0.6, 1, (ROWS, COLUMNS)), 900
    images = dark + gain * photograph(-20 - STEP * np.arange(VIEWS + 1), detector=(1.5 * PIXEL, 3 * PIXEL))
    path = save("tescan", "scan settings.txt", lines, np.round(images).astype("u2"), "scan_{:06}.tif", 0, [])
    for name, level in {"io000000": 0.9 * AIR, "io000001": 1.1 * AIR, "di000000": 0}.items():
        tifffile.imwrite(f"tescan/{name}.tif", np.round(dark + gain * level).astype("u2"))
    return path


def check(*arguments):
    """Reconstructs into v.npy, which must be the phantom."""
    summary = report("reconstruct", *arguments, "-o", "v.npy", "--force")
    assert_phantom(np.load("v.npy"), summary["grid"])
    return summary


def check_with_its_scan_file(path):
    summary = check(path)
    run("info", path, "-o", "saved.toml", "--force")
    assert np.array_equal(reconstruct("saved.toml"), np.load("v.npy"))
    return summary


def assert_phantom(volume, grid):
    """Each ball has its value and its place, to a tenth of a voxel."""
    z, y, x = np.meshgrid(
        *(positions(grid["size"][i], grid["voxel"][i]) + grid["centre"][i] for i in (2, 1, 0)), indexing="ij"
    )
    for centre, value in BALLS:
        offsets = np.stack([x, y, z], axis=-1) - centre
        distance = np.linalg.norm(offsets, axis=-1)
        assert abs(volume[distance < RADIUS / 2].mean() / value - 1) < 0.03
        near = distance < RADIUS + 1
        assert np.abs(volume[near] @ offsets[near] / volume[near].sum()).max() < 0.1 * VOXEL
        # An axis that is a pixel out leaves the middle and the centroid as they are, but makes this 0.14.
        rim = np.abs(distance - RADIUS) < 1
        edge = np.clip((RADIUS - distance[rim]) / VOXEL + 0.5, 0, 1)
        assert np.abs(volume[rim] / value - edge).mean() < 0.06
