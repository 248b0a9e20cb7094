"""The fields of NeXus and Data Exchange that change what a scan means."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import ball_projections, converted, reconstruct, refused, relative_error, report, run, write_scan

KEYS = np.array([2, 1, 0, 0, 3, 0, 0, 1, 0])
CONTROL = np.array([2, 1, 0, 0, 3, 0, 0, 1, -1])
FRAMES = np.random.default_rng(0).integers(0, 999, (9, 6, 8)).astype(np.uint16)


def add(group, name, value, units):
    group[name] = value
    group[name].attrs["units"] = units


def add_entry(file, name="entry", frames=FRAMES, link=h5py.SoftLink):
    """As NXtomo defines it, with the ESRF's second key."""
    entry = file.create_group(name)
    detector = entry.create_group("instrument/detector")
    detector.update(data=frames, image_key=KEYS, image_key_control=CONTROL)
    add(detector, "x_pixel_size", 6.5, "um")
    add(detector, "y_pixel_size", 13e-6, "m")
    add(entry, "sample/rotation_angle", np.arange(9) * 20.0, "degree")
    for target in ["instrument/detector/data", "instrument/detector/image_key", "sample/rotation_angle"]:
        entry[f"data/{Path(target).name}"] = link(f"/{name}/{target}")
    return entry


@pytest.mark.parametrize("hard", [False, True])
def test_the_detector_is_found_behind_nxdatas_links_and_beside_a_counter(hard):
    with h5py.File("a.nx", "w") as file:
        entry = add_entry(file, link=file.get if hard else h5py.SoftLink)
        entry.create_group("instrument/counter").update(data=FRAMES[:, :1, :2], image_key=KEYS)
        file["alias"] = h5py.SoftLink("/entry")
        file.create_group("plot").update(data=entry["data/data"], image_key=KEYS)
    assert_array_equal(converted("a.nx"), FRAMES[CONTROL == 0])
    scan = report("info", "a.nx")["scan"]
    assert_allclose(scan["pixel"], [0.0065, 0.013])
    assert scan["degrees"] == [40, 120]


def test_one_of_several_entries_is_chosen_by_name():
    with h5py.File("a.nx", "w") as file:
        add_entry(file, "entry0000")
        add_entry(file, "entry0001", FRAMES + 1)["sample/rotation_angle"][:] += 5
    with h5py.File("master.nx", "w") as file:
        file["scan"] = h5py.ExternalLink("a.nx", "/entry0001")
    refused("info", "a.nx", words=["several scans", "/entry0001", "a.nx:/entry0000"])
    for name in ["a.nx:/entry0001", "a.nx:entry0001/", "master.nx:/scan"]:
        assert_array_equal(converted(name), FRAMES[CONTROL == 0] + 1)
        found = report("info", name)
        assert (found["scan"]["degrees"], found["flats"]["shape"]) == ([45, 125], [2, 6, 8])
    refused("info", "a.nx:/entry0000/sample", words=["holds no scan"])


def test_a_parallel_beam_takes_the_pixel_at_the_sample():
    with h5py.File("a.nx", "w") as file:
        add(add_entry(file), "sample/x_pixel_size", 0.65, "micrometer")
    assert_allclose(report("info", "a.nx")["scan"]["pixel"], [0.00065, 0.00065])
    Path("cone.toml").write_text('beam = "cone"\nsource_to_axis = 10\nsource_to_detector = 100')
    assert_allclose(report("info", "a.nx", "--scan", "cone.toml")["scan"]["pixel"], [0.0065, 0.013])


@pytest.mark.parametrize(
    ("name", "harmless", "telling"),
    [
        ("instrument/detector/transformations/rx", np.zeros(9), np.arange(9) * 0.1),
        ("sample/x_translation", 5.0 * (KEYS == 1) + np.arange(9) * 1e-4, np.arange(9) * 0.1),
    ],
)
def test_what_is_not_applied_is_mentioned(name, harmless, telling):
    for value in (harmless, telling):
        with h5py.File("a.nx", "w") as file:
            add(add_entry(file), name, value, "mm")
        assert (name in run("info", "a.nx").stdout) == (value is telling)


@pytest.mark.parametrize(
    "axes", ["theta:y:x", "theta:x:y", "y:theta:x", "y:x:theta", "x:theta:y", "x:y:theta"]
)
def test_data_exchange_in_any_order_of_axes(axes):
    with h5py.File("a.h5", "w") as file:
        file["exchange/data"] = FRAMES.transpose(
            [["theta", "y", "x"].index(axis) for axis in axes.split(":")]
        )
        file["exchange/data"].attrs["axes"] = axes
        add(file, "exchange/theta", np.radians(np.arange(9) * 20) * 1000, "mrad")
    assert_array_equal(converted("a.h5"), FRAMES)
    assert_allclose(report("info", "a.h5")["scan"]["degrees"], [0, 160])


@pytest.mark.parametrize("prefix", ["", "data_"])
def test_nxdatas_scale_reaches_a_reconstruction(prefix):
    stored = np.rint(ball_projections() * 1e4 - 300).astype(np.int16)
    with h5py.File("a.nxs", "w") as file:
        group = file.create_group("entry/result")
        group.attrs["NX_class"] = "NXdata"
        group.update({"data": stored, f"{prefix}scaling_factor": 1e-4, f"{prefix}offset": 300})
    np.save("a.npy", (stored + 300) * 1e-4)
    assert_allclose(converted("a.nxs"), np.load("a.npy"), atol=1e-6)
    scan = write_scan()
    assert relative_error(reconstruct("a.nxs", "--scan", scan), reconstruct("a.npy", "--scan", scan)) < 1e-5


@pytest.mark.parametrize("source", ["source.h5", "."])
def test_a_virtual_dataset_needs_the_dataset_inside_its_source(source):
    holder = "a.h5" if source == "." else source
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    layout[:] = h5py.VirtualSource(source, "frames", FRAMES.shape)
    with h5py.File("a.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    with h5py.File(holder, "a") as file:
        file["frames"] = FRAMES
    assert_array_equal(converted("a.h5:/data"), FRAMES)
    with h5py.File(holder, "a") as file:
        del file["frames"]
    refused("info", "a.h5:/data", words=["has no frames"])


def test_matrices_overrule_the_roll_of_the_file():
    with h5py.File("a.nx", "w") as file:
        detector = add_entry(file)["instrument/detector"]
        add(detector, "transformations/rz", 2.0, "degree")
        file["entry"].attrs["NeXus_Coordinate_System"] = "McStas"
    ways = [(1, 0), (0, 1), (-1, 0), (0, -1)]
    Path("scan.toml").write_text(
        f"matrices = {[[[x, y, 0, 3.5], [0, 0, 1, 2.5], [0, 0, 0, 1]] for x, y in ways]}"
    )
    run("reconstruct", "a.nx", "--scan", "scan.toml", "-o", "rolled.npy")
    with h5py.File("a.nx", "r+") as file:
        del file["entry/instrument/detector/transformations"]
    run("reconstruct", "a.nx", "--scan", "scan.toml", "-o", "plain.npy")
    assert_array_equal(np.load("rolled.npy"), np.load("plain.npy"))
