"""sample, lerp and blend, against SciPy and closed forms."""

from pathlib import Path

import numpy as np
import pytest
from scipy import ndimage
from support import refused, run
from test_resample import MODES, ORDERS, noise


def result_of(*arguments):
    run(*arguments, "-o", "out.npy", "--force")
    return np.load("out.npy")


def sample(points, *flags, source="in.npy"):
    np.save("points.npy", points)
    return result_of("sample", source, "--points", "points.npy", *flags)


@pytest.mark.parametrize("boundary", MODES)
@pytest.mark.parametrize("interpolation", ORDERS)
@pytest.mark.parametrize("shape", [(33,), (14, 19), (12, 13, 15)])
def test_points_match_scipy(shape, interpolation, boundary, device):
    image = noise(*shape)
    points = np.random.default_rng(1).uniform(-20, 50, (3000, len(shape)))
    points[::2] = points[::2] / 4 + 3
    got = sample(
        points, "--interpolation", interpolation, "--boundary", boundary, "--fill", 0.5, "--device", device
    )
    expected = ndimage.map_coordinates(
        image.astype(float), points.T[::-1], order=ORDERS[interpolation], mode=MODES[boundary], cval=0.5
    )
    assert got.shape == (3000,)
    assert np.abs(got - expected).max() < 1e-5


@pytest.mark.parametrize("interpolation", ["linear", "cubic"])
def test_gradients_match_differences_of_scipy(interpolation, device):
    image = noise(12, 13, 15).astype(float)
    points = np.random.default_rng(1).uniform(-1, 1, (200, 3))
    flags = "--interpolation", interpolation, "--boundary", "mirror", "--device", device
    got = sample(points, "--coordinates", "normalized", "--gradients", "slopes.npy", *flags)

    def read(at):
        indices = ((at + 1) * image.shape[::-1] - 1) / 2
        return ndimage.map_coordinates(image, indices.T[::-1], order=ORDERS[interpolation], mode="mirror")

    slopes = np.stack([(read(points + step) - read(points - step)) / 2e-7 for step in 1e-7 * np.eye(3)], -1)
    assert np.abs(got - read(points)).max() < 1e-5
    assert np.abs(np.load("slopes.npy") - slopes).max() < 1e-5 * 15


def test_world_points_match_simpleitk(data, device):
    sitk = pytest.importorskip("SimpleITK")
    source = data / "medical/CT_pitch.nii.gz"
    image = sitk.ReadImage(source, sitk.sitkFloat64)
    indices = np.random.default_rng(0).random((300, 3)) * (np.array(image.GetSize()) - 1)
    points = [image.TransformContinuousIndexToPhysicalPoint(index.tolist()) for index in indices]
    got = sample(points, "--coordinates", "world", "--device", device, source=source)
    expected = [image.EvaluateAtPhysicalPoint(point) for point in points]
    assert np.abs(got - expected).max() < 1e-5 * np.ptp(sitk.GetArrayViewFromImage(image))


@pytest.mark.parametrize("boundary", ["zero", "clamp", "wrap"])
def test_a_point_that_is_not_finite_gives_the_fill(boundary, device):
    image = noise(3, 4, 5)
    Path("points.txt").write_text("nan 1 1\n1 inf 1\n4 3 2\n")
    flags = "--boundary", boundary, "--fill", -7, "--device", device
    assert result_of("sample", "in.npy", "--points", "points.txt", *flags).tolist() == [
        -7,
        -7,
        image[2, 3, 4],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "1.5 2 0.25\n3 1 2",
        "\ufeffX,Y,Z\r\n1.5,2,0.25\r\n\r\n3,1,2\r\n,,\r\n",
        "My landmarks\nx;y;z\n1,5;2;0,25\n3;1;2\n",
        '# picked by hand\n"1.5"\t"2"\t"0.25"\r3\t1\t2 # the second\r',
        "[(1.5, 2, 0.25),\n (3, 1, 2)]\n",
    ],
)
def test_points_as_people_type_them(text):
    noise(3, 4, 5)
    Path("points.csv").write_bytes(text.encode())
    run("sample", "in.npy", "--points", "points.csv", "-o", "values.csv")
    assert np.array_equal(np.loadtxt("values.csv", np.float32), sample([[1.5, 2, 0.25], [3, 1, 2]]))


def test_whole_numbers_in_a_picture_with_channels():
    image = noise(1, 4, 5, 3)
    Path("points.csv").write_text("1,2\n4,3\n")
    run("sample", "in.npy", "--points", "points.csv", "-o", "values.csv")
    assert np.array_equal(np.loadtxt("values.csv", np.float32, delimiter=","), image[0, [2, 3], [1, 4]])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y,z\n", ["no numbers"]),
        ("1 2 3\n1 2\n", ["line 2", "3"]),
        ("1 2 3\n1 two 3\n", ["line 2", "two"]),
        ("1 2\n", ["x, y and z"]),
        ("0 1 2 3\n", ["4 numbers"]),
    ],
)
def test_bad_points(text, words):
    noise(3, 4, 5)
    Path("points.txt").write_text(text)
    refused("sample", "in.npy", "--points", "points.txt", "-o", "out.npy", words=["points.txt", *words])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16])
def test_the_ends_of_a_lerp_are_exact(dtype, device):
    a, b = (np.random.default_rng(0).normal(size=(2, 3, 5, 37)) * [[[[1e-3]]], [[[1e3]]]]).astype(dtype)
    a[0, 0, 0], b[0, 0, 1] = np.inf, np.nan
    np.save("a.npy", a)
    np.save("b.npy", b)
    for at, expected in enumerate((a, b)):
        got = result_of("lerp", "a.npy", "b.npy", "--at", at, "--device", device)
        np.testing.assert_array_equal(got, expected, strict=True)


def test_a_lerp_of_integers_rounds(device):
    np.save("a.npy", np.array([0, 10, 255], np.uint8))
    np.save("b.npy", np.array([3, 0, 0], np.uint8))
    assert result_of("lerp", "a.npy", "b.npy", "--at", 0.3, "--device", device).tolist()[:2] == [1, 7]
    assert result_of("lerp", "a.npy", "b.npy", "--at", -1, "--device", device).tolist() == [0, 20, 255]


def test_a_series_of_files_or_of_frames(device):
    series = noise(4, 6, 7)
    names = [f"{i}.npy" for i in range(4)]
    for name, item in zip(names, series, strict=True):
        np.save(name, item)
    at = np.random.default_rng(2).uniform(0, 3, (6, 7)).astype(np.float32)
    np.save("at.npy", at)
    each = ndimage.map_coordinates(series, [at, *np.indices(at.shape)], order=1)
    for inputs in (names, ["in.npy"]):
        got = result_of("lerp", *inputs, "--at", 2.25, "--device", device)
        assert got == pytest.approx(0.75 * series[2] + 0.25 * series[3], abs=1e-6)
        assert result_of("lerp", *inputs, "--at-each", "at.npy", "--device", device) == pytest.approx(
            each, abs=1e-6
        )


def test_a_lerp_keeps_its_place_and_refuses_two(data):
    sitk = pytest.importorskip("SimpleITK")
    source = data / "medical/head.mha"
    run("lerp", source, source, "--at", 0.5, "-o", "same.nrrd")
    image, got = sitk.ReadImage(source), sitk.ReadImage("same.nrrd")
    assert (got.GetOrigin(), got.GetSpacing()) == (image.GetOrigin(), image.GetSpacing())
    image.SetOrigin([x + 1 for x in image.GetOrigin()])
    sitk.WriteImage(image, "moved.nrrd")
    refused(
        "lerp", source, "moved.nrrd", "--at", 0.5, "-o", "out.npy", words=["moved.nrrd", "different grids"]
    )


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("in.npy in.npy", ["--at"]),
        ("in.npy flat.npy --at 0.5", ["flat.npy", "1 x 3 x 4"]),
        ("flat.npy --at 0.5", ["one frame"]),
    ],
)
def test_bad_lerps(line, words):
    noise(2, 3, 4)
    noise(3, 4, path="flat.npy")
    refused("lerp", *line.split(), "-o", "out.npy", words=words)


def blend_files(maps, weights):
    np.save("maps.npy", maps)
    np.savetxt("weights.txt", weights)
    return "blend", "in.npy", "--maps", "maps.npy", "--weights", "weights.txt", "--size"


@pytest.mark.parametrize("size", [(20, 18, 7), (20, 18, 1)])
@pytest.mark.parametrize("perspective", [0, 0.01])
def test_a_blend_is_a_weighted_sum_of_warped_images(perspective, size, device):
    images, weights = noise(4, 22, 25), [1, -0.25, 0, 3]
    maps = np.eye(4)[[0, 1, 3]] + np.random.default_rng(3).normal(size=(4, 3, 4)) * [
        [0.3],
        [0.3],
        [perspective],
    ]
    maps *= np.array([1, -2, 1, 1e3])[:, None, None]
    voxels = np.stack([*np.indices(size[::-1])[::-1], np.ones(size[::-1])])
    expected = 0
    for image, matrix, weight in zip(images, maps, weights, strict=True):
        column, row, depth = np.tensordot(matrix, voxels, 1)
        warped = ndimage.map_coordinates(image, [row / depth, column / depth], order=1, mode="grid-constant")
        expected += weight * warped
    got = result_of(*blend_files(maps, weights), ",".join(map(str, size)), "--device", device)
    assert np.abs(got - expected).max() < 1e-5 * np.ptp(expected)


@pytest.mark.parametrize(
    ("depth", "count", "weight", "words"),
    [
        ([1, 0, 0, -2], 2, 1, ["image 0", "depth of zero"]),
        ([0, 0, 0, 0], 2, 1, ["image 0", "depth of zero"]),
        ([0, 0, 0, 1], 3, 1, ["maps.npy", "2 images"]),
        ([0, 0, 0, 1], 2, 1e300, ["image 1", "weight"]),
    ],
)
def test_bad_blends(depth, count, weight, words):
    noise(2, 5, 5)
    maps = np.array([[[1, 0, 0, 0], [0, 1, 0, 0], depth]] * count, float)
    refused(*blend_files(maps, [1, weight]), 8, "-o", "out.npy", words=words)
