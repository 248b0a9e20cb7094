"""The units, type and recipe of a reconstruction."""

import numpy as np
import pytest
import tifffile
from support import ball_projections, reconstruct, refused, report, run, write_scan

JOB = ("p.npy", "--scan", "scan.toml")


@pytest.fixture(autouse=True)
def _ball():
    np.save("p.npy", ball_projections(rows=40))
    write_scan()


def test_hounsfield_units():
    expected = 1000 * (reconstruct(*JOB).astype(float) / 0.019 - 1)
    assert np.abs(reconstruct(*JOB, "--hounsfield", "--water", 0.019) - expected).max() < 1e-3
    whole = reconstruct(*JOB, "--hounsfield", "--water", 0.019, "--type", "int16")
    assert whole.dtype == np.int16
    assert np.abs(whole - expected).max() <= 0.501
    assert np.abs(reconstruct(*JOB, "--hounsfield")[18:22, 18:24, 24:30].mean()) < 5


@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
def test_a_stated_window(kind):
    greys = reconstruct(*JOB, "--type", kind.__name__, "--window", "-0.001,0.015")
    expected = np.clip((reconstruct(*JOB).astype(float) + 0.001) / 0.016, 0, 1) * np.iinfo(kind).max
    assert greys.dtype == kind
    assert np.abs(greys - expected).max() <= 0.501


@pytest.mark.parametrize("name", ["v.tif", "v.h5"])
def test_an_automatic_window_is_stored_and_gives_the_values_back(name):
    volume = reconstruct(*JOB, "--hounsfield")
    low, high = report("reconstruct", *JOB, "--hounsfield", "--type", "uint16", "-o", name)["window"]
    assert np.mean((volume < low) | (volume > high)) < 0.002
    assert volume.min() <= low < high <= volume.max()
    stored = report("info", name)["values"]
    assert stored == {
        "slope": pytest.approx((high - low) / 65535),
        "offset": pytest.approx(low),
        "unit": "HU",
    }
    if name == "v.tif":
        values = tifffile.imread(name) * stored["slope"] + stored["offset"]
        assert np.abs(values - np.clip(volume, low, high)).max() < stored["slope"]


def test_the_recipe_makes_the_same_file_again():
    run("reconstruct", *JOB, "-o", "v.tif", "--filter", "hann", "--voxel", 1.5, "--force")
    first, found = tifffile.imread("v.tif"), report("info", "v.tif")
    recipe = found["recipe"]
    assert found["grid"]["voxel"] == recipe["grid"]["voxel"] == pytest.approx([1.5] * 3)
    assert f"tomolith {recipe['version']}\n" == run("--version").stdout
    assert (recipe["input"], recipe["filter"], recipe["padding"]) == ("p.npy", "hann", "edge")
    assert recipe["scan"]["angles"] == {"start": 0, "range": 180}
    run(*recipe["command"][1:])
    assert np.array_equal(tifffile.imread("v.tif"), first)
    assert report("info", "v.tif") == found


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--window 0,1", "--type uint8 or uint16"),
        ("--type uint8 --window 1,1", "LOW below HIGH"),
        ("--water 0.02", "--hounsfield"),
        ("--type int16", "--hounsfield"),
    ],
)
def test_flags_that_would_do_nothing_are_refused(flags, words):
    refused("reconstruct", *JOB, "-o", "v.tif", *flags.split(), words=[words])
