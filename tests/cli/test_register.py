"""register, on a real CT that SimpleITK moves, and whose transform files SimpleITK applies."""

from pathlib import Path

import numpy as np
import pytest
from support import converted, refused, relative_error, report, run, write_scan

sitk = pytest.importorskip("SimpleITK")


@pytest.fixture
def head(data):
    """Oblique and far from the origin, in Hounsfield units."""
    image = sitk.Cast(sitk.ReadImage(data / "medical/head.mha"), sitk.sitkFloat32) - 1000
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.3, -0.1, 0.2).GetMatrix())
    image.SetOrigin((-90, 40, 700))
    sitk.WriteImage(image, "head.mha")
    return image


def place(image, shares):
    return image.TransformContinuousIndexToPhysicalPoint((np.array(image.GetSize()) - 1.0) * shares)


def voxels_apart(image, one, other):
    corners = [place(image, corner) for corner in np.ndindex(2, 2, 2)]
    back = (image.TransformPhysicalPointToContinuousIndex(other(one(point))) for point in corners)
    indices = map(image.TransformPhysicalPointToContinuousIndex, corners)
    return max(np.linalg.norm(np.subtract(*both)) for both in zip(back, indices, strict=True))


@pytest.mark.parametrize("model", ["rigid", "affine"])
def test_simpleitk_applies_the_transform(head, model, device):
    back = sitk.AffineTransform(sitk.Euler3DTransform((0, 0, 0), 0.2, 0.15, -0.25).GetMatrix(), (12, -17, 9))
    back.SetCenter(place(head, 0.5))
    if model == "affine":
        back.Shear(0, 2, 0.05)
        back.Scale((1.05, 0.97, 1))
    origin = np.subtract(place(head, 0.5), 120)
    moving = sitk.Resample(
        head, (96, 96, 96), back, sitk.sitkBSpline, origin, [2.5] * 3, np.eye(3).ravel(), -1000
    )
    sitk.WriteImage(moving, "moving.nrrd")
    line = "register moving.nrrd --to head.mha -o t.tfm --resampled aligned.mha --model"
    said = report(*line.split(), model, "--device", device)
    found = sitk.ReadTransform("t.tfm")
    assert voxels_apart(head, found.TransformPoint, back.TransformPoint) < (0.1 if model == "rigid" else 0.3)
    assert np.allclose(np.array(said["transform"]) @ (1, 2, 3, 1), found.TransformPoint((1, 2, 3)))
    aligned = sitk.ReadImage("aligned.mha")
    assert np.allclose(place(aligned, (1, 0, 1)), place(head, (1, 0, 1)))
    run("resample", "moving.nrrd", "--like", "head.mha", "--transform", "t.tfm", "-o", "again.npy")
    assert np.array_equal(sitk.GetArrayFromImage(aligned), np.load("again.npy"))
    run(
        "resample",
        "moving.nrrd",
        "--like",
        "head.mha",
        "--transform",
        "t.tfm",
        "-o",
        "sharp.npy",
        "--no-smoothing",
    )
    assert (
        relative_error(np.load("sharp.npy"), sitk.GetArrayFromImage(sitk.Resample(moving, head, found)))
        < 1e-5
    )


def test_masks_a_start_and_another_contrast(head):
    turn = sitk.Euler3DTransform(place(head, 0.5), 0, 0, 2.5, (30, 0, 0))
    moving = sitk.Abs(head)
    moving[20:40, 20:40, 30:50] = 3e4
    moving.SetOrigin(turn.TransformPoint(head.GetOrigin()))
    moving.SetDirection(
        (np.reshape(turn.GetMatrix(), (3, 3)) @ np.reshape(head.GetDirection(), (3, 3))).ravel()
    )
    sitk.WriteImage(moving, "moving.mha")
    sitk.WriteImage(moving < 3e4, "mask.mha")
    np.save("mask.npy", np.ones(head.GetSize()[::-1], "u1"))
    sitk.WriteTransform(sitk.Euler3DTransform(place(head, 0.5), 0, 0.1, 2.4, (25, 0, 5)), "start.tfm")
    line = "register moving.mha --to head.mha --metric mutual-information --initial start.tfm -o t.tfm"
    assert "Uncertainty" in run(*line.split(), "--moving-mask", "mask.mha", "--fixed-mask", "mask.npy").stderr
    found = sitk.ReadTransform("t.tfm")
    assert voxels_apart(head, found.TransformPoint, turn.GetInverse().TransformPoint) < 0.3
    refused(*line.split(), "--force", "--fixed-mask", "mask.mha", words=["mask.mha", "grid of head.mha"])


def test_radiographs(head, device):
    Path("scan.toml").write_text(
        'beam = "cone"\nsource_to_axis = 700\nsource_to_detector = 1000\n'
        "[detector]\npixel = 5.0\ncolumns = 64\nrows = 56\n[angles]\nlist = [0, 80]\n"
    )
    Path("pose.txt").write_text("0 0 9 6 -8 5")
    run(
        "drr",
        "head.mha",
        "--scan",
        "scan.toml",
        "--poses",
        "pose.txt",
        "--model",
        "siddon",
        "-o",
        "views.npy",
    )
    line = "register head.mha --to views.npy --scan scan.toml -o t.tfm --resampled again.tif --device"
    run(*line.split(), device)
    pose = sitk.Euler3DTransform(
        place(head, 0.5), 0, 0, np.radians(9), np.subtract((6, -8, 5), place(head, 0.5))
    )
    assert voxels_apart(head, pose.TransformPoint, sitk.ReadTransform("t.tfm").TransformPoint) < 0.3
    assert relative_error(converted("again.tif"), np.load("views.npy")) < 0.02


def test_a_failure_writes_nothing():
    for seed in 0, 1:
        np.save(f"{seed}.npy", np.random.default_rng(seed).random((24, 24, 24)))
    Path("t.tfm").write_text("an earlier result")
    line = "register 0.npy --to 1.npy -o t.tfm --resampled out.npy --force"
    refused(*line.split(), words=["0.npy cannot be registered to 1.npy", "no transform stands out"], status=1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("v.npy -o t.tfm", ["--to"]),
        ("v.npy --to v.npy -o t.mat", ["t.mat", ".tfm"]),
        ("v.npy --to v.npy -o start.tfm --initial start.tfm --force", ["start.tfm"]),
        ("v.npy --to v.npy -o t.tfm --resampled flat.npy", ["flat.npy", "--force"]),
        ("v.npy --to flat.npy -o t.tfm", ["flat.npy", "at least 4"]),
        ("v.npy --to v.nrrd -o t.tfm", ["v.npy", "voxel size"]),
        ("v.npy --to v.npy -o t.tfm --moving-mask flat.npy", ["flat.npy", "grid of v.npy"]),
        ("v.nrrd --to v.npy -o t.tfm --scan scan.toml", ["v.npy", "radiographs"]),
    ],
)
def test_bad_input(line, words):
    np.save("v.npy", np.random.default_rng(0).random((8, 8, 8)))
    np.save("flat.npy", np.ones((8, 8)))
    run("convert", "v.npy", "--voxel", 2, "-o", "v.nrrd")
    sitk.WriteTransform(sitk.Euler3DTransform(), "start.tfm")
    write_scan(detector="columns = 8\nrows = 8", angles="range = 180.0\ncount = 3")
    refused("register", *line.split(), words=words)
