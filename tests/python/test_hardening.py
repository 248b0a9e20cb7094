"""hardening="auto" flattens what a tube's spectrum has cupped, and leaves the rest alone."""

import numpy as np
import pytest
from tube import inside, line_integrals, part, rays

import tomolith as tl

ndimage = pytest.importorskip("scipy.ndimage")

DEGREES = np.arange(240) * 0.75
SCAN, BEAM = tl.Scan.parallel(degrees=DEGREES, columns=160), rays(DEGREES, 160)
BODY = part("water", (66, 55))
OBJECTS = {
    "disc": [part("water", (65, 65))],
    "slab off the axis": [part("water", (68, 30), (3, 20))],
    "holes": [BODY, part(None, (15, 20), (25, 5), "water"), part(None, (8, 8), (-30, -20), "water")],
    "tube": [part("water", (68, 68)), part(None, (30, 30), within="water")],
    "rods": [part("aluminium", (14, 14), (40, 0)), part("aluminium", (22, 16), (-20, 35))],
    "lighter core": [BODY, part("water", (33, 30), within="water", density=0.92)],
}
MIXED = {
    "bones": [BODY, part("bone", (10, 10), (25, 5), "water"), part("bone", (8, 12), (-30, -10), "water")],
    "skull": [part("bone", (60, 70)), part("water", (55, 65), within="bone")],
}


def cupping(volume, truth):
    """The range of the smoothed ratio over the commonest material, 3 voxels and more from its edges."""
    middle, true = volume[len(volume) // 2], truth[len(truth) // 2]
    uniform = ndimage.binary_erosion(abs(true / np.median(true[true > 0.01]) - 1) < 0.03, iterations=3)
    ratio = np.divide(middle, true, out=np.zeros_like(true), where=uniform)
    ratio = ndimage.gaussian_filter(ratio, 2)[uniform] / ndimage.gaussian_filter(uniform * 1.0, 2)[uniform]
    return np.ptp(ratio) / ratio.mean()


def before_and_after(parts, scan, beam, photons, device):
    """The fit sees the noise, and is judged without it."""
    truth = tl.reconstruct(line_integrals(parts, beam, None), scan, device=device)
    clean, report = line_integrals(parts, beam, 0.3), {}
    tl.reconstruct(
        line_integrals(parts, beam, 0.3, photons), scan, hardening="auto", report=report, device=device
    )
    plain, cured = (
        tl.reconstruct(clean, scan, hardening=terms, device=device) for terms in (None, report["hardening"])
    )
    inner = ndimage.binary_erosion(truth > 0.01, np.ones((1, 9, 9)))
    assert cured[inner].mean() == pytest.approx(plain[inner].mean(), rel=0.03)
    return cupping(plain, truth), cupping(cured, truth)


@pytest.mark.parametrize("photons", [None, 1e5])
@pytest.mark.parametrize("name", OBJECTS)
def test_cupping_goes(device, name, photons):
    before, after = before_and_after(OBJECTS[name], SCAN, BEAM, photons, device)
    assert before > 0.1
    assert after < 0.01


@pytest.mark.parametrize("name", MIXED)
def test_other_materials_gain_too(device, name):
    before, after = before_and_after(MIXED[name], SCAN, BEAM, 1e5, device)
    assert after < before / 3


@pytest.mark.parametrize(
    ("turn", "columns", "axis"), [(360, 96, None), (215, 96, None), (360, 64, 15.5), (360, 600, None)]
)
def test_cupping_goes_from_cones(device, turn, columns, axis):
    degrees, pixel, rows = (
        np.arange(180) * turn / 180,
        1.5 * 96 / max(columns, 96),
        12 if columns < 100 else 3,
    )
    geometry = {"source_to_axis": 400, "source_to_detector": 800, "pixel": 2 * pixel, "axis_column": axis}
    scan = tl.Scan.cone(degrees=degrees, columns=columns, rows=rows, **geometry)
    parts = [part("water", (62, 52, 90), (2, -3, 5)), part(None, (12, 12, 12), (20, 10), "water")]
    before, after = before_and_after(parts, scan, rays(degrees, columns, rows, pixel, 400, axis), 1e5, device)
    assert before > 0.1
    assert after < max(0.01, before / 20)  # finer voxels come closer to the bright rim


@pytest.mark.parametrize("photons", [None, 2e4])
def test_one_energy_without_metal_stays_as_it_is(device, photons):
    for parts in (OBJECTS | MIXED).values():
        data = line_integrals(parts, BEAM, None, photons)
        cured = tl.reconstruct(data, SCAN, hardening="auto", metal="auto", device=device)
        np.testing.assert_array_equal(cured, tl.reconstruct(data, SCAN, device=device))


@pytest.mark.parametrize(
    ("parts", "views", "reason"),
    [
        ([part("water", (120, 100))], 240, "wider than the detector"),
        ([part("water", (86, 50))], 240, "wider than the detector"),
        ([part("aluminium", (60, 60)), part(None, (56, 56), within="aluminium")], 240, "too few thick"),
        ([BODY, part("steel", (7, 7), (20, 0)), part("steel", (7, 7), (-20, 9))], 240, "too few thick"),
        ([part(None, (9, 9), within="water")], 240, "no object"),
        ([BODY], 120, "too few angles"),
    ],
)
@pytest.mark.filterwarnings("ignore:the views cover")
def test_it_says_why_it_cannot_fit(parts, views, reason):
    scan, data = (
        tl.Scan.parallel(degrees=DEGREES[:views], columns=160),
        line_integrals(parts, BEAM, 1)[:views],
    )
    data = np.minimum(data, 0) if reason == "no object" else data
    with pytest.warns(UserWarning, match=f"cannot be fitted.*{reason}"):
        left = tl.reconstruct(data, scan, hardening="auto")
    np.testing.assert_array_equal(left, tl.reconstruct(data, scan))


def test_prepare_fits_the_same_and_the_metal_is_left_out(device):
    pins = [part("steel", (3, 3), (x, 10), "water") for x in (-20, 25)]
    counts, reports = 1e4 * np.exp(-line_integrals([BODY, *pins], BEAM, 0.3)), ({}, {})
    steps = {"hardening": "auto", "metal": "auto", "air": 1e4, "device": device}
    volume = tl.reconstruct(counts, SCAN, report=reports[0], **steps)
    without = tl.reconstruct(tl.prepare(counts, SCAN, report=reports[1], **steps)[0], SCAN, device=device)
    assert [reports[0][key] for key in ("metal", "hardening")] == [
        reports[1][key] for key in ("metal", "hardening")
    ]
    metal = inside(volume.shape, pins[0], -2) | inside(volume.shape, pins[1], -2)
    np.testing.assert_allclose(volume[~metal], without[~metal], atol=1e-6)
    truth, plain = (tl.reconstruct(line_integrals([BODY], BEAM, beam), SCAN) for beam in (None, 0.3))
    assert cupping(without, truth) < cupping(plain, truth) / 10
