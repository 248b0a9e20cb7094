"""What the solvers make of analytic phantoms and of real scans, with their defaults."""

import numpy as np
import pytest
from cases import relative_error

import tomolith as tl

ACRYLIC = 0.038  # per mm: the mean line integral of the discs, over their area


def cone(views, **keys):
    keys = {"degrees": np.arange(views) * 360 / views, "columns": 36, "rows": 16, "pixel": 1.5, **keys}
    return tl.Scan.cone(source_to_axis=60, source_to_detector=90, **keys)


def parallel(views, columns, pixel=1.0, rows=1):
    return tl.Scan.parallel(degrees=np.arange(views) * 180 / views, columns=columns, rows=rows, pixel=pixel)


def test_tv_beats_fbp_by_8_db_on_60_noisy_views(device, record_property):
    grid, scan = tl.Grid((160, 160, 1)), parallel(60, 160)
    phantom = tl.Phantom.named("shepp-logan", grid)
    counts, truth = tl.expose(phantom.project(scan), 10000, seed=3), phantom.volume(grid)
    fbp, tv = (
        relative_error(tl.reconstruct(counts, scan, grid, air=10000, method=method, device=device), truth)
        for method in ("fbp", "tv")
    )
    record_property("dB", gain := 20 * np.log10(fbp / tv))
    assert gain > 8


def noisy_head(scan, grid, photons):
    clean = tl.Phantom.named("shepp-logan", tl.Grid(1, 0.9 * grid.size[0])).project(scan)
    counts = np.random.default_rng(7).poisson(photons * np.exp(-2.5 * clean / clean.max()))
    return -np.log(np.maximum(counts, 1) / photons).astype("f4")


@pytest.mark.parametrize(("roll", "pixel"), [(16, 1.5), (40, 1.5), (40, 3)])
def test_tv_is_stable_on_a_detector_that_is_rolled_far(device, roll, pixel):
    grid, side, residuals = tl.Grid(24), round(45 / pixel), []
    scan = cone(49, columns=side, rows=side, pixel=pixel, roll=roll)
    data = tl.Phantom.named("shepp-logan", grid).project(scan)
    given = {"values": "line-integrals", "method": "tv", "lower": 0, "device": device}
    volume = tl.reconstruct(
        data, scan, grid, callback=lambda state: residuals.append(state.residual), **given
    )
    assert max(residuals) < 1.5 * residuals[0]
    assert relative_error(volume, tl.reconstruct(data, scan, grid, iterations=300, **given)) < 0.02


def fan(views):
    return cone(views, columns=80, rows=1, pixel=2.0).replace(source_to_axis=150, source_to_detector=300)


@pytest.mark.parametrize(
    ("scan", "size", "photons", "keywords"),
    [
        pytest.param(fan(20), (64, 64, 1), 1e4, {}, id="few views"),
        pytest.param(fan(90), (64, 64, 1), 300, {}, id="a low dose"),
        pytest.param(fan(60), (64, 64, 1), 2e3, {"weigh_by_counts": True}, id="weighed by counts"),
        pytest.param(
            fan(40),
            (64, 64, 1),
            1e4,
            {"weights": np.random.default_rng(1).random((40, 1, 80)) > 0.2},
            id="a fifth of the rays left out",
        ),
        pytest.param(parallel(30, 1100, 0.06), (64, 64, 1), 1e3, {}, id="long rows of small pixels"),
        pytest.param(cone(24, columns=30, rows=30, roll=5), (24, 24, 24), 5e3, {}, id="a rolled cone"),
    ],
)
def test_tv_is_near_its_solution_after_20_iterations_and_stops_there(
    device, scan, size, photons, keywords, record_property
):
    grid, report = tl.Grid(size), {}
    given = {"method": "tv", "lower": 0, "device": device, **keywords}
    data = noisy_head(scan, grid, photons)
    solution = tl.reconstruct(data, scan, grid, iterations=150, **given)
    record_property(
        "error", error := relative_error(tl.reconstruct(data, scan, grid, iterations=20, **given), solution)
    )
    assert error < 0.02
    assert relative_error(tl.reconstruct(data, scan, grid, report=report, **given), solution) < 0.02
    assert report["converged"]
    assert report["iterations"] < 35


def test_tv_goes_on_for_longer_on_a_limited_angle(device):
    grid, scan = tl.Grid((64, 64, 1)), parallel(30, 64).replace(degrees=np.arange(30) * 3.0)
    data, given = noisy_head(scan, grid, 1e4), {"method": "tv", "lower": 0, "device": device}
    solution = tl.reconstruct(data, scan, grid, iterations=500, **given)
    assert relative_error(tl.reconstruct(data, scan, grid, **given), solution) < 0.01


def test_tv_resumed_for_one_iteration_stays_at_its_solution(device):
    def interrupt(step):
        if step.number == 60:
            raise KeyboardInterrupt

    grid, scan = tl.Grid((64, 64, 1)), fan(40)
    data, kept = noisy_head(scan, grid, 2e3), np.empty((1, 64, 64), "f4")
    given = {"method": "tv", "lower": 0, "device": device, "iterations": 61, "checkpoint": "kept.nrrd"}
    with pytest.raises(KeyboardInterrupt):
        tl.reconstruct(data, scan, grid, callback=interrupt, out=kept, **given)
    assert relative_error(tl.reconstruct(data, scan, grid, resume=True, **given), kept) < 0.01


def test_qggmrf_keeps_texture_that_tv_flattens(device):
    grid, scan = tl.Grid((64, 64, 1)), parallel(90, 64)
    y, x = np.mgrid[:64, :64] - 31.5
    inside, ripple = np.hypot(x, y) < 22, np.sin(0.6 * x) * np.cos(0.5 * y)
    truth = (0.04 * (np.hypot(x, y) < 28) * (1 + 0.1 * ripple)).astype("f4")
    counts = tl.expose(tl.Projector(scan, grid)(truth), 20000, seed=2)
    kept, errors = {}, {}
    for method in ("fbp", "tv", "qggmrf"):
        found = tl.reconstruct(counts, scan, grid, air=20000, method=method, device=device).reshape(64, 64)
        kept[method] = np.polyfit(ripple[inside], found[inside], 1)[0] / 0.004
        errors[method] = relative_error(found, truth)
    assert kept["qggmrf"] > 1.3 * kept["tv"]
    assert errors["qggmrf"] < min(errors["fbp"], errors["tv"])


def test_tv_is_closest_to_the_full_scan_on_every_eighth_view_of_the_tooth(data, device, record_property):
    h5py = pytest.importorskip("h5py")
    with h5py.File(data / "tooth/tooth.h5") as file:
        counts, flats, darks = (file["exchange"][name][:, :1] for name in ("data", "data_white", "data_dark"))
        degrees = file["exchange/theta"][:]
    given = {"flats": flats, "darks": darks, "device": device, "bin": 1 if device == "cuda" else 4}
    scan = tl.Scan.parallel(degrees=degrees, columns=640, rows=1, pixel=1.0, axis_column=295.8)
    full, errors = tl.reconstruct(counts, scan, **given), {}
    y, x = np.indices(full.shape[1:]) / (full.shape[2] - 1) - 0.5
    inside = np.hypot(x, y) < 0.42
    for method in ("fbp", "sirt", "tv"):
        few = tl.reconstruct(counts[::8], scan.replace(degrees=degrees[::8]), method=method, **given)
        errors[method] = relative_error(few[0, inside], full[0, inside])
        record_property(method, errors[method])
    assert errors["tv"] < min(errors["fbp"], errors["sirt"])


def test_tv_finds_the_holes_in_a_disc_from_a_quarter_turn(data, gpu, record_property):
    """It takes minutes on a CPU."""
    truth = np.load(data / "discs/truth.npy") > 0
    outline = pytest.importorskip("scipy.ndimage").binary_fill_holes(truth)
    volume = tl.reconstruct(data / "discs/scan.toml", method="tv", support=outline, lower=0, upper=ACRYLIC)
    found = volume[0] > ACRYLIC / 2
    record_property("Matthews", matthews := np.corrcoef(found.ravel(), truth.ravel())[0, 1])
    assert matthews >= 0.9


@pytest.mark.parametrize("method", ["tv", "cgls"])
def test_the_strength_means_the_same_at_any_voxel_size_and_number_of_views(device, method):
    disc, strength, levels = (
        tl.Phantom([tl.Ellipsoid(0.02, (10, 10, 1000))]),
        {"tv": 0.3, "cgls": 10}[method],
        [],
    )
    for views, voxel, pixel in [(24, 1.0, 1.0), (72, 1.0, 1.0), (24, 2.0, 1.0), (24, 1.0, 0.5)]:
        size, scan = round(32 / voxel), parallel(views, round(48 / pixel), pixel)
        given = {"method": method, "strength": strength, "iterations": 60, "device": device}
        volume = tl.reconstruct(disc.project(scan), scan, tl.Grid((size, size, 1), voxel), **given)[0]
        levels.append(volume[3 * size // 8 : 5 * size // 8, 3 * size // 8 : 5 * size // 8].mean())
    losses = 1 - np.array(levels) / 0.02
    assert losses.min() > 0.05
    assert losses.max() < 1.15 * losses.min()


def test_the_default_strength_follows_the_noise_and_the_scale(device):
    def report_of(noise, scale):
        scan, report = parallel(32, 200, scale), {}
        data = tl.Phantom([tl.Ellipsoid(0.01 / scale, 90 * scale)]).project(scan)
        data += np.random.default_rng(5).normal(0, noise, data.shape)
        grid = tl.Grid((100, 100, 1), 2 * scale)
        volume = tl.reconstruct(data, scan, grid, method="tv", iterations=3, report=report, device=device)
        return report, volume * scale

    (usual, volume), (noisier, _) = report_of(0.05, 1), report_of(0.1, 1)
    assert (usual["noise"], noisier["noise"]) == pytest.approx((0.05, 0.1), rel=0.08)
    assert noisier["strength"] == pytest.approx(2 * usual["strength"], rel=0.05)
    for scale in (1e-3, 1e3):
        assert relative_error(report_of(0.05, scale)[1], volume) < 1e-3


ROD = tl.Phantom([tl.Ellipsoid(0.02, (12, 12, 1000))])
HELIX = cone(96, degrees=np.arange(96) * 15, feed=10, rows=10)


@pytest.mark.parametrize(
    ("scan", "grid"),
    [
        pytest.param(cone(40), tl.Grid((32, 32, 8)), id="a long object in a cone"),
        pytest.param(cone(40), tl.Grid((32, 32, 2), centre=(0, 0, 4)), id="two slices of it"),
        pytest.param(cone(40), tl.Grid((12, 10, 4), centre=(2, 0, 0)), id="a region within it"),
        pytest.param(cone(40, curved=True, rows=6), tl.Grid((32, 32, 2)), id="a curved detector"),
        pytest.param(
            cone(40, roll=90, rows=36, columns=8), tl.Grid((32, 32, 2)), id="a detector on its side"
        ),
        pytest.param(HELIX, tl.Grid((32, 32, 4), centre=(0, 0, 3)), id="part of a helix"),
        pytest.param(
            parallel(30, 32, rows=9), tl.Grid((32, 32, 1), centre=(0, 0, 2)), id="one parallel slice"
        ),
    ],
)
def test_an_object_that_sticks_out_of_the_grid_is_right_within_it(device, scan, grid):
    volume = tl.reconstruct(ROD.project(scan), scan, grid, method="cgls", iterations=15, device=device)
    core = tl.Phantom([tl.Ellipsoid(1, (9, 9, 1000))]).volume(grid) > 0.99
    for plane, inside in zip(volume, core, strict=True):
        assert plane[inside].mean() == pytest.approx(0.02, rel=0.015)
        assert plane[inside].std() < 0.0015


def test_tv_is_right_up_to_the_edge_of_a_cone(device):
    volume = tl.reconstruct(ROD.project(cone(40)), cone(40), method="tv", iterations=20, device=device)
    assert volume[:, 13:23, 13:23].mean((1, 2)) == pytest.approx([0.02] * 16, rel=0.015)


@pytest.mark.parametrize(
    ("scan", "grid", "radii"),
    [
        pytest.param(
            parallel(40, 32), tl.Grid((32, 32, 1)), (19, 19, 1000), id="a rod wider than the detector"
        ),
        pytest.param(
            cone(24, axis_tilt=35, rows=24, columns=24), tl.Grid((16, 16, 6)), (200, 200, 2), id="a plate"
        ),
    ],
)
def test_margins_take_what_would_pile_up_at_the_rim(device, scan, grid, radii):
    phantom = tl.Phantom([tl.Ellipsoid(0.02, radii)])
    given = {"method": "sirt", "iterations": 30, "device": device}
    assert tl.reconstruct(phantom.project(scan), scan, grid, **given).max() < 0.025
    assert tl.reconstruct(phantom.project(scan), scan, grid, no_margins=True, **given).max() > 0.03


def test_margins_come_only_where_the_object_needs_them(device):
    scan, grid, report = cone(20, rows=24), tl.Grid((24, 24, 16)), {}
    given = {"method": "sirt", "iterations": 30, "report": report, "device": device}
    tl.reconstruct(tl.Phantom([tl.Ellipsoid(0.02, 6)]).project(scan), scan, grid, **given)
    assert report["solved_grid"] == grid
    thin = tl.Grid((24, 24, 2))
    assert tl.reconstruct(ROD.project(scan), scan, thin, no_margins=True, **given).max() > 0.025
    assert report["solved_grid"] == thin


def test_an_object_that_reaches_the_source_is_warned_of():
    scan = cone(8, rows=1).replace(source_to_axis=12, source_to_detector=18)
    with pytest.warns(UserWarning, match="too far beyond the grid"):
        tl.reconstruct(np.ones(scan.shape, "f4"), scan, tl.Grid((8, 8, 1)), method="sirt", iterations=1)


@pytest.mark.parametrize(
    ("scan", "slices", "keywords"),
    [
        pytest.param(parallel(160, 160), 1, {}, id="parallel"),
        pytest.param(parallel(160, 160), 1, {"weigh_by_counts": True, "method": "qggmrf"}, id="weights"),
        pytest.param(
            fan(160).replace(columns=180, source_to_axis=400, source_to_detector=800), 1, {}, id="fan"
        ),
        pytest.param(parallel(120, 160, rows=3), 3, {}, id="slices"),
    ],
)
def test_a_small_region_is_near_the_whole_solution(device, scan, slices, keywords, record_property):
    whole, report = tl.Grid((160, 160, slices)), {}
    data, given = noisy_head(scan, whole, 1e5), {"method": "tv", "lower": 0, "device": device, **keywords}
    found = tl.reconstruct(data, scan, tl.Grid((16, 16, slices), 1, (10, 20, 0)), report=report, **given)
    expected = tl.reconstruct(data, scan, whole, **given)[:, 92:108, 82:98]
    record_property("error", error := relative_error(found, expected))
    assert error < 0.02
    assert max(report["solved_grid"].size) <= 40


@pytest.mark.parametrize("method", ["sirt", "tv"])
@pytest.mark.parametrize(
    ("scan", "slices"),
    [(parallel(48, 32), 1), (cone(48, rows=4), 2), (cone(48, rows=1, curved=True), 1)],
    ids=["parallel", "cone", "curved"],
)
def test_voxels_far_finer_than_the_pixels_have_the_right_level(device, scan, slices, method):
    grid = tl.Grid((16, 16, slices), (0.05, 0.05, 0.5), (2, 1, 0))
    volume = tl.reconstruct(ROD.project(scan), scan, grid, method=method, iterations=10, device=device)
    assert volume.mean() == pytest.approx(0.02, rel=0.02)
