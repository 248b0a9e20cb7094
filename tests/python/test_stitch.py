"""Stitching, on scans of a long phantom from its closed form, and on volumes that are cut from one."""

import functools
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import refused, report, run

import tomolith as tl

COLUMNS, ROWS, VIEWS, TO_AXIS, STEP = 64, 64, 120, 180.0, 40.0  # voxels are 1 mm
LENGTH = ROWS + 2 * int(STEP)
WHOLE = tl.Grid((COLUMNS, COLUMNS, LENGTH), 1.0)
# Of the second and third positions of the stage: 3 voxels, and half a degree.
SHIFTS = np.array([[0, 0, 0], [2, -1, 2], [-1, 2, -2]]) * 1.0 + [[0, 0, 0], [-0.3, -0.4, 0.04], [0.5, 0.2, 0]]
TURNS = Rotation.from_rotvec(np.array([[0, 0, 0], [0.3, 0, 0.4], [0, -0.4, -0.3]]), degrees=True)


@functools.cache
def phantom(seed=0):
    """A rod that is longer than the three scans, with grains and pores."""
    random = np.random.default_rng(seed)
    centres = random.uniform([-13, -11, -80], [13, 11, 80], (60, 3))
    sizes, values = random.uniform(1.5, 4, (60, 3)), random.choice([-0.01, 0.01, 0.02], 60)
    grains = [tl.Ellipsoid(v, r, centre=at) for v, r, at in zip(values, sizes, centres, strict=True)]
    return tl.Phantom([tl.Ellipsoid(0.02, (24, 20, 300), centre=(1, -1, 0)), *grains])


def cone(rows=ROWS, to_axis=TO_AXIS):
    degrees = -np.arange(VIEWS) * 360 / VIEWS  # as a sample that turns anticlockwise
    return tl.Scan.cone(
        columns=COLUMNS,
        rows=rows,
        pixel=2.0,
        degrees=degrees,
        source_to_axis=to_axis,
        source_to_detector=2 * to_axis,
    )


def pose(index):
    """From the frame of a part's scan to the phantom's. The first part is at the top."""
    return np.c_[TURNS[index].as_matrix(), SHIFTS[index] + [0, 0, (1 - index) * STEP]]


@functools.cache
def counts(index, photons, seed=0):
    views = cone().vectors.reshape(-1, 4, 3) @ pose(index)[:, :3].T
    views[:, :2] += pose(index)[:, 3]
    scan = tl.Scan.from_vectors(views.reshape(-1, 12), beam="cone", columns=COLUMNS, rows=ROWS)
    return tl.expose(phantom(seed).project(scan), photons, seed=index)


@functools.cache
def part(index, photons=50000, seed=0, mask=False):
    return tl.reconstruct(counts(index, photons, seed), cone(), air=photons, mask=mask)


@functools.cache
def truth():
    return phantom().volume(WHOLE)


@functools.cache
def long_scan(photons):
    """Its source is further off, so that its cone is no wider than a part's."""
    scan = cone(LENGTH, TO_AXIS * LENGTH / ROWS)
    return tl.reconstruct(tl.expose(phantom().project(scan), photons, seed=9), scan, WHOLE, air=photons)


def errors_by_slice(volume):
    """Within the field of view, and clear of the two ends' corners."""
    y, x = np.ogrid[:COLUMNS, :COLUMNS]
    return (volume - truth())[8:-8, np.hypot(x - 31.5, y - 31.5) < 27]


def rms(values, axis=None):
    return np.sqrt(np.mean(np.square(values), axis=axis))


def seam_of(volume, photons):
    """The worst jump between slices in the overlaps, of the error and of its mean, over a long scan's."""
    ours, theirs = (np.diff(errors_by_slice(each), axis=0) for each in (volume, long_scan(photons)))
    overlaps = np.r_[38:66, 78:106] - 8
    return (rms(ours, 1) / rms(theirs, 1))[overlaps].max(), np.abs(ours.mean(1))[overlaps].max() / np.abs(
        theirs.mean(1)
    ).max()


def assert_like_one_scan(volume, photons, record_property=lambda *_: None):
    ours, theirs = errors_by_slice(volume), errors_by_slice(long_scan(photons))
    ratios = rms(ours) / rms(theirs), (rms(ours, 1) / rms(theirs, 1)).max(), *seam_of(volume, photons)
    for name, value in zip(["error", "worst slice", "seam", "seam of the mean"], ratios, strict=True):
        record_property(f"{name} over one long scan's", value)
    assert np.all(np.less(ratios, [1.1, 1.25, 1.25, 1])), ratios


def on_whole(volume, placement):
    """The first part defines the frame, and lies one step up."""
    first = np.rint(WHOLE.placement[:, 3] - placement[:, 3] - [0, 0, STEP]).astype(int)[::-1]
    padded = np.pad(volume, 8)[tuple(slice(8 + at, None) for at in first)]
    return padded[:LENGTH, :COLUMNS, :COLUMNS]


def worst_misplacement(parts):
    corners = np.array([[x, y, z, 1] for x in (12, 51) for y in (12, 51) for z in (0, ROWS - 1)]).T
    own = np.vstack([cone().fit_grid().placement[:3] @ corners, np.ones(8)])
    return max(
        np.linalg.norm(
            np.array(found["placement"]) @ corners + [[0], [0], [STEP]] - pose(index) @ own, axis=0
        ).max()
        for index, found in enumerate(parts)
    )


@pytest.mark.parametrize("photons", [3000, 50000])
def test_three_scans_are_as_good_as_one(photons, device, record_property):
    parts, found = [part(index, photons) for index in range(3)], {}
    options = {"step": (0, 0, -STEP), "scans": cone(), "device": device}
    volume = on_whole(*tl.stitch(parts, cone().fit_grid(), report=found, **options))
    record_property("misplacement in voxels", worst_misplacement(found["parts"]))
    assert_like_one_scan(volume, photons, record_property)
    assert worst_misplacement(found["parts"]) < 0.3
    unregistered = on_whole(*tl.stitch(parts, cone().fit_grid(), registration=False, **options))
    assert rms(errors_by_slice(unregistered)) > 1.5 * rms(errors_by_slice(volume))
    abutted = np.concatenate([parts[2][:52], parts[1][12:52], parts[0][12:]])
    record_property("seam of abutted parts", seam_of(abutted, photons)[0])
    assert seam_of(abutted, photons)[0] > 2


@pytest.mark.parametrize("mask", [False, True])
def test_arrays_without_a_place_find_their_overlaps(mask, device):
    """Neither the cone's corners nor a zero rim may show."""
    found = {}
    volume, placement = tl.stitch([part(index, mask=mask) for index in range(3)], device=device, report=found)
    assert worst_misplacement(found["parts"]) < 0.3
    assert_like_one_scan(on_whole(volume, placement), 50000)


def skyscan(folder="scan", heights=(10, 10 + STEP, 10 + 2 * STEP), seeds=(0, 0, 0), hardening=0.0):
    """Its logs have the keys of real ones. Its images are seen from the detector, top row first."""
    Path(folder).mkdir()
    for index, height in enumerate(heights):
        prefix = f"fish_~{index:02}"
        keys = {
            "Filename Prefix": prefix,
            "Number Of Files": VIEWS,
            "Number Of Rows": ROWS,
            "Number Of Columns": COLUMNS,
            "Camera to Source (mm)": 2 * TO_AXIS,
            "Object to Source (mm)": TO_AXIS,
            "Image Pixel Size (um)": 1000,
            "Reference Intensity": 50000,
            "Rotation Step (deg)": 360 / VIEWS,
            "Rotation Direction": "CC",
            "Scanning position": f"{height:.3f} mm",
            "Number of connected scans": len(heights),
            "Current scan number": index + 1,
        }
        lines = "".join(f"{key}={value}\n" for key, value in keys.items())
        Path(folder, f"{prefix}.log").write_text(f"[Acquisition]\n{lines}")
        images = counts(index, 50000, seeds[index])
        images = images * np.exp(hardening * np.log(images / 50000) ** 2)
        tl.write(Path(folder, f"{prefix}########.tif"), images.astype(np.uint16)[:, ::-1, ::-1])
    shutil.copy(Path(folder, "fish_~00.log"), Path(folder, "fish_.log"))
    return folder


def test_connected_scans_give_one_volume(device, record_property):
    summary = report("reconstruct", skyscan(), "-o", "whole.tif", "--device", device, "--memory", "8M")
    whole = tl.read("whole.tif")
    assert_like_one_scan(whole, 50000, record_property)
    assert [each["neighbour"] for each in summary["parts"]] == [None, 0, 1]
    assert not any("connected" in line for line in summary["assumptions"] + summary["unapplied"])

    found = {}
    again = tl.reconstruct("whole.tif", slices=(40, 60), device=device, memory=8 << 20, report=found)
    assert np.abs(again - whole[40:60]).max() < 1e-4
    assert found["parts"][2]["degrees"] == pytest.approx(0.5, abs=0.2)
    refused("reconstruct", "scan", "--rotate", "0,0,5", "-o", "v.npy", words=["connected scans", "--rotate"])
    Path("scan/fish_~01.log").unlink()
    refused("reconstruct", "scan", "-o", "v.npy", words=["logs of 2 connected scans", "counts 3"])


def test_connected_scans_share_one_fit_of_the_hardening():
    """Their recipe has its numbers, which then serve every part."""
    summary = report("reconstruct", skyscan(hardening=0.15), "--hardening", "auto", "-o", "whole.nrrd")
    assert summary["options"]["hardening"] != "auto"
    assert np.abs(tl.reconstruct("whole.nrrd") - tl.read("whole.nrrd")).max() < 1e-6


def test_the_stage_may_count_downwards():
    assert_like_one_scan(tl.reconstruct(skyscan(heights=(2 * STEP, STEP, 0))), 50000)


def test_a_connected_scan_that_does_not_match_stays_at_its_height():
    with pytest.warns(UserWarning, match="fish_~02.log shows nothing that matches"):
        volume = tl.reconstruct(skyscan(seeds=(0, 0, 1)), size=(40, 40, LENGTH))
    assert rms(volume[72:-8] - truth()[72:-8, 12:52, 12:52]) < 1e-3


def test_files_know_their_corners_from_their_recipes(device):
    """Corners that are spoilt on purpose change nothing."""
    z, y, x = np.ogrid[:ROWS, :COLUMNS, :COLUMNS]
    unmeasured = np.abs(z - 31.5) > 32 * (1 - np.hypot(x - 31.5, y - 31.5) / TO_AXIS) + 1
    skyscan()
    for index in range(3):
        run("reconstruct", f"scan/fish_~0{index}.log", "-o", "part.nrrd", "--force", "--device", device)
        reader = tl.Reader("part.nrrd")
        noise = np.random.default_rng(index).normal(0, 0.1, reader.shape).astype(np.float32)
        spoilt = reader.read() + noise * (unmeasured & np.where(z < 32, index < 2, index > 0))
        tl.write(f"{index}.nrrd", spoilt, reader.grid, recipe=reader.recipe)
    summary = report("stitch", "0.nrrd", "1.nrrd", "2.nrrd", "-o", "whole.nrrd", "--device", device)
    assert worst_misplacement(summary["parts"]) < 0.3
    whole = tl.Reader("whole.nrrd")
    assert_like_one_scan(on_whole(whole.read(), whole.placement), 50000)


def test_volumes_that_do_not_match_are_refused():
    for name, volume in {"a": part(0), "b": part(1, seed=1), "far": part(2)}.items():
        np.save(f"{name}.npy", volume)
    refused("stitch", "a.npy", "b.npy", "-o", "v.npy", words=["a.npy and b.npy do not match", "--step"])
    refused("stitch", "a.npy", "far.npy", "-o", "v.npy", words=["a.npy and far.npy do not match"])
    refused("stitch", "a.npy", "b.npy", "--step", "0,0,-40", "-o", "v.npy", words=["do not match"])
    refused("stitch", "a.npy", "b.npy", "--step", "0,0,70", "-o", "v.npy", words=["b.npy does not overlap"])
    with pytest.raises(ValueError, match=r"do not match.*registration=False"):
        tl.stitch([part(0, seed=2), part(1, seed=22)], step=(0, 0, -STEP))
    refused("stitch", "a.npy", "-o", "v.npy", words=["2 to 256"])
    refused("stitch", "a.npy", "b.npy", "-o", "b.npy", "--force", words=["b.npy"])
    tl.write("hu.nrrd", part(1), cone().fit_grid(), unit="HU")
    tl.write("mu.nrrd", part(0), cone().fit_grid(), unit="1/mm")
    refused("stitch", "mu.nrrd", "hu.nrrd", "-o", "v.npy", words=["1/mm", "HU"])
    refused("stitch", "a.npy", "hu.nrrd", "-o", "v.npy", words=["hu.nrrd states its voxel size"])


def test_one_outline_around_other_details_is_refused():
    """The outline alone gives the registration a sharp peak."""
    z, y, x = np.ogrid[-1:1:48j, -1:1:48j, -1:1:48j]
    outline = ndimage.gaussian_filter(
        ((x / 0.8) ** 2 + ((y - 0.2 * x**3) / 0.5) ** 2 < 1) * np.ones_like(z), 1
    )
    collar = 1 + 0.1 * np.tanh(20 * z)
    first, second = (np.float32(outline * (collar + 0.1 * half)) for half in np.split(texture(96, 48, 48), 2))
    assert tl.register(second, first).uncertainty < 1
    with pytest.raises(ValueError, match="their details do not"):
        tl.stitch([first, second], step=(0, 0, 2))


def texture(*shape):
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 2)
    return (values / values.std()).astype(np.float32)


def test_a_mosaic_of_oblique_files_in_slabs(device):
    """Four tiles of one image, of which three are misplaced. One has a border of NaN."""
    image, names = texture(48, 120, 130), []
    where = np.c_[Rotation.from_rotvec([0.3, -0.2, 0.5]).as_matrix() * [0.5, 0.5, 0.8], [5, 6, 7]]
    for index, (y, x) in enumerate([(0, 0), (48, 54), (0, 54), (48, 0)]):
        tile, placement = image[:, y : y + 72, x : x + 76].copy(), where.copy()
        placement[:, 3] += where[:, :3] @ ([x, y, 0] + np.sign(index) * np.array([1.4, -2.3, 0.6]))
        tile[:, :, : 4 * (index == 2)] = np.nan
        tl.write(f"{index}.mha", tile, placement=placement)
        names.append(f"{index}.mha")
    run("stitch", *names, "-o", "slabs.mha", "--memory", "4M", "--device", device)
    whole, placement = tl.stitch(names, device=device)
    assert np.abs(placement - where).max() < 1e-6
    assert np.abs(whole - image).max() < 0.05
    assert np.abs(tl.read("slabs.mha") - whole).max() < 1e-2
    assert np.array_equal(whole[:, :40, :40], image[:, :40, :40])


def test_a_real_ct_in_parts(data, device, record_property):
    ct = tl.Reader(data / "medical/CT_pitch.nii.gz")
    image, _ = tl.regrid(ct, voxel=1.6, dtype="float32")
    cut = len(image) // 2
    volume, _ = tl.stitch([image[: cut + 10, :, 2:], image[cut - 10 :, :, :-2]], device=device)
    assert volume.shape == image.shape
    record_property("error", rms((volume - image)[:, :, 2:-2]) / image.std())
    assert rms((volume - image)[:, :, 2:-2]) < 0.01 * image.std()
