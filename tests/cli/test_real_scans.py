"""Measured scans against slices that were reconstructed independently."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from support import converted, positions, reconstruct, relative_error, report, write_scan


def correlation(image, reference):
    """Within 0.42 of the width from the centre, since padding changes the rim."""
    axis = positions(len(reference))
    inside = np.hypot(axis, axis[:, None]) < 0.42 * len(reference)
    return np.corrcoef(image[inside], reference[inside])[0, 1]


@pytest.mark.parametrize(("name", "index"), [("tooth", 0), ("wire", 90)])
def test_a_real_scan_matches_its_reference(data, device, name, index, record_property):
    volume = reconstruct(data / name / "scan.toml", "--device", device)
    figure = correlation(volume[index], np.load(data / name / "reference.npy"))
    record_property("correlation", figure)
    assert np.isfinite(volume).all()
    assert figure >= 0.99


def blurred(image):
    for _ in range(4):
        image = (image[1:, 1:] + image[1:, :-1] + image[:-1, 1:] + image[:-1, :-1]) / 4
    return image


@pytest.mark.parametrize(("name", "index"), [("tooth", 0), ("wire", 90), ("neutron", 0)])
def test_a_real_scan_looks_the_same_by_gridding(data, device, name, index, record_property):
    """They differ in the finest noise, which a slight blur takes away. Gridding has no more of it."""
    source = [data / name / "scan.toml"]
    if name == "neutron":
        scan = write_scan(detector="axis_column = 244.95", angles=f"range = {360 * 459 / 458}")
        source = [data / "neutron/sinogram.tif", "--scan", scan]
    flags = [*source, "--device", device, "--slices", f"{index}:{index + 1}", "--backprojection"]
    direct, fourier = (reconstruct(*flags, path)[0] for path in ("direct", "fourier"))
    figure = relative_error(blurred(fourier), blurred(direct))
    record_property("blurred difference", figure)
    record_property("correlation", correlation(fourier, direct))
    assert figure < 0.01
    assert correlation(fourier, direct) > 0.998
    assert fourier.mean() == pytest.approx(direct.mean(), rel=1e-3)
    assert 0.9 < np.diff(fourier).std() / np.diff(direct).std() <= 1


def test_an_hdf5_file_needs_only_its_axis(data):
    volume = reconstruct(data / "tooth/tooth.h5", "--axis-column", 295.8, "--slices", "0:1")
    assert correlation(volume[0], np.load(data / "tooth/reference.npy")) >= 0.99


def test_the_nexus_file_opens(data):
    info = report("info", data / "nexus/k11-18014.nxs")
    assert info["scan"]["degrees"] == pytest.approx([90, 270], abs=0.01)
    assert info["projections"]["shape"] == [3001, 22, 26]
    assert info["flats"]["shape"] == info["darks"]["shape"] == [100, 22, 26]
    assert np.isfinite(reconstruct(data / "nexus/k11-18014.nxs")).all()


def test_a_scan_without_flats_says_what_it_took_for_air(data):
    scan = write_scan(detector="axis_column = 244.95", angles=f"range = {360 * 459 / 458}")
    summary = report("reconstruct", data / "neutron/sinogram.tif", "--scan", scan, "-o", "v.npy")
    assert summary["values"] == "intensities"
    assert summary["air"] == pytest.approx(46900, rel=0.02)


def test_a_cone_beam_scan_from_jpeg_files_as_they_are_named(data, record_property):
    """Ten of its rows are also in one TIFF stack, uncropped, flipped and without JPEG's losses."""
    stack = data / "fuse/whole_rows.tif"
    rows, expected = (
        converted(data / "fuse/projections")[:, ::-1][:, 210:220],
        tifffile.imread(stack)[..., 340:660],
    )
    nearest = [np.abs(expected - view).mean((1, 2)).argmin() for view in rows.astype(np.float32)]
    assert nearest == list(range(226))

    grid = ["--size", "200,200,1", "--voxel", 0.01375, "--centre", "0,0,-3.2"]
    Path("rows.toml").write_text(
        'beam = "cone"\nsource_to_axis = 70\nsource_to_detector = 112\n'
        "[detector]\npixel = 0.022\naxis_column = 497.8\ncentral_row = 237.5\n[data]\nair = 255\n"
    )
    reference = reconstruct(stack, "--scan", "rows.toml", *grid)[0]
    assert reference.max() == pytest.approx(3.33, abs=0.02)  # the wire
    figure = correlation(reconstruct(data / "fuse/scan.toml", *grid)[0], reference)
    record_property("correlation", figure)
    assert figure >= 0.98
