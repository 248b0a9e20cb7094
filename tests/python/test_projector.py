import pickle

import numpy as np
import pytest
from cases import CONE, GRID, ball_sinograms, blobs, noise, relative_error, run_python

import tomolith as tl


@pytest.mark.parametrize("model", ["auto", "joseph", "distance", "warped", "siddon", "sampled"])
def test_each_model_projects_a_ball_and_has_its_transpose(device, model):
    degrees, grid = np.arange(12) * 15.0, tl.Grid((96, 96, 12), 0.5)
    A = tl.Projector(tl.Scan.parallel(degrees=degrees, columns=48, rows=4), grid, model=model, device=device)
    assert A.model == ("distance" if model == "auto" else model)
    ball = tl.Phantom([tl.Ellipsoid(0.02, 14, centre=(4, -3, 0))]).volume(grid)
    assert relative_error(A(ball), ball_sinograms(degrees, 4, 48)) < 0.015
    x, y = noise(grid.shape), noise(A.output_shape, 1)
    assert np.vdot(A(x).astype(float), y) == pytest.approx(np.vdot(x, A.T(y).astype(float)), rel=1e-5)


def test_batches_have_any_axes_in_front(library):
    A, x = tl.Projector(CONE, GRID, device=library.device), noise((2, 3, *GRID.shape))
    singly = np.array([[A(item) for item in row] for row in x])
    assert np.allclose(library.get(A(library.put(x))), singly, rtol=1e-5)
    assert np.allclose(library.get(A(library.put(x).swapaxes(0, 1))), singly.swapaxes(0, 1), rtol=1e-5)
    assert np.allclose(library.get(A.T(library.put(singly)))[1, 2], A.T(singly[1, 2]), rtol=1e-5)
    assert A(library.put(x[:0])).shape == (0, 3, *CONE.shape)


def test_a_slice_and_its_sinogram_have_two_axes(device):
    A = tl.Projector(CONE.replace(rows=1, central_row=0), tl.Grid((14, 12, 1)), device=device)
    x, y = noise((12, 14)), noise((20, 22))
    assert np.array_equal(A(x), A(x[None])[:, 0])
    assert np.array_equal(A.T(y), A.T(y[:, None])[0])
    assert np.array_equal(A.subset([3])(x), A(x)[3:4])


@pytest.mark.parametrize("views", [slice(1, None, 3), [7, 2, -1], np.arange(20) % 4 == 0])
def test_subsets(device, views):
    A, x, y = tl.Projector(CONE, GRID, device=device), noise(GRID.shape), noise(CONE.shape)
    only = np.zeros_like(y)
    only[views] = y[views]
    assert np.allclose(A.subset(views)(x), A(x)[views], rtol=1e-5)
    assert np.allclose(A.subset(views).subset([1])(x), A(x)[views][[1]], rtol=1e-5)
    assert np.allclose(A.T.subset(views)(y[views], out=x.copy(), add=True), x + A.T(only), rtol=1e-5)


def test_progress_follows_a_batch_and_cannot_use_its_projector(device):
    A, x, shares = tl.Projector(CONE, GRID, device=device), noise((4, *GRID.shape)), []
    with pytest.raises(ValueError, match="its own progress"):
        A(x, progress=lambda done: A(x[0]))
    assert np.array_equal(A(x, progress=shares.append), A(x))
    assert shares == [0.25, 0.5, 0.75, 1]


def test_scipy_solves_with_it():
    linalg = pytest.importorskip("scipy.sparse.linalg")
    grid = tl.Grid((16, 16, 1))
    A, x = tl.Projector(tl.Scan.parallel(degrees=np.arange(45) * 4, columns=24), grid), blobs(grid).ravel()
    matrix = A(np.eye(256).reshape(-1, *grid.shape)).reshape(256, -1).T
    assert relative_error(*(linalg.lsqr(B, matrix @ x, iter_lim=3)[0] for B in (A, matrix))) < 1e-4
    operator = linalg.aslinearoperator(A)
    assert np.allclose((operator.T @ operator @ np.c_[x, 2 * x])[:, 1], A.T @ (A @ (2 * x)))


def test_importing_it_imports_only_numpy():
    source = (
        "import sys, tomolith; print(*{'scipy', 'torch', 'jax', 'cupy', 'astra', 'itk'} & set(sys.modules))"
    )
    assert not run_python(source).stdout.strip()


def test_it_pickles():
    B, y = tl.Projector(CONE, GRID, model="siddon", device="cpu").subset([1, 5]).T, noise((2, 9, 22))
    assert np.allclose(pickle.loads(pickle.dumps(B))(y), B(y), rtol=1e-5)


def test_faults_are_named():
    with pytest.raises(ValueError, match="upright"):
        tl.Projector(CONE.replace(roll=3), GRID, model="distance")
    with pytest.raises(ValueError, match="'josef', but must be one of auto, joseph"):
        tl.Projector(CONE, GRID, model="josef")
    with pytest.raises(TypeError, match=r"tomolith\.Scan, not a Grid"):
        tl.Projector(GRID, CONE)
    with pytest.raises(
        ValueError, match=r"is \(14, 12, 6\), but must end in \(6, 12, 14\), which is z, y, x"
    ):
        tl.Projector(CONE, GRID)(np.zeros(GRID.size))
    with pytest.raises(ValueError, match="not a device"):
        tl.Projector(CONE, GRID, device="tpu")
    with pytest.raises(RuntimeError, match=r"GPU|CUDA"):
        tl.Projector(CONE, GRID, device="cuda:99")


def test_a_radiograph_follows_its_pose(library):
    grid = tl.Grid(40, 0.5, (3, 0, -2))
    camera = tl.Scan.parallel(degrees=0, columns=41, rows=41)
    volume = library.put(tl.Phantom([tl.Ellipsoid(0.02, 3, centre=(8, 0, -2))]).volume(grid))
    turn = [[0, 0, 1, 1], [0, 1, 0, 0], [-1, 0, 0, 4], [0, 0, 0, 1]]
    pictures = library.get(
        tl.radiograph(volume, camera, grid, [[0] * 6, [0, 90, 0, 1, 0, 4]], centre=grid.centre)
    )
    assert np.allclose(
        library.get(tl.radiograph(volume, camera, grid, turn, centre=grid.centre))[0], pictures[1], atol=1e-5
    )
    for picture, (x, z) in zip(pictures, [(8, -2), (3 + 1, -2 - 5 + 4)], strict=True):
        centroid = [(picture * (index - 20)).sum() / picture.sum() for index in np.indices(picture.shape)]
        assert centroid == pytest.approx([z, x], abs=0.01)
        assert picture.max() == pytest.approx(0.12, rel=0.02)


@pytest.mark.parametrize(
    "axes", [np.diag([-1, 1, 1]), np.eye(3)[[2, 0, 1]], [[1, 0, 0], [0, 1, 0.4], [0, 0, 1]]]
)
def test_a_radiograph_heeds_the_directions_of_the_voxels(library, axes):
    """A Gaussian at a place in the world, whose line integrals are known."""
    world = (np.moveaxis(np.indices((40, 40, 40))[::-1], 0, -1) - 19.5) @ np.transpose(axes)
    volume = np.exp(-((world - (5, 1, -3)) ** 2).sum(axis=-1) / 18).astype("f4")
    camera, placement = tl.Scan.parallel(degrees=0, columns=31, rows=31), np.c_[axes, (70, -200, 900)]
    picture = library.get(tl.radiograph(library.put(volume), camera, placement, [60, 0, 0, 0, 0, 0]))[0]
    z, x = np.indices(picture.shape) - 15
    expected = np.sqrt(18 * np.pi) * np.exp(-((x - 5) ** 2 + (z - np.sqrt(0.75) + 1.5) ** 2) / 18)
    assert relative_error(picture, expected) < 0.02


def test_units(library):
    hounsfield = library.put(np.array([-2000, -1000, 0, 1000], np.int16))
    attenuation = tl.to_attenuation(hounsfield, water=0.019)
    assert library.get(attenuation) == pytest.approx([0, 0, 0.019, 0.038])
    assert library.get(tl.to_hounsfield(attenuation, water=0.019)) == pytest.approx(
        [-1000, -1000, 0, 1000], abs=1e-3
    )
    assert library.get(tl.to_intensities(attenuation)) == pytest.approx(np.exp([0, 0, -0.019, -0.038]))
