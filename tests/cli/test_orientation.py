"""reconstruct --rotate, --like and --mask."""

from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import run

sitk = pytest.importorskip("SimpleITK")

BEAD = np.array([7.0, -4.0, 3.0])


@pytest.fixture
def job():
    angle = np.radians(np.arange(60) * 3.0)[:, None, None]
    u, v = np.arange(40) - 19.5, (np.arange(40) - 19.5)[:, None]
    squared = (u - BEAD[0] * np.cos(angle) - BEAD[1] * np.sin(angle)) ** 2 + (v - BEAD[2]) ** 2
    np.save("p.npy", np.exp(-squared / 8).astype("f4"))
    Path("s.toml").write_text("[detector]\npixel = 1\naxis_column = 19.5\n")
    return "reconstruct", "p.npy", "--scan", "s.toml", "--device", "cpu"


def bead_in(path):
    image = sitk.ReadImage(path)
    values = sitk.GetArrayFromImage(image)
    weights = values * (values > 0.2 * values.max())
    index = [(weights * along).sum() / weights.sum() for along in np.indices(values.shape)]
    return np.array(image.TransformContinuousIndexToPhysicalPoint(index[::-1]))


@pytest.mark.parametrize("method", [[], ["--method", "cgls", "--iterations", "6"]])
def test_rotate_turns_the_object_as_resample_does(job, method):
    run(*job, *method, "--rotate", "20,-50,100", "--centre", "1,0,2", "--size", "28", "-o", "turned.nrrd")
    expected = Rotation.from_euler("xyz", (20, -50, 100), degrees=True).apply(BEAD - (1, 0, 2)) + np.array(
        [1, 0, 2]
    )
    assert bead_in("turned.nrrd") == pytest.approx(expected, abs=0.05)


@pytest.mark.parametrize("slices", [[], ["--slices", "2:20"]])
def test_like_takes_an_oblique_mirrored_grid(job, slices):
    like = sitk.Image([22, 26, 24], sitk.sitkUInt8)
    like.SetSpacing((0.8, 0.7, 0.9))
    like.SetDirection((Rotation.from_euler("zx", (30, 65), degrees=True).as_matrix() * (1, -1, 1)).ravel())
    like.SetOrigin(BEAD - like.TransformContinuousIndexToPhysicalPoint((9, 14, 11)))
    sitk.WriteImage(like, "like.nrrd")
    run(*job, "--like", "like.nrrd", *slices, "-o", "v.nrrd")
    volume = sitk.ReadImage("v.nrrd")
    assert volume.GetDirection() == pytest.approx(like.GetDirection(), abs=1e-6)
    assert volume.GetOrigin() == pytest.approx(
        like.TransformIndexToPhysicalPoint((0, 0, 2 * bool(slices))), abs=1e-5
    )
    assert bead_in("v.nrrd") == pytest.approx(BEAD, abs=0.05)
    assert "like.nrrd" in run(*job, "--like", "like.nrrd", "-o", "like.nrrd", "--force", status=2).stderr


def test_like_needs_a_voxel_size(job):
    assert "p.npy states no voxel size" in run(*job, "--like", "p.npy", "-o", "v.npy", status=2).stderr


def test_mask_blanks_the_corners(job):
    run(*job, "--mask", "-o", "v.npy")
    outside = np.hypot(*np.mgrid[:40, :40] - 19.5) > 20
    assert np.array_equal(np.load("v.npy")[22] == 0, outside)
