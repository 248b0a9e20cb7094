"""Registration of images that SciPy has moved, or that closed forms give."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation

import tomolith as tl

BENCH = runpy.run_path(Path(__file__).resolve().parents[2] / "bench/registration.py")
METRICS = BENCH["METRICS"]
BLOBS = np.random.default_rng(0).uniform([-14] * 3 + [2, 0.5], [14] * 3 + [4, 1.5], (24, 5))


def motion(degrees=(0, 0, 0), shift=(0, 0, 0), scale=(1, 1, 1)):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack(
        [Rotation.from_euler("xyz", degrees, degrees=True).as_matrix() * scale, shift]
    )
    return matrix


def centred(shape, voxel=(1, 1, 1), degrees=(0, 0, 0)):
    return motion(degrees, scale=voxel) @ motion(shift=(1 - np.array(shape[::-1])) / 2)


def blobs(shape, placement, noise=0.02, seed=1):
    """Gaussians, at the places to which `placement` takes the voxels."""
    at = np.tensordot(placement[:3, :3], np.indices(shape)[::-1], 1).T + placement[:3, 3]
    values = sum(
        height * np.exp(-np.sum((at - p) ** 2, -1) / (2 * width**2)) for *p, width, height in BLOBS
    ).T
    return (values + noise * np.random.default_rng(seed).standard_normal(shape)).astype("f4")


def error(found, truth, reach=15):
    """In millimetres, at the corners of a cube around the origin."""
    corners = np.vstack([reach * (2 * np.indices((2, 2, 2)).reshape(3, -1) - 1), np.ones(8)])
    return np.linalg.norm((found.transform - truth[:3]) @ corners, axis=0).max()


SHAPE = (40, 44, 42)
GRID = centred(SHAPE)
PLACED = {"moving_placement": GRID, "fixed_placement": GRID}
TRUTH = motion((8, -5, 11), (3, -2, 4))


@pytest.fixture(scope="module")
def pair():
    return blobs(SHAPE, np.linalg.solve(TRUTH, GRID), seed=2), blobs(SHAPE, GRID)


@pytest.mark.parametrize(("name", "seed"), [("CT_pitch.nii.gz", 0), ("head.mha", 1), ("head.mha", 2)])
def test_a_real_ct_comes_back(data, name, seed, device):
    for metric, moved in BENCH["moved_pairs"](*BENCH["load"](data / "medical" / name), seed).items():
        found = BENCH["with_tomolith"](moved, metric, device=device)
        assert moved.error(found) < (0.1 if metric == "correlation" else 0.3)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("model", ["rigid", "affine"])
def test_oblique_grids_of_other_voxels(model, metric, device):
    truth = TRUTH @ motion(scale=(1.06, 0.95, 1.02) if model == "affine" else (1, 1, 1))
    shapes = (24, 56, 60), (44, 30, 48)
    moving, fixed = (
        centred(shapes[0], (0.8, -0.9, 2), (20, 0, 10)),
        centred(shapes[1], (1, 1.5, 1), (0, 70, -30)),
    )
    moving[0, 2] += 0.2
    values = blobs(shapes[0], np.linalg.solve(truth, moving), 0.01, 2), blobs(shapes[1], fixed, 0.01)
    found = tl.register(
        *values, moving_placement=moving, fixed_placement=fixed, model=model, metric=metric, device=device
    )
    # The two are blurred along different axes, which a stretch can partly make up for.
    assert error(found, truth) < (0.3 if model == "affine" else 0.1)
    assert found.uncertainty < 0.1


def test_the_result_goes_into_regrid_and_a_file(pair):
    found = tl.register(*pair, **PLACED)
    aligned, _ = tl.regrid(pair[0], GRID, transform=found.transform)
    assert np.abs(aligned - pair[1])[10:-10, 10:-10, 10:-10].mean() < 0.03
    assert found.similarity > 0.999
    assert np.allclose(found.transform[:, :3] @ found.transform[:, :3].T, np.eye(3), rtol=0, atol=1e-9)
    tl.write_matrix("motion.tfm", found.transform)
    assert np.array_equal(tl.read_matrix("motion.tfm"), found.transform)
    with pytest.raises(FileExistsError):
        tl.write_matrix("motion.tfm", np.eye(4))
    with pytest.raises(ValueError, match=r"motion\.mat.*\.tfm"):
        tl.write_matrix("motion.mat", np.eye(4))


def test_any_array_and_any_number_of_threads(pair, library):
    moving, fixed = (np.round(1000 * (values + 1)) for values in pair)
    expected = tl.register(moving, fixed, device="cpu", threads=1).transform
    assert np.allclose(expected, (np.linalg.inv(GRID) @ TRUTH @ GRID)[:3], atol=0.05)
    odd = np.asfortranarray(moving.astype("u2")), fixed[::-1].astype("f8")[::-1]
    assert np.array_equal(tl.register(*odd, device="cpu", threads=3).transform, expected)
    found = tl.register(library.put(moving), library.put(fixed), fixed_mask=library.put(np.ones_like(fixed)))
    assert np.allclose(found.transform, expected, atol=0.01)


@pytest.mark.parametrize("unit", [1e-4, 1e3])
def test_units_and_origins_change_nothing(pair, unit):
    world = motion(shift=(5e3 * unit, 0, -1e4 * unit), scale=[unit] * 3)
    found = tl.register(
        (pair[0] + 100) * unit**2,
        pair[1] / unit**2,
        moving_placement=world @ GRID,
        fixed_placement=world @ GRID,
    )
    assert np.allclose(
        np.linalg.solve(world, np.vstack([found.transform, (0, 0, 0, 1)]) @ world), TRUTH, atol=0.02
    )


@pytest.mark.parametrize("metric", METRICS)
def test_masks_and_nan_leave_out_what_did_not_move(pair, metric, device):
    moving, fixed = pair[0].copy(), pair[1].copy()
    moving[5:15, 5:20, 20:30] = fixed[5:15, 5:20, 20:30] = 1e3
    masked = tl.register(
        moving,
        fixed,
        moving_mask=moving < 1e3,
        fixed_mask=fixed < 1e3,
        metric=metric,
        device=device,
        **PLACED,
    )
    assert error(masked, TRUTH) < 0.1
    holed = np.where(moving < 1e3, moving, np.inf), np.where(fixed < 1e3, fixed, np.nan)
    assert np.array_equal(
        tl.register(*holed, metric=metric, device=device, **PLACED).transform, masked.transform
    )


def test_scattered_holes(pair):
    kept = np.random.default_rng(3).random((2, *SHAPE)) > 0.02
    assert error(tl.register(*pair, moving_mask=kept[0], fixed_mask=kept[1], **PLACED), TRUTH) < 0.1


@pytest.mark.parametrize("shift", [0, 0.15])
def test_noise_does_not_pull_towards_half_a_voxel(shift):
    truth = motion(shift=(shift, shift, shift))
    found = tl.register(
        blobs(SHAPE, np.linalg.solve(truth, GRID), 0.2, 2),
        blobs(SHAPE, GRID, 0.2),
        initial=np.eye(4),
        **PLACED,
    )
    assert np.abs(found.transform[:, 3] - shift).max() < 0.08


def test_images_in_different_frames(pair):
    away = motion(shift=(300, -200, 900))
    placed = {"moving_placement": away @ GRID, "fixed_placement": GRID}
    assert error(tl.register(*pair, **placed), away @ TRUTH) < 0.1
    turned = motion((0, 170, 0)) @ away
    placed["moving_placement"] = turned @ GRID
    assert error(tl.register(*pair, initial=turned, **placed), turned @ TRUTH) < 0.1


def test_a_fine_texture_in_a_thin_overlap(device):
    texture = ndimage.gaussian_filter(np.random.default_rng(4).standard_normal((60, 80, 80)), 1.5)
    truth = motion((0.4, -0.3, 0.5), (2.2, -1.7, 1.4))
    moved = ndimage.affine_transform(
        texture, np.linalg.inv(truth)[np.ix_([2, 1, 0, 3], [2, 1, 0, 3])], mode="nearest"
    )
    noise = texture.std() / 2 * np.random.default_rng(5).standard_normal((2, 38, 80, 80))
    found = tl.register(
        moved[22:] + noise[0],
        texture[:38] + noise[1],
        moving_placement=motion(shift=(0, 0, 22)),
        fixed_placement=np.eye(4),
        initial=np.eye(4),
        device=device,
    )
    assert np.linalg.norm((found.transform - truth[:3]) @ (5, 75, 30, 1)) < 0.1
    assert 0.2 < found.overlap < 0.45


def test_a_change_of_shape_is_no_failure():
    shape, random = (100, 100, 100), np.random.default_rng(6)
    fixed = ndimage.zoom(blobs((50, 50, 50), centred((50, 50, 50), [0.8] * 3), 0), 2, order=1)
    fields = [ndimage.zoom(random.normal(0, 3, (5, 5, 5)), 20, order=1) for _ in range(3)]
    moving = ndimage.map_coordinates(fixed, np.indices(shape) + fields, order=1)
    found = tl.register(moving, fixed)
    assert np.linalg.norm(found.transform @ (50, 50, 50, 1) - 50) < 3
    assert found.uncertainty > 0.3


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("case", ["noise", "unrelated", "cylinder", "constant", "apart", "masked"])
def test_a_failure_says_so(pair, case, metric):
    noise = np.random.default_rng(7).standard_normal((2, *SHAPE))
    z, y, x = np.indices(SHAPE)
    cylinder = (abs(z - 20) < 12) / (1 + np.exp(2 * (np.hypot(x - 20.2, y - 21.1) - 13)))
    images, options, words = {
        "noise": (noise, {}, "no transform stands out"),
        "unrelated": ((ndimage.gaussian_filter(noise[0], 3), pair[1]), {}, "no transform stands out"),
        "cylinder": (cylinder + 0.1 * noise, {}, "look the same after some motion"),
        "constant": ((np.full(SHAPE, 0.1), pair[1]), {}, "constant"),
        "apart": (pair, {"initial": motion(shift=(0, 0, 41))}, "overlap too little"),
        "masked": (pair, {"moving_mask": np.zeros(SHAPE)}, "overlap too little"),
    }[case]
    with pytest.raises(RuntimeError, match=words):
        tl.register(*images, metric=metric, **options)


def blob_radiographs(camera, truth):
    """The line integrals of the Gaussians, in closed form."""
    source, centre, column, row = camera.vectors.reshape(-1, 4, 1, 1, 3).swapaxes(0, 1)
    v, u = (np.indices(camera.shape[1:]).T - (np.array(camera.shape[1:]) - 1) / 2).T[..., None]
    rays = centre + u * column + v * row - source
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    total = 0
    for *place, width, height in BLOBS:
        miss = np.cross(np.linalg.solve(truth, (*place, 1))[:3] - source, rays)
        total += height * width * np.sqrt(2 * np.pi) * np.exp(-np.sum(miss**2, -1) / (2 * width**2))
    return total + 0.1 * np.random.default_rng(8).standard_normal(camera.shape)


def camera_at(degrees):
    return tl.Scan.cone(
        degrees=degrees, columns=56, rows=48, pixel=1.5, source_to_axis=120, source_to_detector=200
    )


@pytest.mark.parametrize(
    ("degrees", "metric", "limit"),
    [((0, 90), METRICS[0], 0.1), ((20, 80), METRICS[1], 0.3), ((0,), METRICS[0], 0.3)],
)
def test_radiographs(degrees, metric, limit, device):
    shape, camera, home = (30, 48, 48), camera_at(degrees), motion(shift=(40, -70, 500))
    grid = centred(shape, (1.1, 1.1, 1.7), (15, 0, 0))
    pictures = blob_radiographs(camera, TRUTH)
    if metric != "correlation":
        pictures = np.exp(-pictures / 20)
    pictures[-1] = 3 * pictures[-1] + 5
    pictures[0, 10:14, 30:] = 1e3
    found = tl.register(
        blobs(shape, grid, 0),
        pictures,
        moving_placement=home @ grid,
        fixed_mask=pictures < 1e3,
        scan=camera,
        metric=metric,
        device=device,
    )
    assert error(found, home @ TRUTH) < limit


def test_radiographs_of_something_else(pair):
    camera = camera_at((0, 90))
    pictures = ndimage.gaussian_filter(np.random.default_rng(9).standard_normal(camera.shape), (0, 2, 2))
    with pytest.raises(RuntimeError, match="no transform stands out"):
        tl.register(pair[1][::2, ::2, ::2], pictures, moving_placement=np.diag([2, 2, 2, 1]), scan=camera)
    with pytest.raises(RuntimeError, match="overlap too little"):
        tl.register(pair[1], pictures, moving_placement=GRID, scan=camera, initial=motion(shift=(0, 0, 300)))


def test_progress_rises_and_can_stop(pair):
    shares = []
    tl.register(*pair, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[0] < shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        tl.register(*pair, progress=lambda done: done / 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fixed": np.ones((8, 8))}, "fixed volume must have at least 4 samples along z"),
        ({"fixed_mask": np.ones((4, 4, 4))}, "fixed volume.*mask"),
        ({"moving_placement": GRID}, "only one image has a placement"),
        ({**PLACED, "moving_placement": np.zeros((3, 4))}, "moving volume.*placement"),
        ({"initial": np.full((3, 4), np.nan)}, "initial transform"),
        ({"metric": "squares"}, "correlation, mutual_information"),
        ({"scan": camera_at((0,))}, "needs moving_placement"),
        ({"scan": camera_at((0,)), "moving_placement": GRID}, "radiographs"),
        ({"scan": camera_at((0,)), "moving_placement": GRID, "model": "affine"}, "must be rigid"),
    ],
)
def test_bad_input(pair, options, words):
    with pytest.raises(ValueError, match=words):
        tl.register(**{"moving": pair[0], "fixed": pair[1], **options})
