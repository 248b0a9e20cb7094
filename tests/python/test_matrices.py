"""Projection matrices in and out, and points through a scan."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from cases import relative_error

import tomolith as tl

SHAPE = {"columns": 41, "rows": 18}
TURN = {"degrees": 7 + np.arange(60) * 6, **SHAPE, "axis_column": 21.3, "central_row": 7.9}
CONE = tl.Scan.cone(**TURN, source_to_axis=130, source_to_detector=210, pixel=(1.3, 1.7))
PARALLEL = tl.Scan.parallel(**TURN, pixel=(0.7, 0.9))
SCANS = {
    "cone": CONE,
    "parallel": PARALLEL,
    "fan": CONE.replace(rows=1, central_row=0),
    "rolled": CONE.replace(roll=4),
    "half fan": CONE.replace(axis_column=6),
    "helix": CONE.replace(degrees=np.arange(150) * -6, feed=13),
    "parallel helix": PARALLEL.replace(degrees=np.arange(150) * 6, feed=11),
}
POINTS = np.random.default_rng(2).uniform(-12, 12, (7, 3))


def through(matrices, points):
    landed = np.append(points, np.ones((len(points), 1)), 1) @ matrices.swapaxes(1, 2)
    return landed[..., :2] / landed[..., 2:]


def test_a_cone_has_the_textbook_matrices():
    a = np.radians(CONE.degrees)
    zero = 0 * a
    poses = [
        [np.cos(a), np.sin(a), zero, zero],
        [zero, zero, zero + 1, zero],
        [-np.sin(a), np.cos(a), zero, zero + 130],
    ]
    expected = [[210 / 1.3, 0, 21.3], [0, 210 / 1.7, 7.9], [0, 0, 1]] @ np.transpose(poses, (2, 0, 1))
    assert np.allclose(CONE.matrices, expected, rtol=0, atol=1e-10)
    assert np.allclose(CONE.project_points(POINTS), through(expected, POINTS), rtol=0, atol=1e-10)
    assert np.allclose(tl.Scan.from_matrices(expected, **SHAPE, pixel=1.3).vectors, CONE.vectors, atol=1e-10)


def test_points_land_on_an_arc_by_their_angle():
    x, y, z = POINTS.T
    scan = CONE.replace(degrees=[0], curved=True)
    expected = [21.3 + np.arctan2(x, y + 130) * 210 / 1.3, 7.9 + z / np.hypot(x, y + 130) * 210 / 1.7]
    assert np.allclose(scan.project_points(POINTS)[0].T, expected, rtol=0, atol=1e-10)
    assert np.isnan(scan.project_points([0, -131, 0])).all()
    assert scan.project_points(np.zeros((4, 0, 3))).shape == (1, 4, 0, 2)
    with pytest.raises(ValueError, match="curved detector has no"):
        _ = scan.matrices


@pytest.mark.parametrize("seed", range(20))
def test_any_flat_detector_comes_back_from_matrices_of_any_scale(seed):
    """The scene is turned, mirrored and moved far from the origin, with skewed and slanted detectors."""
    random, beam = np.random.default_rng(seed), ("cone", "parallel")[seed % 2]
    vectors = SCANS[beam].vectors.reshape(-1, 4, 3)[: random.integers(3, 60)].copy()
    vectors[:, 2:] += random.uniform(-0.2, 0.2, vectors[:, 2:].shape)
    vectors[:, 2:] *= random.choice([-1, 1], (2, 1))
    turn, shift = np.linalg.qr(random.normal(size=(3, 3)))[0], random.uniform(-400, 400, 3)
    vectors = vectors @ turn
    vectors[:, seed % 2 : 2] += shift
    scan, points = tl.Scan.from_vectors(vectors, beam=beam, **SHAPE), POINTS @ turn + shift

    pixels = scan.project_points(points)
    assert np.allclose(through(scan.matrices, points), pixels, rtol=0, atol=1e-8)
    source, centre = vectors[:, :1], vectors[:, 1:2]
    landed = centre + (pixels - (20, 8.5)) @ vectors[:, 2:]
    assert np.allclose(np.cross(landed - points, source if seed % 2 else landed - source), 0, atol=1e-7)

    factors = random.choice([-1, 1], len(vectors)) * 10 ** random.uniform(-150, 150, len(vectors))
    same = tl.Scan.from_matrices(scan.matrices * factors[:, None, None], **SHAPE)
    assert same.beam == beam
    assert np.allclose(same.project_points(points), pixels, rtol=0, atol=1e-8)


@pytest.mark.parametrize("sign", [1, -1])
def test_one_view_faces_the_origin_or_else_keeps_its_sign(sign):
    camera = np.array([[50, 0, 20, 0], [0, 50, 8.5, 0], [0, 0, 1, 0]])
    assert tl.Scan.from_matrices(sign * camera, **SHAPE).vectors[0, 5] == pytest.approx(sign * 50)
    assert np.allclose(tl.Scan.from_matrices(sign * CONE.matrices[0], **SHAPE).matrices, CONE.matrices[0])


def through_floats(scan, form):
    """With the noise of a float's arithmetic where there were zeros."""
    random = np.random.default_rng(5)
    turn = np.linalg.qr(random.normal(size=(3, 3)))[0].astype("f4")
    shape = {"columns": scan.columns, "rows": scan.rows}
    if form == "vectors":
        return tl.Scan.from_vectors(
            scan.vectors.reshape(-1, 4, 3).astype("f4") @ turn @ turn.T, beam=scan.beam, **shape
        )
    matrices = (scan.matrices * random.uniform(-9, 9, (scan.shape[0], 1, 1))).astype("f4")
    matrices[..., :3] = matrices[..., :3] @ turn @ turn.T
    return tl.Scan.from_matrices(matrices, **shape)


@pytest.mark.parametrize("form", ["matrices", "vectors"])
@pytest.mark.parametrize("name", SCANS)
def test_floats_give_the_same_results_by_the_same_kernels(name, form, device):
    exact, grid = SCANS[name], SCANS[name].fit_grid()
    rounded = through_floats(exact, form)
    fitted = rounded.fit_grid()
    assert fitted.size == grid.size
    assert np.allclose([fitted.voxel, fitted.centre], [grid.voxel, grid.centre], atol=1e-4)

    volume = tl.Phantom.named("shepp-logan", grid).volume(grid)
    plans = [tl.Projector(scan, grid, device=device) for scan in (exact, rounded)]
    assert plans[1].model == plans[0].model
    data, reports = plans[0](volume), [{}, {}]
    assert relative_error(plans[1](volume), data) < 2e-5
    expected = tl.reconstruct(data, exact, grid, device=device, report=reports[0])
    assert (
        relative_error(tl.reconstruct(data, rounded, grid, device=device, report=reports[1]), expected) < 1e-4
    )
    assert [reports[1][key] for key in ("kernel", "weighting")] == [
        reports[0][key] for key in ("kernel", "weighting")
    ]


def test_a_scan_of_matrices_is_saved_pickled_and_changed():
    scan = tl.Scan.from_matrices(-3 * CONE.matrices, **SHAPE, pixel=1.3)
    scan.save("scan.toml")
    assert "matrices = [" in Path("scan.toml").read_text()
    assert tl.Scan.load("scan.toml") == scan == pickle.loads(pickle.dumps(scan))
    assert (scan.shape, scan.beam, scan.pixel) == ((60, 18, 41), "cone", (1.3, 1.3))
    assert np.allclose(scan.replace(columns=9, pixel=2).project_points(POINTS), CONE.project_points(POINTS))


@pytest.mark.parametrize("name", ["m.npy", "rows.npy", "m.txt", "m.csv"])
def test_a_scan_file_names_a_file_of_matrices(name):
    matrices = CONE.matrices
    np.save("m.npy", matrices.astype("f4"))
    np.save("rows.npy", matrices.reshape(-1, 12))
    np.savetxt("m.txt", matrices.reshape(-1, 4), header="P")
    np.savetxt("m.csv", matrices.reshape(-1, 12), delimiter=",", newline="\r\n")
    Path("scan.toml").write_text(f'matrices = "{name}"\n[detector]\ncolumns = 41\nrows = 18\n')
    assert np.allclose(
        tl.Scan.load("scan.toml").project_points(POINTS), CONE.project_points(POINTS), atol=1e-4
    )


@pytest.mark.parametrize(
    ("top", "detector", "matrices", "words"),
    [
        ('beam = "parallel"', "", CONE.matrices, "beam disagrees with the matrices, which are a cone's"),
        ("", "curved = true", CONE.matrices, "cannot describe a curved detector"),
        ("", "", CONE.matrices.swapaxes(1, 2), "last axis has length 3"),
        ("", "", [CONE.matrices[0], PARALLEL.matrices[0]], "view 1 is a parallel beam's"),
        ("", "", [CONE.matrices[0], np.ones((3, 4))], "view 1 is singular"),
        ("", "", np.zeros((1, 3, 4)), "view 0 is singular"),
        ("", "", PARALLEL.matrices * [[1], [1], [0]], "view 0 is singular"),
        ("", "", np.full((1, 3, 4), np.nan), "not finite"),
    ],
)
def test_bad_matrices_name_their_cause(top, detector, matrices, words):
    np.save("m.npy", matrices)
    Path("scan.toml").write_text(
        f'{top}\nmatrices = "m.npy"\n[detector]\ncolumns = 41\nrows = 18\n{detector}\n'
    )
    with pytest.raises(ValueError, match=words):
        tl.Scan.load("scan.toml")


@pytest.mark.parametrize("roll", [0, 90])
@pytest.mark.parametrize("axes", [[0, 1, 2], [2, 0, 1]], ids=["about z", "about x"])
def test_a_helix_that_is_longer_than_it_is_wide(roll, axes, device):
    shape = {"columns": 10, "rows": 24} if roll else {"columns": 24, "rows": 10}
    exact = tl.Scan.cone(
        degrees=np.arange(1000) * 9,
        source_to_axis=50,
        source_to_detector=100,
        pixel=2,
        feed=9,
        roll=roll,
        **shape,
    )
    data = tl.Phantom.named("shepp-logan", tl.Grid(12)).project(exact)
    scan = tl.Scan.from_matrices(exact.matrices[..., [*axes, 3]].astype("f4"), **shape)
    expected = tl.reconstruct(data, exact, tl.Grid(12), device=device).T.transpose(axes).T
    assert relative_error(tl.reconstruct(data, scan, tl.Grid(12), device=device), expected) < 1e-4
    assert scan.fit_grid().size == tuple(exact.fit_grid().size[axis] for axis in axes)
