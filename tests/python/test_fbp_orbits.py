"""Filtered back projection with gaps, offsets, wobble and tilt, in any frame."""

import re
import warnings

import numpy as np
import pytest
from cases import relative_error
from orbits import BODY, SLAB, WATER, circle, cone, errors, integrals, moved, moved_balls, points, project
from scipy.spatial.transform import Rotation

import tomolith as tl

TURN = np.arange(600) * 0.6
WHOLE, HALF_FAN = {"columns": 88, "shift": 0}, {"columns": 56, "shift": -17.5}
pytestmark = pytest.mark.filterwarnings("error")


def reconstruct(scan, balls=BODY, grid=SLAB, **options):
    """Also gives the warnings."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        volume = tl.reconstruct(project(scan, balls), scan, grid, **options)
    return volume, [str(warning.message) for warning in said]


def assert_right(scan, device, balls=BODY, grid=SLAB, rms=0.015):
    volume, said = reconstruct(scan, balls, grid, device=device)
    found = errors(volume, grid, balls)
    assert abs(found[0]) < 0.005, found
    assert found[1] < rms, found
    return said


@pytest.mark.parametrize(
    ("kept", "detector", "rms", "streaks"),
    [
        ((TURN < 211) | (TURN > 217), HALF_FAN, 0.015, False),
        ((TURN < 30) | (TURN > 55), WHOLE, 0.015, False),
        (TURN > 17, HALF_FAN, 0.03, True),
        (np.abs(TURN % 180 - 70) > 3, WHOLE, 0.015, False),
        (TURN % 36 < 27, WHOLE, 0.03, True),
        (TURN % 40 < 28, WHOLE, 0.015, False),
        (TURN % 20 < 10, HALF_FAN, 0.05, True),
    ],
)
def test_gaps_are_bridged(kept, detector, rms, streaks, device):
    said = assert_right(cone(circle(TURN[kept], detector["shift"]), detector["columns"], 3), device, rms=rms)
    assert ["are bridged" in sentence for sentence in said] == [True] * streaks


@pytest.mark.parametrize("columns", [80, 50])
def test_a_parallel_beam_with_gaps(columns, device):
    kept = TURN[(TURN % 45 < 38) & ((180 if columns == 80 else 360) > TURN)]
    scan = tl.Scan.parallel(degrees=kept, columns=columns, pixel=1.45, axis_column=39.5)
    assert_right(scan, device, rms=0.03)


@pytest.mark.parametrize("detector", [WHOLE, HALF_FAN])
def test_a_growing_gap_changes_the_volume_smoothly(detector, device):
    def with_gap(degrees):
        return reconstruct(
            cone(circle(np.linspace(0, 360 - degrees, 400), detector["shift"]), detector["columns"], 1),
            device=device,
        )[0]

    inside = np.linalg.norm(points(SLAB), axis=-1) < 48
    for degrees in (3.2, 5, 10, 30, 37.5, 45):
        assert np.std((with_gap(degrees + 0.02) - with_gap(degrees - 0.02))[inside]) < 0.004 * WATER


@pytest.mark.parametrize(("shift", "detector"), [((-14, 9, 3), HALF_FAN), ((90, -140, 0), WHOLE)])
def test_an_origin_off_the_axis(shift, detector, device):
    scan = cone(moved(circle(TURN[::2], detector["shift"]), shift=shift), detector["columns"], 3)
    assert not assert_right(
        scan, device, moved_balls(BODY, shift=shift), tl.Grid(SLAB.size, SLAB.voxel, shift)
    )
    assert scan.fit_grid().centre == pytest.approx(shift, abs=1e-6)
    assert (
        scan.fit_grid().size
        == cone(circle(TURN[::2], detector["shift"]), detector["columns"], 3).fit_grid().size
    )


@pytest.mark.parametrize("degrees", [0.7, 33, 90, 160])
def test_a_frame_that_leans(degrees, device):
    turn = Rotation.from_euler("y", degrees, degrees=True)
    assert_right(cone(moved(circle(np.linspace(20, -185, 140)), turn), 88, 88), device, rms=0.02)


def test_a_source_that_sags_and_swells(device):
    degrees = np.linspace(0, 205, 150)
    vectors = circle(degrees)
    vectors[:, :2, 2] += 7 * np.sin(1.5 * np.radians(degrees))[:, None]
    vectors[:, 0] *= 1 + 0.02 * np.cos(3 * np.radians(degrees))[:, None]
    assert_right(cone(vectors, 88, 30), device)


def wobbling(columns, rows, roll):
    vectors = circle(np.linspace(0, 205, 150))
    vectors[:, 2:] = np.einsum(
        "ij,vjk->vik", Rotation.from_euler("z", roll, degrees=True).as_matrix()[:2, :2], vectors[:, 2:]
    )
    phases = np.linspace(0, 8, len(vectors))[:, None] * [1.3, 0.7, 1] + [2, 0, 1]
    turns = Rotation.from_rotvec(0.8 * np.sin(phases), degrees=True).as_matrix()
    return cone(np.einsum("vij,vkj->vki", turns, vectors), columns, rows)


def test_a_wobbling_detector_that_is_rebinned_takes_the_upright_kernel(device):
    scan, grid = wobbling(88, 80, roll=2), tl.Grid((60, 60, 40), 1.45)
    balls, found, steady = [(0, 0, 0, 24, WATER), (-21, 14, 20, 7, WATER)], {}, {}
    volume = reconstruct(scan, balls, grid, device=device, report=found)[0]
    bias, rms = errors(volume, grid, balls)[:2]
    assert abs(bias) < 0.005
    assert rms < 0.015
    reconstruct(cone(circle(TURN[::20]), 88, 80), balls, grid, device=device, report=steady)
    assert found["kernel"] == steady["kernel"]
    top = reconstruct(scan, balls, grid, device=device, slices=(30, 40))[0]
    assert relative_error(top, volume[30:]) < 1e-5


def test_an_elliptical_orbit(device):
    vectors = circle(TURN[::2], source=200, detector=300)
    vectors[:, 0] *= 1 + 0.25 * np.cos(2 * np.radians(TURN[::2]))[:, None]
    assert_right(cone(vectors, 130, 3), device)


def test_a_tilted_half_fan_is_near_to_the_whole_detector(device):
    balls, grid = [(0, 0, 0, 52, WATER), (-21, 14, 4, 11, 0.012)], tl.Grid((28, 28, 1), 1.45)
    keys = {
        "degrees": TURN[::2],
        "source_to_axis": 620,
        "source_to_detector": 930,
        "pixel": 2.2,
        "rows": 24,
        "axis_tilt": 11,
    }
    whole, half = (
        reconstruct(tl.Scan.cone(columns=columns, axis_column=axis, **keys), balls, grid, device=device)[0]
        for columns, axis in ((88, 43.5), (48, 3.5))
    )
    assert np.std(half - whole) < 0.015 * WATER


@pytest.mark.parametrize("tilt", [30, 55])
def test_planar_ct(tilt, device):
    """A ball keeps the cosine of the tilt."""
    angle, slope = np.radians(np.arange(100) * -3.6), np.radians(tilt)
    source = 140 * np.stack(
        [np.cos(slope) * np.sin(angle), -np.cos(slope) * np.cos(angle), np.full(100, np.sin(slope))], 1
    )
    vectors = np.stack([source, -1.5 * source, 0 * source + (0.6, 0.8, 0), 0 * source + (-0.8, 0.6, 0)], 1)
    balls, grid = [(-2, 4, 0, 5, 0.04)], tl.Grid((40, 40, 9), 0.5)
    volume, said = reconstruct(cone(vectors, 110, 100), balls, grid, device=device)
    assert not said
    assert errors(volume, grid, balls)[0] == pytest.approx(np.cos(slope) - 1, abs=0.015)


@pytest.mark.parametrize("straight", [False, True])
def test_tomosynthesis_filters_along_the_path_however_the_detector_lies(straight, device):
    angle = np.radians(np.linspace(-20, 20, 21))
    source = 300 * np.stack([np.sin(angle), 0 * angle, np.ones(21) if straight else np.cos(angle)], 1)
    balls, grid, volumes = [(3, -2, 0, 6, 0.03)], tl.Grid((30, 30, 1), 1), []
    for turn in np.radians([0, 35, 90]):
        steps = 0.8 * np.array([(np.cos(turn), np.sin(turn), 0), (-np.sin(turn), np.cos(turn), 0)])
        vectors = np.stack(
            [source, 0 * source + (0, 0, -30), 0 * source + steps[0], 0 * source + steps[1]], 1
        )
        volume, said = reconstruct(
            cone(vectors, 120, 120), balls, grid, filter="hann", cutoff=0.5, device=device
        )
        assert "the whole grid lacks rays" in said[0]
        volumes.append(volume)
    assert relative_error(volumes[1], volumes[0]) < 0.05
    assert relative_error(volumes[2], volumes[0]) < 1e-4
    # Each view adds its angle's worth of the ball's value at its centre.
    swept = 2 * (np.arctan(np.sin(angle[-1]) * 300 / 330) if straight else angle[-1]) * 21 / 20
    assert volumes[0][0, 12:14, 17:19].mean() == pytest.approx(0.03 * swept / np.pi, rel=0.15)


@pytest.mark.parametrize(("aside", "up"), [(0.5, 0), (0.45, 0.4)])
def test_a_flying_focal_spot_on_a_circle(aside, up, device):
    vectors, radius = circle(TURN[::2]), 930
    fan, rows = (np.arange(88) - 43.5)[:, None] * 2.2 / radius, (np.arange(6) - 2.5)[:, None, None]
    source, middle, across, rise = vectors[:, None, None].transpose(3, 0, 1, 2, 4)
    pixels = source + (middle - source) * np.cos(fan) + across / 2.2 * radius * np.sin(fan) + rows * rise
    vectors[:, 0] += np.resize([1, -1], (300, 1)) * (aside * vectors[:, 2] / 2.2 + (0, 0, up))
    views = integrals(vectors[:, None, None, 0], pixels, BODY)
    volume = tl.reconstruct(views, cone(vectors, 88, 6, curved=True), SLAB, device=device)
    assert errors(volume, SLAB, BODY)[1] < 0.01


def random_orbit(seed):
    random = np.random.default_rng(seed)
    arc = random.choice([360, 360, random.uniform(150, 360)])
    degrees = random.uniform(0, 360) + random.choice([-1, 1]) * np.arange(0, arc, 1.0)
    for _ in range(random.integers(4)):
        first = random.integers(len(degrees))
        degrees = np.delete(degrees, np.s_[first : first + random.integers(1, 16)])
    shift = random.choice([0, random.uniform(-4, 4), random.uniform(-22, 22)])
    vectors = circle(degrees, shift)
    phase = np.radians(degrees)[:, None] * random.uniform(1, 3, 3) + random.uniform(0, 6, 3)
    wobble = Rotation.from_rotvec(random.uniform(0, 0.4) * np.sin(phase), degrees=True).as_matrix()
    vectors = np.einsum("vij,vkj->vki", wobble, vectors)
    vectors[:, :2] += random.uniform(0, 1.5) * np.cos(phase)[:, None]
    return (
        vectors,
        88 - round(2 * abs(shift) * random.integers(2) * 0.7),
        Rotation.random(rng=random),
        random.uniform(-300, 300, 3),
    )


@pytest.mark.parametrize("seed", range(48))
def test_any_orbit_is_right_or_warns_and_moves_with_its_scene(seed, device):
    vectors, columns, turn, shift = random_orbit(seed)
    scan = cone(vectors, columns, 10)
    volume, said = reconstruct(scan, device=device, mask=True)
    assert len(said) <= 1
    if not said:
        assert errors(volume, SLAB, BODY, volume != 0)[1] < 0.02

    # A grid can follow only quarter turns.
    quarter = Rotation.from_euler("xyz", 90 * np.random.default_rng(seed).integers(4, size=3), degrees=True)
    size = np.abs(quarter.apply(SLAB.size)).round().astype(int)
    grid = tl.Grid(tuple(size), SLAB.voxel, tuple(shift))
    again, said_again = reconstruct(
        cone(moved(vectors, quarter, shift), columns, 10),
        moved_balls(BODY, quarter, shift),
        grid,
        device=device,
        mask=True,
    )
    index = np.round(quarter.apply(points(SLAB).reshape(-1, 3)) / SLAB.voxel + (size - 1) / 2).astype(int)
    assert relative_error(again[tuple(index.T[::-1])], volume.ravel()) < 1e-3
    assert len(said_again) == len(said)

    # Any other turn leaves single voxels to compare.
    scan_again = cone(moved(vectors, turn, shift), columns, 10)
    views = project(scan, BODY)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for at in (10.0, -31.0, 0.3), (-3.0, 2.0, -0.4):
            here, there = (
                tl.reconstruct(views, one, tl.Grid(1, SLAB.voxel, tuple(centre)), device=device).item()
                for one, centre in ((scan, at), (scan_again, turn.apply(at) + shift))
            )
            assert abs(there - here) < 1e-3 * WATER


def test_the_part_that_lacks_rays_is_named_and_masked(device):
    scan = cone(circle(np.arange(215), 12), 88, 4)
    grid = tl.Grid((88, 88, 9), 1.45)
    volume, (said,) = reconstruct(scan, grid=grid, device=device)
    radius, low, high = map(
        float, re.search(r"over (\S+) mm .* below (\S+) or above (\S+) mm", said).groups()
    )
    assert radius == pytest.approx(620 * np.sin(np.arctan(32 * 2.2 / 930)), abs=0.02)
    assert (low, high) == pytest.approx((-2 * 2.2 / 1.5, 2 * 2.2 / 1.5), abs=0.01)

    masked, said = reconstruct(scan, grid=grid, device=device, mask=True)
    at = points(grid)
    inside = (np.hypot(at[..., 0], at[..., 1]) <= radius) & (np.abs(at[..., 2]) <= high)
    assert "also shades the rest" in said[0]
    assert not reconstruct(cone(circle(np.arange(215)), 88, 4), grid=grid, device=device, mask=True)[1]
    assert np.array_equal(masked, np.where(inside, volume, 0))
    assert np.array_equal(
        reconstruct(scan, grid=grid, device=device, mask=True, memory=1 << 20)[0] != 0, masked != 0
    )


def test_a_solver_does_not_warn_of_what_its_start_lacks():
    scan = tl.Scan.parallel(degrees=range(0, 100, 5), columns=24, pixel=5)
    assert not reconstruct(scan, grid=tl.Grid((24, 24, 1), 5), method="tv", iterations=2, device="cpu")[1]


def modules_on_an_arc():
    turns = Rotation.from_euler("z", np.arange(-2, 3)[:, None] * 2 * np.arctan(8 * 2.2 / 930))
    return np.array(
        [[s, s + t.apply(d - s), t.apply(u), v] for s, d, u, v in circle(TURN[::10]) for t in turns]
    )


def two_circles():
    return np.concatenate(
        [circle(TURN[::10]), moved(circle(TURN[::10]), Rotation.from_euler("x", 40, degrees=True))]
    )


@pytest.mark.parametrize(
    ("vectors", "cause"), [(modules_on_an_arc, "moves sideways"), (two_circles, "leaves its plane")]
)
def test_what_it_cannot_do_is_refused_with_the_method_that_can(vectors, cause):
    scan = cone(vectors(), 16, 16)
    with pytest.raises(ValueError, match=f"{cause}.*iterative method, such as cgls"):
        tl.reconstruct(np.zeros(scan.shape, "f4"), scan, tl.Grid(8))


def test_slices_in_any_orientation(device):
    scan, balls = cone(circle(TURN[::5]), 88, 88), [(0, 0, 0, 40, WATER), (-15, 9, 12, 10, 0.012)]
    views, grid = project(scan, balls), tl.Grid(30, 2.9)
    turn = Rotation.from_euler("xyz", (70, 15, -40), degrees=True)
    turned = tl.reconstruct(views, scan, grid, rotate=(70, 15, -40), device=device)
    assert errors(turned, grid, moved_balls(balls, turn))[1] < 0.01

    axes = turn.inv().as_matrix() * 2.9
    tl.write("like.nrrd", np.zeros(grid.shape, "u1"), placement=np.c_[axes, -axes @ np.full(3, 14.5)])
    assert relative_error(tl.reconstruct(views, scan, like="like.nrrd", device=device), turned) < 1e-4
    np.save("views.npy", views)
    tl.reconstruct_to_file("views.npy", "volume.nrrd", scan=scan, like="like.nrrd", device=device)
    assert relative_error(tl.read("volume.nrrd"), turned) < 1e-4
    assert tl.Reader("volume.nrrd").placement == pytest.approx(tl.Reader("like.nrrd").placement, abs=1e-5)
