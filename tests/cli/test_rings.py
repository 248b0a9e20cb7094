"""--rings removes the detector's stripes, and leaves objects alone."""

import numpy as np
import pytest
from support import positions, reconstruct, relative_error, run, write_scan

AXIS, COLUMNS, VIEWS = 127.2, 256, 360


def tube(radius, wall, x=0, y=0, value=0.03):
    return [(value, radius, radius, x, y, 0), (-value, radius - wall, radius - wall, x, y, 0)]


RANDOM = np.random.default_rng(1)
# Each is ellipses: value, two radii, centre, and turn in degrees.
OBJECTS = {
    "centred disc": [(0.01, 80, 80, 0, 0, 0)],
    "small centred disc": [(0.05, 8, 8, 0, 0, 0)],
    "wire on the axis": [(0.1, 1.5, 1.5, 0, 0, 0)],
    "wire beside the axis": [(0.1, 2, 2, 1, 2, 0)],
    "wire that never leaves the axis": [(0.1, 1.5, 1.5, 0.3, -2, 0)],
    "wire near the axis": [(0.1, 2, 2, 0, 9, 0)],
    "centred tube": tube(80, 3),
    "thin centred tube": tube(80, 1),
    "nearly centred tube": tube(80, 3, 1, 0.5),
    "tube off the axis": tube(80, 2, 1, 4),
    "nested tubes": [part for radius in range(10, 110, 9) for part in tube(radius, 4, value=0.01)],
    "head": [
        (0.03, 83, 110, 0, 0, 0),
        (-0.024, 79.5, 105, 0, -2.2, 0),
        (-0.006, 13, 37, 26, 0, -18),
        (-0.006, 19, 49, -26, 0, 18),
        (0.003, 25, 30, 0, 42, 0),
        (0.003, 5.5, 5.5, 0, 12, 0),
    ],
    "grains": [(0.03, r, r, *RANDOM.uniform(-70, 70, 2), 0) for r in RANDOM.uniform(1, 8, 30)],
    "wider than the detector": [(0.004, 200, 180, 5, 0, 0), (0.01, 30, 10, 20, 40, 20)],
}


def sinogram(ellipses, degrees):
    angles = np.radians(degrees)[:, None]
    total = np.zeros((len(degrees), COLUMNS))
    for value, a, b, x, y, turn in ellipses:
        reach = (a * np.cos(angles - np.radians(turn))) ** 2 + (b * np.sin(angles - np.radians(turn))) ** 2
        across = np.arange(COLUMNS) - AXIS - x * np.cos(angles) - y * np.sin(angles)
        total += 2 * value * a * b / reach * np.sqrt(np.maximum(reach - across**2, 0))
    return total


def with_noise(integrals, photons=1e4):
    return -np.log(np.random.default_rng(2).poisson(photons * np.exp(-integrals)) / photons)


def slices_of(sinograms, degrees, *flags):
    """A parallel beam's rows are independent, so one run takes many objects."""
    np.save("p.npy", np.stack(sinograms, axis=1).astype(np.float32))
    scan = write_scan(detector=f"axis_column = {AXIS}", angles=f"list = {degrees.tolist()}")
    return reconstruct("p.npy", "--scan", scan, *flags)


@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize("turn", [180, 360])
def test_objects_without_rings_stay_as_they_are(device, turn, noisy, record_property):
    degrees = np.arange(VIEWS) * turn / VIEWS
    sinograms = [sinogram(ellipses, degrees) for ellipses in OBJECTS.values()]
    if noisy:
        sinograms = [with_noise(integrals) for integrals in sinograms]
    plain = slices_of(sinograms, degrees, "--device", device)
    corrected = slices_of(sinograms, degrees, "--device", device, "--rings")
    changes = {name: relative_error(corrected[i], plain[i]) for i, name in enumerate(OBJECTS)}
    record_property("largest change", max(changes.values()))
    assert max(changes.values()) < 0.01, changes


def faint(integrals):
    return integrals + np.random.default_rng(3).normal(0, 0.01, COLUMNS)


def in_columns(columns, change):
    def damage(integrals):
        damaged = integrals.copy()
        damaged[:, columns] = change(damaged[:, columns])
        return damaged

    return damage


FAULTS = {
    "faint": (faint, 0.45),
    "strong": (in_columns([60, 151], lambda p: p - 0.2), 0.1),
    "large": (in_columns(slice(70, 84), lambda p: p + 0.15), 0.1),
    "dead": (in_columns([90, 91, 140], lambda p: 0 * p + 2), 0.1),
    "stuck at the mean": (in_columns([100], lambda p: 0 * p + p.mean()), 0.1),
    "fluctuating": (in_columns([110], lambda p: p + np.random.default_rng(4).normal(0, 0.3, p.shape)), 0.1),
    "not linear": (in_columns([105], lambda p: 1.2 * p), 0.1),
}


@pytest.mark.parametrize("order", ["rising", "golden"])
def test_each_kind_of_stripe_goes(device, order):
    degrees = np.arange(VIEWS) * (180 / VIEWS if order == "rising" else 111.246) % 360
    clean = with_noise(sinogram([(0.004, 115, 105, 3, -4, 0), (0.01, 30, 30, 40, 30, 0)], degrees), 1e5)
    sinograms = [clean, *(damage(clean) for damage, _ in FAULTS.values())]
    plain = slices_of(sinograms, degrees, "--device", device)
    corrected = slices_of(sinograms, degrees, "--device", device, "--rings")
    left = {
        name: relative_error(corrected[i], plain[0]) / relative_error(plain[i], plain[0])
        for i, name in enumerate(FAULTS, start=1)
    }
    assert all(left[name] < most for name, (_, most) in FAULTS.items()), left


@pytest.mark.parametrize("turn", [180, 360])
def test_bad_pixels_go_beside_detail_and_each_other(device, turn):
    degrees = np.arange(VIEWS) * turn / VIEWS
    clean = with_noise(sinogram([*tube(60, 12, 5, -9, 0.01), (0.02, 9, 7, 3, 8, 0)], degrees), 1e5)
    faults = [{112: -0.3, 114: -0.1}, {140: 0.25, 142: 0.08}, {70: -0.2, 73: 0.2}, {183: 0.3}, {120: -0.2}]
    sinograms = [clean + [fault.get(column, 0) for column in range(COLUMNS)] for fault in [{}, *faults]]
    plain = slices_of(sinograms, degrees, "--device", device)
    corrected = slices_of(sinograms, degrees, "--device", device, "--rings")
    left = [relative_error(corrected[i], plain[0]) / relative_error(plain[i], plain[0]) for i in range(1, 6)]
    assert max(left) < 0.15, left


def ring_strength(image, radii, sectors=8):
    """For each radius and sector, the median around the arc of what stands out from the radii beside it."""
    from scipy.ndimage import map_coordinates

    angles = np.linspace(0, 2 * np.pi, 1440, endpoint=False)
    middle = -positions(len(image))[0]

    def circles(shift):
        r = radii[:, None] + shift
        return map_coordinates(image, [middle + r * np.sin(angles), middle + r * np.cos(angles)], order=1)

    ridges = circles(0) - (circles(-2) + circles(2)) / 2
    return np.median(ridges.reshape(len(radii), sectors, -1), axis=2)


def test_the_tooth_loses_its_rings(data, device, record_property):
    flags = (data / "tooth/scan.toml", "--slices", "0:1", "--device", device)
    plain, corrected = reconstruct(*flags)[0], reconstruct(*flags, "--rings")[0]
    before, after = (
        ring_strength(image, np.arange(8.0, 280), sectors=2).std() for image in (plain, corrected)
    )
    record_property("rings left", after / before)
    assert after < 0.4 * before
    assert np.corrcoef(plain.ravel(), corrected.ravel())[0, 1] > 0.99


def test_the_neutron_scan_loses_its_arcs(data, device, record_property):
    scan = write_scan(detector="axis_column = 244.95", angles=f"range = {360 * 459 / 458}")
    flags = (data / "neutron/sinogram.tif", "--scan", scan, "--device", device)
    plain, corrected = reconstruct(*flags)[0], reconstruct(*flags, "--rings")[0]
    arcs = np.array([314, 346]) - 244.95
    before, after = (np.sqrt(np.mean(ring_strength(image, arcs) ** 2)) for image in (plain, corrected))
    record_property("arcs left", after / before)
    assert after < 0.1 * before


def test_the_fuse_loses_the_ring_around_its_wire(data, device, record_property):
    from scipy.ndimage import map_coordinates, median_filter

    def ring(image):
        radii, angles = np.arange(6, 30.1, 0.5)[:, None], np.linspace(0, np.pi, 181)
        circles = map_coordinates(image, 99.5 + radii * [[np.sin(angles)], [np.cos(angles)]], order=1)
        profile = np.median(circles, axis=1)
        return np.abs(profile - median_filter(profile, 15, mode="nearest")).max()

    top = 'beam = "cone"\nsource_to_axis = 70.0\nsource_to_detector = 112.0'
    detector = "axis_column = 497.8\ncentral_row = 237.5"
    flags = (
        data / "fuse/whole_rows.tif",
        "--scan",
        write_scan(top=top, detector=detector, angles="range = 360.0"),
    )
    flags += ("--pixel", 0.022, "--air", 255, "--device", device)
    flags += ("--size", "200,200,1", "--voxel", 0.01375, "--centre", "0,0,-3.2")
    plain, corrected = reconstruct(*flags)[0], reconstruct(*flags, "--rings")[0]
    record_property("ring left", ring(corrected))
    assert ring(plain) > 0.4
    assert ring(corrected) < 0.1
    assert corrected.max() > 0.95 * plain.max()


@pytest.mark.parametrize("size", [24, 32, 64])
@pytest.mark.parametrize("beam", ["cone", "parallel"])
@pytest.mark.parametrize("name", ["shepp-logan", "ball"])
def test_coarse_phantoms_stay_as_they_are(name, beam, size):
    run(
        "phantom",
        name,
        "--as",
        "line-integrals",
        "--size",
        size,
        "--beam",
        beam,
        "-o",
        "p.npy",
        "--save-scan",
        "s.toml",
    )
    arguments = ("p.npy", "--scan", "s.toml")
    assert relative_error(reconstruct(*arguments, "--rings"), reconstruct(*arguments)) < 0.01
