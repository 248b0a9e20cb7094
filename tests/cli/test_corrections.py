"""Each correction undoes a fault that is made here from its closed form."""

import numpy as np
import pytest
from support import ball_projections, reconstruct, refused, relative_error, report, run, write_scan

CONE = 'beam = "cone"\nsource_to_axis = 200.0\nsource_to_detector = 300.0'


def volume_of(projections, *flags, flats=None, **scan):
    np.save("p.npy", projections.astype(np.float32))
    rest = '[data]\nprojections = "p.npy"\n'
    if flats is not None:
        np.save("flats.npy", flats.astype(np.float32))
        rest += 'flats = "flats.npy"\n'
    return reconstruct(write_scan(rest=rest, **scan), *flags)


def test_flats_are_interpolated_in_time(device):
    integrals = ball_projections()
    places = [0, 20, 60]
    groups = np.random.default_rng(0).uniform(800, 1200, (3, 6, 48))
    shares = [np.interp(np.arange(60) + 0.5, places, one) for one in np.eye(3)]
    counts = np.einsum("gv,grc->vrc", shares, groups) * np.exp(-integrals)
    flats = np.stack([group + step for group in groups for step in (-5, 5)])
    expected = volume_of(integrals)
    assert relative_error(volume_of(counts, flats=flats), expected) > 0.1
    assert (
        relative_error(volume_of(counts, "--flats-at", "0,20,60", "--device", device, flats=flats), expected)
        < 1e-5
    )


@pytest.mark.parametrize(("columns", "tilt"), [("3,4", 0.002), ("4,0", 0), ("0,2", 0)])
def test_air_columns_follow_the_beam(device, columns, tilt):
    integrals = ball_projections()
    drift = np.random.default_rng(0).uniform(-1, 1, (2, 60, 6, 1))
    faded = integrals + 0.2 * drift[0] + tilt * drift[1] * np.arange(48)
    assert (
        relative_error(volume_of(faded, "--air-columns", columns, "--device", device), volume_of(integrals))
        < 1e-5
    )


def test_zingers_and_dead_pixels_go(device):
    integrals = ball_projections()
    damaged = integrals.copy()
    damaged[[3, 20, 41], [0, 2, 5], [20, 0, 30]] -= 2
    damaged[:, 3, 25:27] += 1.5
    expected = volume_of(integrals)
    assert relative_error(volume_of(damaged), expected) > 0.3
    flags = ("--zingers", 0.5, "--dead-pixels", 0.5, "--device", device)
    assert relative_error(volume_of(damaged, *flags), expected) < 0.01
    assert report("reconstruct", "scan.toml", "-o", "a.npy", *flags[:2])["outliers"] == 3
    assert report("reconstruct", "scan.toml", "-o", "b.npy", *flags[2:])["outliers"] == 120


def test_a_polynomial_undoes_hardening(device):
    integrals = ball_projections().astype(float)
    hardened = (np.sqrt(1 + 4 * 0.5 * integrals) - 1) / (2 * 0.5)
    assert (
        relative_error(volume_of(hardened, "--hardening", "1,0.5", "--device", device), volume_of(integrals))
        < 1e-5
    )


@pytest.mark.parametrize("cone", [False, True])
def test_phase_retrieval_undoes_propagation(device, cone):
    """Forwards by the transport of intensity, with exact derivatives of a Gaussian blob."""
    ratio, kev, distance, pixel = 800, 20, 100, np.array([0.004, 0.006])
    magnification = 1.5 if cone else 1
    x = (np.arange(128) - 63.5) * pixel[0] / magnification
    y = (np.arange(80)[:, None] - 39.5) * pixel[1] / magnification
    width = 0.05 / magnification
    squared = (x**2 + y**2) / width**2
    integrals = 0.3 * np.exp(-squared / 2)
    laplacian = np.exp(-integrals) * (integrals**2 * squared - integrals * (squared - 2)) / width**2
    wavelength = 1.23984e-6 / kev
    seen = np.exp(-integrals) - wavelength * distance / magnification * ratio / (4 * np.pi) * laplacian

    def volume(frame, *flags):
        np.save("p.npy", np.repeat(frame[None], 30, axis=0).astype(np.float32))
        with open("scan.toml", "w") as scan:
            print(CONE if cone else 'beam = "parallel"', file=scan)
            print(f"[detector]\npixel = {pixel.tolist()}\n[angles]\nrange = 360.0", file=scan)
        return reconstruct("p.npy", "--scan", "scan.toml", "--device", device, *flags)

    flags = ("--paganin", ratio, "--energy", kev) + (() if cone else ("--propagation", distance))
    expected = volume(integrals)
    assert relative_error(volume(-np.log(seen)), expected) > 0.3
    assert relative_error(volume(-np.log(seen), *flags), expected) < 0.005


@pytest.mark.parametrize("top", ['beam = "parallel"', CONE])
def test_binning_and_cropping_equal_a_smaller_detector(device, top):
    integrals = ball_projections(rows=11, columns=53, axis_column=27.3)
    flags = ("--bin", 2, "--crop-columns", "3:", "--crop-rows", "1:10", "--device", device)
    got = volume_of(integrals, *flags, top=top, detector="axis_column = 27.3", angles="range = 360.0")
    np.save("p.npy", integrals[:, 1:9, 3:].reshape(60, 4, 2, 25, 2).mean(axis=(2, 4)))
    with open("small.toml", "w") as scan:
        print(top, "[angles]\nrange = 360.0", sep="\n", file=scan)
        print("[detector]\npixel = 2.0\naxis_column = 11.9\ncentral_row = 1.75", file=scan)
    assert relative_error(got, reconstruct("p.npy", "--scan", "small.toml")) < 1e-5


def test_a_stated_volume_keeps_its_extent_when_binned():
    np.save("p.npy", ball_projections(rows=1))
    scan = write_scan(rest="[volume]\nsize = [40, 30, 1]\nvoxel = 0.5")
    grid = report("reconstruct", "p.npy", "--scan", scan, "--bin", 2, "-o", "v.npy")["grid"]
    assert (grid["size"], grid["voxel"]) == ([20, 15, 1], [1, 1, 0.5])


EVERYTHING = "--rings --zingers 0.05 --air-columns 2,2 --bin 2 --crop-rows 3: --hardening 1,0.1"


@pytest.mark.parametrize(
    "flags",
    ["", "--crop-rows 5:90", EVERYTHING, EVERYTHING + " --paganin 500 --energy 0.01 --propagation 100"],
)
@pytest.mark.parametrize("top", ['beam = "parallel"', CONE])
def test_a_few_slices_equal_the_whole_job(device, top, flags):
    """Without flats, so the level of air must not depend on the rows that are read."""
    random = np.random.default_rng(0)
    integrals = ball_projections(rows=96, radius=18) + random.normal(0, 0.01, (96, 48))
    beam = np.linspace(20000, 22000, 96)[:, None]
    np.save("p.npy", random.poisson(beam * np.exp(-integrals)).astype(np.uint16))
    arguments = (
        "p.npy",
        "--scan",
        write_scan(top=top, angles="range = 360.0"),
        "--device",
        device,
        *flags.split(),
    )
    whole = reconstruct(*arguments)
    for first in (1, len(whole) // 2, len(whole) - 3):
        part = reconstruct(*arguments, "--slices", f"{first}:{first + 2}")
        assert np.abs(part - whole[first : first + 2]).max() < 1e-5 * np.abs(whole).max()


def test_slices_read_only_their_rows():
    """A damaged chunk in another row is never touched."""
    h5py = pytest.importorskip("h5py")
    with h5py.File("p.h5", "w") as file:
        stack = file.create_dataset(
            "exchange/data", data=ball_projections(rows=20), chunks=(60, 1, 48), compression="gzip"
        )
        stack.id.write_direct_chunk((0, 19, 0), b"not deflated")
    arguments = ("p.h5", "--scan", write_scan(detector="axis_column = 23.5"), "--rings")
    assert reconstruct(*arguments, "--slices", "9:11").max() > 0.019
    refused("reconstruct", *arguments, "-o", "v.npy", words=["p.h5"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--crop-columns 10:49", ["columns 10:49", "0:48"]),
        ("--crop-rows 6:", ["rows 6:6", "0:6"]),
        ("--bin 49", ["bin is 49"]),
        ("--air-columns 24,24", ["24 and 24 columns of air"]),
        ("--flats-at 0,60", ["no flats"]),
        ("--flats-at 0,61", ["view 61", "at most 60"]),
        ("--flats-at 0,x", ["--flats-at"]),
        ("--rings --ring-widths 20,61", ["width is 20", "odd"]),
        ("--ring-snr 2", ["--ring-snr needs --rings"]),
        ("--paganin 100", ["--energy"]),
        ("--energy 20", ["--paganin"]),
        ("--paganin 100 --energy 20", ["propagation distance"]),
        ("--paganin 1e9 --energy 0.001 --propagation 1000", ["would blur", "keV"]),
        ("--hardening 1,2,3,4,5,6,7,8,9", ["at most 8"]),
        ("--hardening some", ["--hardening takes", "auto or none"]),
        ("--metal steel", ["--metal takes", "or auto"]),
        ("--metal -1", ["--metal is -1"]),
    ],
)
def test_bad_settings_are_refused(flags, words):
    np.save("p.npy", ball_projections())
    refused("reconstruct", "p.npy", "--scan", write_scan(), "-o", "v.npy", *flags.split(), words=words)


def test_what_is_fitted_is_told_and_repeats():
    integrals = ball_projections(views=90, rows=3, columns=96, radius=40)
    integrals += 40 * ball_projections(views=90, rows=3, columns=96, centre=(9, 5, 0), radius=2.5)
    np.save("p.npy", -np.log((np.exp(-1.5 * integrals) + np.exp(-0.5 * integrals)) / 2).astype(np.float32))
    steps = '[reconstruct]\nmetal = "auto"\nhardening = "auto"'
    scan = write_scan(rest=f'[data]\nprojections = "p.npy"\n{steps}')
    told = report("reconstruct", scan, "-o", "v.nrrd")
    before, after = told["fitted"]["hardening"]["unevenness"]
    assert after < before / 3
    assert 0.5 < told["fitted"]["metal"]["volume"] / (3 * np.pi * 2.5**2) < 2
    summary = run("reconstruct", scan, "-o", "v.npy").stderr
    assert all(f"{name} = {told['options'][name]}\n" in summary for name in ("metal", "hardening"))
    typed = ("--metal", told["options"]["metal"], "--hardening", told["options"]["hardening"])
    np.testing.assert_array_equal(reconstruct(scan, *typed), np.load("v.npy"))
    np.testing.assert_array_equal(reconstruct("v.nrrd"), np.load("v.npy"))
    assert (
        report("reconstruct", scan, "-o", "off.npy", "--metal", 0, "--hardening", "none")["corrections"] == {}
    )
