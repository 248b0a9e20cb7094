"""resample, against SciPy on noise and against SimpleITK on real volumes."""

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import refused, report, run

MODES = {
    "zero": "grid-constant",
    "clamp": "nearest",
    "mirror": "mirror",
    "reflect": "reflect",
    "wrap": "grid-wrap",
}
ORDERS = {"nearest": 0, "linear": 1, "cubic": 3}


@pytest.fixture
def sitk():
    return pytest.importorskip("SimpleITK")


def noise(*shape, seed=0, path="in.npy"):
    image = np.random.default_rng(seed).random(shape, dtype=np.float32)
    np.save(path, image)
    return image


def resample(*arguments, source="in.npy"):
    run("resample", source, *arguments, "-o", "out.npy", "--force")
    return np.load("out.npy")


def by_indices(matrix):
    np.savetxt("matrix.txt", matrix)
    return "--transform", "matrix.txt", "--coordinates", "index"


@pytest.mark.parametrize("boundary", MODES)
@pytest.mark.parametrize("interpolation", ORDERS)
def test_a_matrix_matches_scipy(interpolation, boundary, device):
    image = noise(17, 21, 40)
    matrix = (
        np.array([[1.21, 0.33, -0.17, -6.3], [-0.29, 1.37, 0.23, -1.7], [0.11, -0.19, 1.43, -4.1]]) * 1.0123
    )
    flags = "--interpolation", interpolation, "--boundary", boundary, "--fill", 0.25, "--device", device
    got = resample(*by_indices(matrix), *flags, "--no-smoothing")
    expected = ndimage.affine_transform(
        image.astype(float),
        matrix[::-1, 2::-1],
        matrix[::-1, 3],
        order=ORDERS[interpolation],
        mode=MODES[boundary],
        cval=0.25,
    )
    assert np.abs(got - expected).max() < 1e-5


@pytest.mark.parametrize("boundary", MODES)
def test_shrinking_smooths_first(boundary, device):
    image = noise(16, 36, 40)
    got = resample(
        "--size", "10,12,16", "--boundary", boundary, "--interpolation", "cubic", "--device", device
    )
    smooth = ndimage.gaussian_filter(image.astype(float), (0, 1, 1.5), mode=MODES[boundary])
    expected = ndimage.zoom(smooth, (1, 1 / 3, 1 / 4), mode=MODES[boundary], grid_mode=True)
    assert np.abs(got - expected).max() < 1e-5


@pytest.mark.parametrize("boundary", ["zero", "box"])
@pytest.mark.parametrize("interpolation", ORDERS)
def test_a_zoom_that_ends_on_the_edge_gives_the_edge(interpolation, boundary, device):
    image = noise(4, 8, 26)
    size = np.array([188, 50, 44])  # 25 / 187 * 187 rounds to just past 25
    matrix = np.c_[np.diag((np.array(image.shape[::-1]) - 1) / (size - 1)), np.zeros(3)]
    flags = "--interpolation", interpolation, "--boundary", boundary, "--fill", -1, "--device", device
    got = resample(*by_indices(matrix), "--size", ",".join(map(str, size)), *flags)
    corners = np.ix_([0, -1], [0, -1], [0, -1])
    assert np.abs(got[corners] - image[corners]).max() < 1e-5


@pytest.mark.parametrize("voxel", [0.3, 1.7, 4])
@pytest.mark.parametrize("interpolation", ORDERS)
def test_a_new_voxel_size_leaves_no_rim(interpolation, voxel):
    np.save("in.npy", np.full((9, 10, 11), 1000, np.int16))
    got = resample("--voxel", voxel, "--interpolation", interpolation)
    assert got.dtype == np.int16
    assert got.shape == tuple(int(n / voxel + 0.5) for n in (9, 10, 11))
    assert (got == 1000).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint64, np.float64])
def test_nearest_never_invents_a_label(dtype, device):
    top = 2**40 if dtype == np.float64 else np.iinfo(dtype).max
    labels = np.array([0, 3, top - 2, top], dtype)
    np.save("in.npy", np.random.default_rng(0).choice(labels, (12, 13, 14)))
    got = resample("--rotate", "10,20,30", "--voxel", 1.9, "--interpolation", "nearest", "--device", device)
    assert got.dtype == dtype
    assert np.array_equal(np.unique(got), labels)


@pytest.mark.parametrize("interpolation", ["linear", "label-linear"])
def test_a_spline_of_linear_coefficients_is_a_matrix(interpolation, device):
    noise(12, 14, 16)
    slant = np.array([[0.1, 0.21, 0, 0.33], [-0.17, 0, 0.05, 1.21], [0, 0.13, -0.1, -0.77]])
    z, y, x = np.mgrid[-30:31:10, -30:31:10, -30:31:10].reshape(3, -1)
    parameters = " ".join(map(str, (slant @ [x, y, z, np.ones_like(x)]).ravel()))
    with open("spline.tfm", "w") as file:
        file.write(f"Transform: BSplineTransform_double_3_3\nParameters: {parameters}\n")
        file.write("FixedParameters: 7 7 7 -30 -30 -30 10 10 10 1 0 0 0 1 0 0 0 1\n")
    np.savetxt("matrix.txt", slant + np.eye(3, 4))
    flags = "--interpolation", interpolation, "--no-smoothing", "--boundary", "clamp", "--device", device
    bent, straight = (resample("--transform", name, *flags) for name in ("spline.tfm", "matrix.txt"))
    # Rounding may decide a tie between labels.
    assert np.mean(np.abs(bent - straight) > 1e-5) <= (0 if interpolation == "linear" else 0.03)


def test_integers_round_and_saturate(device):
    np.save("in.npy", np.random.default_rng(0).choice(np.array([0, 255], np.uint8), (8, 9, 40)))
    flags = "--voxel", 0.7, "--interpolation", "cubic", "--device", device
    floats = resample(*flags, "--type", "float32")
    assert floats.min() < -1
    assert floats.max() > 256
    assert np.array_equal(resample(*flags), np.rint(floats).clip(0, 255).astype(np.uint8))


def test_a_quarter_turn_takes_x_to_y(device):
    image = noise(5, 6, 6)
    assert np.array_equal(
        resample("--rotate", "0,0,90", "--device", device), image.transpose(0, 2, 1)[..., ::-1]
    )


def test_a_picture_stays_a_picture(device):
    image = noise(20, 30)
    got = resample("--voxel", 0.5, "--interpolation", "cubic", "--boundary", "reflect", "--device", device)
    assert np.abs(got - ndimage.zoom(image.astype(float), 2, mode="reflect", grid_mode=True)).max() < 1e-5


def test_each_channel_moves_alone(device):
    image = noise(6, 7, 8, 3)
    got = resample("--size", "16,14,12", "--device", device)
    assert (
        np.abs(got - ndimage.zoom(image, (2, 2, 2, 1), order=1, mode="nearest", grid_mode=True)).max() < 1e-5
    )


def test_slabs_leave_no_seams():
    image = noise(9, 4, 4)
    got = resample("--size", "512,512,72", "--type", "float32", "--device", "cpu")[:, 200, 300]
    at = [(np.arange(72) + 0.5) / 8 - 0.5, np.full(72, 200.5 / 128 - 0.5), np.full(72, 300.5 / 128 - 0.5)]
    assert np.abs(got - ndimage.map_coordinates(image, at, order=1, mode="nearest")).max() < 1e-5


def test_displacements_in_voxels(device):
    image = noise(10, 11, 12)
    field = np.random.default_rng(1).normal(0, 2, (10, 11, 12, 3)).astype(np.float32)
    field[3, 4, 5, 1] = np.nan
    np.save("field.npy", field)
    flags = "--coordinates", "index", "--boundary", "mirror", "--fill", 9, "--device", device
    got = resample("--displacement", "field.npy", *flags)
    at = np.indices(image.shape) + np.moveaxis(np.nan_to_num(field), -1, 0)[::-1]
    expected = ndimage.map_coordinates(image, at, order=1, mode="mirror")
    expected[3, 4, 5] = 9
    assert np.abs(got - expected).max() < 1e-5


def compare_with_itk(sitk, source, flags, transform, interpolation, device):
    """Returns both images, and the error as a share of the input's range."""
    flags = *flags, "--interpolation", interpolation, "--type", "float32", "--device", device
    run("resample", source, *flags, "-o", "out.nrrd", "--force")
    image, got = sitk.ReadImage(source, sitk.sitkFloat64), sitk.ReadImage("out.nrrd")
    kind = {"nearest": sitk.sitkNearestNeighbor, "linear": sitk.sitkLinear, "cubic": sitk.sitkBSpline}
    expected = sitk.Resample(image, got, transform, kind[interpolation])
    difference = sitk.GetArrayFromImage(got) - sitk.GetArrayFromImage(expected)
    return image, got, np.abs(difference).max() / np.ptp(sitk.GetArrayViewFromImage(image))


def centre_of(image):
    return np.array(image.TransformContinuousIndexToPhysicalPoint([(n - 1) / 2 for n in image.GetSize()]))


def rigid(sitk, image, degrees, shift=(0, 0, 0)):
    matrix = Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
    return sitk.AffineTransform(matrix.ravel().tolist(), shift, centre_of(image).tolist())


@pytest.mark.parametrize("interpolation", ORDERS)
def test_an_itk_transform_matches_simpleitk(sitk, data, interpolation, device, record_property):
    source = data / "medical/head.mha"
    transform = rigid(sitk, sitk.ReadImage(source), (11, -23, 37), (5.1, -3.2, 2.3))
    sitk.WriteTransform(transform, "move.tfm")
    image, got, error = compare_with_itk(
        sitk, source, ["--transform", "move.tfm"], transform, interpolation, device
    )
    record_property("error", error)
    assert error < 1e-5
    for name in ("GetSize", "GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(got, name)() == pytest.approx(getattr(image, name)())


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_an_oblique_volume_turns_onto_new_voxels(sitk, data, interpolation, device, record_property):
    source = data / "medical/CT_pitch.nii.gz"
    undo = rigid(sitk, sitk.ReadImage(source), (5, 10, 15)).GetInverse()
    flags = "--voxel", 2.9, "--rotate", "5,10,15", "--no-smoothing"
    image, got, error = compare_with_itk(sitk, source, flags, undo, interpolation, device)
    record_property("error", error)
    assert error < 1e-5
    assert got.GetSpacing() == pytest.approx([2.9] * 3)
    assert got.GetDirection() == pytest.approx(image.GetDirection(), abs=1e-6)
    assert centre_of(got) == pytest.approx(centre_of(image), abs=1e-4)


def test_a_tilted_gantry_gets_right_angles(sitk, data):
    source = data / "medical/tilted_dicom"
    run("convert", source, "-o", "sheared.nrrd")
    flags = "--voxel", 2, "--type", "float32", "--no-smoothing", "--fill", "nan"
    run("resample", source, *flags, "-o", "out.nrrd")
    image, got = sitk.ReadImage("sheared.nrrd", sitk.sitkFloat64), sitk.ReadImage("out.nrrd")
    direction, values = np.reshape(got.GetDirection(), (3, 3)), sitk.GetArrayFromImage(got)
    assert direction.T @ direction == pytest.approx(np.eye(3), abs=1e-6)
    assert direction[:, :2] == pytest.approx(np.reshape(image.GetDirection(), (3, 3))[:, :2], abs=1e-6)
    expected = sitk.GetArrayFromImage(sitk.Resample(image, got, defaultPixelValue=np.nan))
    assert values == pytest.approx(
        expected, abs=1e-5 * np.ptp(sitk.GetArrayViewFromImage(image)), nan_ok=True
    )
    cell = abs(np.linalg.det(np.reshape(image.GetDirection(), (3, 3)))) * np.prod(image.GetSpacing())
    assert np.isfinite(values).sum() * 8 == pytest.approx(cell * np.prod(image.GetSize()), rel=0.07)


def test_a_fill_that_the_type_cannot_hold_gets_a_warning():
    np.save("in.npy", np.ones((4, 4, 4), np.uint16))
    assert "becomes 0" in run("resample", "in.npy", "--fill", -1000, "-o", "a.npy").stderr
    assert "warning" not in run("resample", "in.npy", "--fill", 1000, "-o", "b.npy").stderr


def other_grid(sitk, image, values, spacing):
    grid = sitk.GetImageFromArray(values)
    grid.SetSpacing(spacing)
    grid.SetDirection(Rotation.from_euler("xz", (20, 100), degrees=True).as_matrix().ravel().tolist())
    grid.SetOrigin((centre_of(image) - centre_of(grid)).tolist())
    return grid


@pytest.mark.parametrize("like", [False, True])
def test_a_displacement_field_matches_simpleitk(sitk, data, like, device):
    source = data / "medical/head.mha"
    image = sitk.ReadImage(source)
    field = other_grid(sitk, image, np.random.default_rng(0).normal(0, 3, (14, 15, 16, 3)), (9.1, 8.3, 7.7))
    sitk.WriteImage(field, "field.nrrd")
    grid = other_grid(sitk, image, np.zeros((30, 31, 32), np.uint8), (5.3, 4.9, 4.1)) if like else field
    sitk.WriteImage(grid, "grid.nrrd")
    move = rigid(sitk, image, (3, 4, 5))
    sitk.WriteTransform(move, "move.tfm")
    both = sitk.CompositeTransform([move, sitk.DisplacementFieldTransform(sitk.Image(field))])
    flags = ["--displacement", "field.nrrd", "--transform", "move.tfm", "--no-smoothing"]
    _, got, error = compare_with_itk(
        sitk, source, flags + ["--like", "grid.nrrd"] * like, both, "linear", device
    )
    assert error < 1e-5
    assert got.GetSize() == grid.GetSize()
    assert got.GetOrigin() == pytest.approx(grid.GetOrigin())
    assert got.GetDirection() == pytest.approx(grid.GetDirection())


def test_the_report():
    noise(8, 8, 8)
    summary = report("resample", "in.npy", "--size", "2,4,8", "-o", "out.npy")
    assert summary["voxel"] == [4, 2, 1]
    assert summary["smoothing"] == [1.5, 0.5, 0]
    assert (summary["interpolation"], summary["boundary"]) == ("linear", "box")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--transform flat.txt", ["flat.txt", "singular"]),
        ("--voxel 1e-9", ["voxels along x"]),
        ("--size 100000", ["limit"]),
        ("--like missing.npy", ["missing.npy"]),
        ("--displacement in.npy", ["3 components"]),
        ("--displacement field.npy", ["field.npy", "2 x 2 x 2"]),
        ("--fill air", ["--fill", "air"]),
        ("--fill nan --boundary zero", ["box"]),
        ("--precision texture --device cpu", ["GPU"]),
        ("--layout spiral", ["spiral"]),
    ],
)
def test_refusals(flags, words):
    noise(4, 4, 4)
    noise(2, 2, 2, 3, path="field.npy")
    np.savetxt("flat.txt", [[1, 2, 3, 0], [2, 4, 6, 0], [0, 0, 1, 0]])
    refused("resample", "in.npy", *flags.split(), "-o", "out.npy", words=words)
