"""What version 0.1.0 showed its users, and what it left on their disks. The hashes are those that it wrote.

test_resume.py and test_iterative.py have its journals and a plainer checkpoint.
"""

from pathlib import Path

import numpy as np
import pytest
from support import ball_projections, converted, refused, report, run, write_scan

SCAN_FILE = """beam = "cone"
source_to_axis = 1024.0
source_to_detector = 1536.0

[detector]
pixel = 1.5

[angles]
range = 360.0

[data]
projections = "proj_*.tif"
flats = "flat_*.tif"
darks = "dark_*.tif"
"""


@pytest.fixture
def _ball_in_every_form():
    """Of 0.02 per mm and a radius of 8 mm, through which that cone is within 0.6 degrees of parallel."""
    tifffile, h5py = pytest.importorskip("tifffile"), pytest.importorskip("h5py")
    line_integrals = ball_projections(views=36, rows=20, columns=24, centre=(0, 0, 0), radius=8)
    counts = np.round(100 + 20000 * np.exp(-line_integrals)).astype("u2")
    flat, dark = np.full_like(counts[:1], 20100), np.full_like(counts[:1], 100)
    for name, frames in {"proj": counts, "flat": flat, "dark": dark}.items():
        for number, frame in enumerate(frames):
            tifffile.imwrite(f"{name}_{number:02}.tif", frame)
    Path("scan.toml").write_text(SCAN_FILE)
    with h5py.File("scan.h5", "w") as file:  # off the axis, or its sinogram would be all stripes
        moving = ball_projections(views=36, rows=20, columns=24, centre=(2, -2, 0), radius=8)
        file["exchange/data"] = np.round(100 + 20000 * np.exp(-moving)).astype("u2")
        file["exchange/data_white"], file["exchange/data_dark"] = flat, dark
        file["exchange/theta"] = np.arange(36) * 5.0


def assert_ball(path, side):
    volume = converted(path)
    assert volume.shape[1:] == (side, side)
    core = volume[tuple(slice(n // 2 - side // 8, n // 2 + side // 8) for n in volume.shape)]
    assert core.mean() == pytest.approx(0.02, rel=0.03)


@pytest.mark.usefixtures("_ball_in_every_form")
def test_the_commands_of_its_readme_and_the_scan_file_of_its_manual():
    for line, output, side in [
        ("reconstruct scan.h5 --rings -o volume.zarr", "volume.zarr", 24),
        ("reconstruct scan.toml --method tv -o ct.nii.gz", "ct.nii.gz", 24),
        ("resample ct.nii.gz --voxel 0.5 --interpolation cubic -o fine.nrrd", "fine.nrrd", 48),
    ]:
        run(*line.split())
        assert_ball(output, side)


def test_the_first_command_of_its_readme():
    scanners = pytest.importorskip("scanners")
    folder = scanners.nikon().parent
    grid = report("reconstruct", folder, "-o", "volume.tif", "--preview", "volume.png")["grid"]
    scanners.assert_phantom(converted("volume.tif"), grid)
    assert Path("volume.png").read_bytes().startswith(b"\x89PNG")


def test_its_checkpoint_goes_on_with_the_level_of_air_that_it_estimated():
    np.save("p.npy", np.array([[[900, 1000, 700, 500, 950, 990]], [[980, 960, 400, 800, 1010, 940]]], "u2"))
    iterate = np.arange(36, dtype="<f4").reshape(1, 6, 6)
    header = (
        "NRRD0004\ntype: float\ndimension: 3\nsizes: 6 6 1\nspace: left-posterior-superior\n"
        "space directions: (1,0,0) (0,1,0) (0,0,1)\nspace origin: (-2.5,-2.5,0)\n"
        "endian: little\nencoding: raw\ntomolith_recipe:=tomolith checkpoint 1, iterations 7, "
        "inputs 5bed4f0d7ce3b652, options cb7984ff7151ce26\n\n"
    )
    Path("v.npy.checkpoint.nrrd").write_bytes(header.encode() + iterate.tobytes())
    job = ["reconstruct", "p.npy", "--scan", write_scan(), "--method", "sirt", "--iterations", 7]
    job += ["--no-margins", "--hardening", "1,0.125", "--resume"]
    for other in ["--lower", 0], ["--zingers", 1], ["--air", 990]:
        refused(*job, *other, "-o", "v.npy", words=["other options"])
    assert report(*job, "-o", "afresh.npy")["air"] != 980
    assert report(*job, "-o", "v.npy")["air"] == 980
    assert np.array_equal(np.load("v.npy"), iterate)
