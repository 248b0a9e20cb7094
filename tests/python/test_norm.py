"""A projector's norm, against the singular values of its explicit matrix."""

import numpy as np
import pytest

import tomolith as tl

CONE = {"source_to_axis": 14, "source_to_detector": 28, "columns": 12, "rows": 7, "pixel": 1.6}
DEGREES = np.arange(10) * 36 + 3
GRID = tl.Grid((7, 6, 5))


def largest_singular_value(A):
    voxels = np.eye(A.shape[1], dtype=np.float32).reshape(-1, *A.input_shape)
    return np.linalg.norm(A(voxels).reshape(A.shape[::-1]).astype(float), 2)


@pytest.mark.parametrize("model", ["joseph", "distance", "siddon", "sampled", "warped"])
@pytest.mark.parametrize(
    "scan",
    [
        tl.Scan.cone(degrees=DEGREES, **CONE),
        tl.Scan.cone(degrees=DEGREES / 4, feed=8, axis_column=3, **CONE),
        tl.Scan.parallel(degrees=DEGREES / 2, columns=10, rows=5),
    ],
    ids=["cone", "arc of a helix", "parallel"],
)
def test_the_norm_is_the_largest_singular_value(scan, model, device):
    A = tl.Projector(scan, GRID, model=model, device=device)
    assert A.norm() == pytest.approx(largest_singular_value(A), rel=1e-3)


def test_the_norm_of_a_subset_and_of_the_adjoint():
    A = tl.Projector(tl.Scan.cone(degrees=DEGREES, **CONE), GRID).subset([1, 4, 4])
    assert A.T.norm() == A.norm() == pytest.approx(largest_singular_value(A), rel=1e-3)


@pytest.mark.parametrize("length", [1e-6, 1, 1e4])
def test_one_view_along_the_voxels_has_a_closed_form(length):
    """Each ray sums its own line of 6 voxels."""
    scan = tl.Scan.parallel(degrees=[0], columns=7, rows=5, pixel=length)
    assert tl.Projector(scan, tl.Grid(GRID.size, length)).norm() == pytest.approx(length * 6**0.5, rel=1e-5)


def test_rays_that_miss_have_no_norm_and_a_maximum_is_refused():
    scan = tl.Scan.parallel(degrees=[0], columns=4)
    assert tl.Projector(scan, tl.Grid(2, centre=(50, 0, 0))).norm() == 0
    with pytest.raises(ValueError, match="not linear"):
        tl.Projector(scan, model="sampled", maximum=True).norm()


def test_progress_rises_to_the_end_and_may_stop_it():
    A, shares = tl.Projector(tl.Scan.cone(degrees=DEGREES, **CONE), GRID), []
    assert A.norm(progress=shares.append) == pytest.approx(A.norm(), rel=1e-5)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        A.norm(progress=lambda done: 1 / 0)
