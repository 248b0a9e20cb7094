"""Deformations, smooth labels and time series, by the command and Python, against SimpleITK and nibabel."""

import numpy as np
import pytest
from medical import MIRRORED, OBLIQUE, TO_RAS, nibabel, placement, rotation, save_itk, sitk
from scipy import ndimage
from support import refused, report, run

import tomolith as tl

FIXED = placement(rotation(1) * [0.9, 0.7, 1.6], (-12, 29, 8))


def smooth_noise(*shape, seed=0):
    values = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), 1.5)
    return (values / values.std()).astype(np.float32)


def labels(*shape):
    return np.array([0, 7, 3, 200], np.uint8)[np.digitize(smooth_noise(*shape), [-0.5, 0, 0.6])]


def save_deformation(like, path="t.tfm"):
    """A turn and a scale around a B-spline, which moves voxels by about a millimetre."""
    spline = sitk.BSplineTransformInitializer(like, [3] * like.GetDimension())
    spline.SetParameters(np.random.default_rng(1).uniform(-3, 3, spline.GetNumberOfParameters()))
    centre = like.TransformContinuousIndexToPhysicalPoint(np.array(like.GetSize()) / 2)
    scale = sitk.ScaleTransform(len(centre), [0.9, 1.05, 1.1][: len(centre)])
    scale.SetCenter(centre)
    turn = (
        sitk.Euler3DTransform(centre, 0.1, -0.05, 0.2)
        if len(centre) == 3
        else sitk.Euler2DTransform(centre, 0.2)
    )
    transform = sitk.CompositeTransform([turn, spline, scale])
    sitk.WriteTransform(transform, path)
    return transform


def by_itk(moving, fixed, transform, interpolator=sitk.sitkLinear, fill=0):
    return sitk.GetArrayFromImage(sitk.Resample(sitk.ReadImage(moving), fixed, transform, interpolator, fill))


def by_command(*arguments):
    run("resample", *arguments, "--no-smoothing", "-o", "out.mha", "--force")
    return sitk.GetArrayFromImage(sitk.ReadImage("out.mha"))


@pytest.fixture
def fixed():
    return sitk.ReadImage(save_itk("fixed.mha", np.zeros((21, 24, 27), np.uint8), FIXED))


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_a_composite_with_a_spline(interpolation, fixed, device):
    moving = save_itk("moving.mha", smooth_noise(18, 28, 30))
    interpolator = sitk.sitkLinear if interpolation == "linear" else sitk.sitkBSpline
    expected = by_itk(moving, fixed, save_deformation(fixed), interpolator)
    assert 0.3 < np.mean(expected != 0) < 1
    flags = "--transform", "t.tfm", "--interpolation", interpolation, "--device", device
    assert np.abs(by_command(moving, "--like", "fixed.mha", *flags) - expected).max() < 2e-5
    options = {"interpolation": interpolation, "smoothing": 0, "device": device}
    values, _ = tl.regrid(tl.Reader(moving), like=tl.Reader("fixed.mha"), transform="t.tfm", **options)
    assert np.abs(values - expected).max() < 2e-5


def test_a_field_on_its_own_grid_acts_before_the_transform(fixed, device):
    moving = save_itk("moving.mha", smooth_noise(18, 28, 30))
    vectors = np.random.default_rng(2).uniform(-2, 2, (5, 6, 7, 3))
    where = placement(rotation(1) * [3, 2.5, 6], (-11.3, 28.2, 8.1))
    field = sitk.DisplacementFieldTransform(sitk.ReadImage(save_itk("field.mha", vectors, where)))
    expected = by_itk(moving, fixed, sitk.CompositeTransform([save_deformation(fixed, "t.h5"), field]))
    flags = "--transform", "t.h5", "--displacement", "field.mha", "--device", device
    assert np.abs(by_command(moving, "--like", "fixed.mha", *flags) - expected).max() < 2e-5
    options = {
        "like": tl.Reader("fixed.mha"),
        "transform": tl.Transform("t.h5"),
        "smoothing": 0,
        "device": device,
    }
    for given in (
        {"displacement": tl.Reader("field.mha")},
        {"displacement": vectors, "displacement_placement": where},
    ):
        assert np.abs(tl.regrid(tl.Reader(moving), **given, **options)[0] - expected).max() < 2e-5


def test_a_picture_is_deformed_in_its_plane():
    picture = sitk.GetImageFromArray(smooth_noise(30, 34))
    sitk.WriteImage(picture, "moving.mha")
    expected = by_itk("moving.mha", picture, save_deformation(picture))
    assert np.abs(by_command("moving.mha", "--transform", "t.tfm") - expected).max() < 2e-5
    flags = "--transform", "t.tfm", "--coordinates", "index", "-o", "a.mha"
    refused("resample", "moving.mha", *flags, words=["t.tfm", "not affine"])


def test_labels_vote_as_in_itk(fixed, device):
    moving = save_itk("moving.mha", labels(18, 28, 30))
    transform = save_deformation(fixed)
    expected = by_itk(moving, fixed, transform, sitk.sitkLabelLinear, 9)
    assert np.mean(expected != by_itk(moving, fixed, transform, sitk.sitkNearestNeighbor, 9)) > 0.02
    flags = "--transform", "t.tfm", "--interpolation", "label-linear", "--fill", 9, "--device", device
    options = {"transform": "t.tfm", "interpolation": "label-linear", "fill": 9}
    for values in (
        by_command(moving, "--like", "fixed.mha", *flags),
        tl.regrid(tl.Reader(moving), like=tl.Reader("fixed.mha"), **options)[0],
    ):
        assert values.dtype == np.uint8
        assert np.array_equal(values, expected)


def test_a_tie_goes_to_the_lowest_label_of_any_size():
    image = sitk.GetImageFromArray(labels(8, 9, 10))
    half = sitk.TranslationTransform(3, (0.5, 0, 0.5))
    expected = sitk.GetArrayFromImage(sitk.Resample(image, half, sitk.sitkLabelLinear))[:-1, :, :-1]
    for dtype, least in (np.uint8, 0), (np.uint64, 2**63), (np.int64, -(2**62)), (np.float32, -50):
        given = labels(8, 9, 10).astype(dtype) + dtype(least)
        matrix = placement(np.eye(3), half.GetOffset())
        values, _ = tl.regrid(given, np.eye(4), transform=matrix, interpolation="label-linear")
        assert np.array_equal(values[:-1, :, :-1] - dtype(least), expected)


@pytest.mark.parametrize("interpolation", ["linear", "label-linear"])
def test_a_deformation_in_slabs_equals_the_whole(interpolation, device):
    values = np.tile(labels(40, 40, 40), (3, 3, 4)).astype(np.float32)
    save_deformation(sitk.ReadImage(save_itk("moving.mha", values)))
    flags = "moving.mha", "--transform", "t.tfm", "--interpolation", interpolation, "--device", device
    assert np.abs(by_command(*flags, "--memory", "8M") - by_command(*flags)).max() < 1e-3


def save_series(path, values, slope=None):
    image = nibabel.Nifti1Image(values.T, TO_RAS @ OBLIQUE)
    image.header.set_zooms((*image.header.get_zooms()[:3], 720.5))
    image.header.set_xyzt_units("mm", "msec")
    image.header["toffset"] = 12
    image.header.set_slope_inter(slope, slope)
    image.to_filename(path)
    return path


def load_series(path):
    image = nibabel.load(path)
    assert image.header.get_zooms()[3] == 720.5
    assert image.header.get_xyzt_units() == ("mm", "msec")
    assert image.header["toffset"] == 12
    return image.get_fdata().T, TO_RAS @ image.affine


@pytest.mark.parametrize("name", ["in.nii", "in.nii.gz"])
def test_a_time_series_is_resampled_volume_by_volume(name, fixed, device):
    series = np.stack([smooth_noise(18, 28, 30, seed=seed) for seed in range(3)])
    transform = save_deformation(fixed)
    expected = np.stack([by_itk(save_itk("one.nii", volume), fixed, transform) for volume in series])
    flags = "--like", "fixed.mha", "--transform", "t.tfm", "--no-smoothing", "--device", device
    run("resample", save_series(name, series), *flags, "-o", f"out-{name}")
    values, where = load_series(f"out-{name}")
    assert np.abs(values - expected).max() < 1e-4  # the header holds its placement as floats
    assert np.abs(where - FIXED).max() < 1e-5
    options = {"like": tl.Reader(f"out-{name}"), "transform": "t.tfm", "smoothing": 0, "device": device}
    assert np.abs(tl.regrid(tl.Reader(name), **options)[0] - expected).max() < 1e-4


def test_a_time_series_is_read_converted_and_written():
    stored = np.random.default_rng(0).integers(0, 99, (4, 5, 6, 7), np.int16)
    real, reader = 0.5 * stored + 0.5, tl.Reader(save_series("in.nii.gz", stored, 0.5))
    assert (reader.time_step, reader.time_start, reader.time_unit) == (720.5, 12, "ms")
    assert reader.shape == real.shape
    assert reader.grid.size == (7, 6, 5)
    assert np.array_equal(reader.read(), real)
    for key in (
        np.s_[2, -1, 1:4:2, 3:3, ...],
        np.s_[(1, 2), (..., 3), (slice(None, None, -1), 1, slice(2, 5))],
    ):
        assert all(np.array_equal(reader[each], real[each]) for each in key)
    assert report("info", "in.nii.gz")["array"]["time"] == {
        "volumes": 4,
        "step": 720.5,
        "start": 12,
        "unit": "ms",
    }

    run("convert", "in.nii.gz", "-o", "out.nii")
    assert np.array_equal(load_series("out.nii")[0], real)
    tl.write("ours.nii", real, placement=MIRRORED, time_step=720.5, time_start=12, time_unit="ms")
    values, where = load_series("ours.nii")
    assert np.array_equal(values, real)
    assert np.abs(where - MIRRORED).max() < 1e-5
    refused("convert", "in.nii.gz", "-o", "out.nrrd", words=["out.nrrd", "series of volumes"])
    with pytest.raises(ValueError, match="unit of time"):
        tl.write("other.nii", real, time_step=1, time_unit="weeks")
