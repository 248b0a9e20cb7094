import pickle

import numpy as np
import pytest
from cases import noise, positions, relative_error

import tomolith as tl
from tomolith import _sampler

ndimage = pytest.importorskip("scipy.ndimage")
IMAGE = noise((7, 8, 9))
POINTS = np.random.default_rng(2).uniform(-2, 10, (4, 6, 3)).astype("f4")
MATRIX = np.array([[0.9, 0.1, 0, 0.3], [-0.1, 0.8, 0.2, 0.1], [0, 0.1, 1.1, -0.4]])


def scipy_sample(image, points, order=1, mode="grid-constant", **more):
    return ndimage.map_coordinates(
        image.astype(float), np.moveaxis(points, -1, 0)[::-1], order=order, mode=mode, **more
    )


@pytest.mark.parametrize(("interpolation", "order"), [("nearest", 0), ("linear", 1), ("cubic", 3)])
@pytest.mark.parametrize(
    ("boundary", "mode"), [("zero", "grid-constant"), ("mirror", "mirror"), ("wrap", "grid-wrap")]
)
def test_samples_are_scipys(library, interpolation, order, boundary, mode):
    values = tl.sample(
        library.put(IMAGE), library.put(POINTS), interpolation=interpolation, boundary=boundary
    )
    assert relative_error(library.get(values), scipy_sample(IMAGE, POINTS, order, mode)) < 1e-5


def test_any_type_and_layout(library):
    expected = scipy_sample(IMAGE, POINTS)
    for dtype in ("uint16", "int32", "float64", "float16"):
        image = library.put(IMAGE.astype(dtype).T.copy()).swapaxes(0, 2)
        assert relative_error(library.get(tl.sample(image, POINTS)), expected) < 1e-6
    labels = library.put(IMAGE.astype("i4") + 2**30)
    assert (
        library.get(tl.sample(labels, library.put(np.array([[1, 2, 3]])), interpolation="nearest"))[0]
        == labels[3, 2, 1]
    )
    assert (
        np.abs(library.get(tl.sample(library.put(IMAGE), POINTS, dtype="uint8")) - expected).max() <= 0.5001
    )


@pytest.mark.parametrize("shape", [(), (0,), (24,), (2, 2, 3, 2)])
def test_points_have_any_axes_and_channels_come_first(library, shape):
    points = POINTS.reshape(-1, 3)[: int(np.prod(shape))].reshape(*shape, 3) / 2 + 1
    expected = scipy_sample(IMAGE, points.reshape(-1, 3)).reshape(shape)
    assert np.allclose(library.get(tl.sample(library.put(IMAGE), library.put(points))), expected, atol=1e-4)
    zeros = getattr(library.module, "numpy", library.module).zeros(shape)
    assert not zeros.any()  # a result is never a constant that the library shares
    both = tl.sample(library.put(np.stack([IMAGE, -IMAGE])), library.put(points), channels=True)
    assert np.allclose(library.get(both), [expected, -expected], atol=1e-4)


def test_coordinates(device):
    grid = tl.Grid((9, 8, 7), (1, 2, 0.5), (10, 0, -3))
    sampler = tl.Sampler(IMAGE, placement=grid.placement, fill=5, device=device)
    expected, world = scipy_sample(IMAGE, POINTS, cval=5), (POINTS - (4, 3.5, 3)) * grid.voxel + grid.centre
    assert relative_error(sampler.sample(world, coordinates="world"), expected) < 1e-5
    assert (
        relative_error(sampler.sample((2 * POINTS + 1) / grid.size - 1, coordinates="normalized"), expected)
        < 1e-5
    )


def test_resampling_is_scipys(library):
    indices = np.moveaxis(np.indices((5, 6, 4))[::-1], 0, -1)
    points, field = indices @ MATRIX[:, :3].T + MATRIX[:, 3], noise((5, 6, 4, 3)) / 100
    image = library.put(IMAGE)
    assert (
        relative_error(library.get(tl.resample(image, MATRIX, shape=(5, 6, 4))), scipy_sample(IMAGE, points))
        < 1e-5
    )
    moved = tl.resample(image, library.put(MATRIX), displacement=library.put(field))
    assert relative_error(library.get(moved), scipy_sample(IMAGE, points + field)) < 1e-5
    assert np.array_equal(library.get(tl.resample(image[0], [[1, 0, 2], [0, 1, 0]]))[:, :-2], IMAGE[0, :, 2:])


@pytest.mark.parametrize("shape", [(40, 2, 3), (1, 40, 3), (1, 1, 40)])
def test_a_long_job_in_runs_is_the_same_and_tells_its_progress(library, shape, monkeypatch):
    monkeypatch.setattr(_sampler, "_SAMPLES_IN_A_RUN", 1)
    matrix, field, shares = MATRIX / 6, noise((*shape, 3)) / 100, []
    points = np.moveaxis(np.indices(shape)[::-1], 0, -1) @ matrix[:, :3].T + matrix[:, 3] + field
    sampler, expected = (
        tl.Sampler(library.put(np.stack([IMAGE, -IMAGE])), channels=True),
        scipy_sample(IMAGE, points),
    )
    for values in (
        sampler.sample(library.put(points), progress=shares.append),
        sampler.resample(matrix, displacement=library.put(field), progress=shares.append),
    ):
        assert relative_error(library.get(values), [expected, -expected]) < 1e-5
    assert shares == [0.4, 0.8, 1] * 2


def test_a_sampler_is_updated_and_pickled(device):
    image = IMAGE.copy()
    sampler = tl.Sampler(image, interpolation="cubic", device=device)
    before = sampler.sample(POINTS)
    image *= 2
    sampler.update()
    assert np.allclose(sampler.sample(POINTS), 2 * before)
    sampler.update(-IMAGE)
    assert np.allclose(sampler.sample(POINTS), -before)
    assert np.allclose(pickle.loads(pickle.dumps(sampler)).sample(POINTS), -before)


def test_regridding_keeps_a_ramp_in_place(library):
    def ramp(grid):
        x, y, z = positions(grid)
        return (x + 2 * y + 3 * z).astype("f4")

    coarse, fine = tl.Grid((9, 8, 7), 2, (1, 2, 3)), tl.Grid((18, 16, 14), 1, (1, 2, 3))
    for keywords in ({"voxel": 1}, {"size": fine.size}, {"like": fine}):
        values, placement = tl.regrid(library.put(ramp(coarse)), coarse.placement, **keywords)
        assert np.allclose(placement, fine.placement)
        assert np.allclose((library.get(values) - ramp(fine))[1:-1, 1:-1, 1:-1], 0, atol=1e-4)


def test_lerp(library):
    a, b, at = IMAGE, noise(IMAGE.shape, 1), noise(IMAGE.shape, 2) / 100
    for put_b in (library.put(b), library.put(b.astype("i2"))):
        assert np.allclose(library.get(tl.lerp(library.put(a), put_b, 0.25)), a + (b - a) / 4)
    assert np.allclose(
        library.get(tl.lerp(library.put(a), library.put(b), library.put(at))), a + at * (b - a)
    )
    assert np.allclose(library.get(tl.lerp_series(library.put(a), 2.5)), (a[2] + a[3]) / 2)


def test_blend(library):
    maps = np.array(
        [[[0.9, 0.1, 0.2, shift], [0, 0.8, 0.3, 1 - shift], [0, 0, 0, 1]] for shift in range(-3, 4)]
    )
    voxels, weights = np.moveaxis(np.indices((3, 5, 6))[::-1], 0, -1), np.arange(7.0)
    reads = [
        scipy_sample(image, voxels @ m[:2, :3].T + m[:2, 3]) for image, m in zip(IMAGE, maps, strict=True)
    ]
    volume = library.get(tl.blend(library.put(IMAGE), maps, (3, 5, 6), weights=weights))
    assert relative_error(volume, np.tensordot(weights, reads, 1)) < 1e-5
