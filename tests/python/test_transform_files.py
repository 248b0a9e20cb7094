"""Transform files, against what SimpleITK does to points."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tomolith as tl

sitk = pytest.importorskip("SimpleITK")

KINDS = {
    "affine": lambda: sitk.AffineTransform(3),
    "affine-2d": lambda: sitk.AffineTransform(2),
    "euler": sitk.Euler3DTransform,
    "euler-zyx": sitk.Euler3DTransform,
    "euler-2d": sitk.Euler2DTransform,
    "versor": sitk.VersorTransform,
    "versor-rigid": sitk.VersorRigid3DTransform,
    "similarity": sitk.Similarity3DTransform,
    "similarity-2d": sitk.Similarity2DTransform,
    "translation": lambda: sitk.TranslationTransform(3),
    "translation-2d": lambda: sitk.TranslationTransform(2),
    "scale": lambda: sitk.ScaleTransform(3),
    "scale-2d": lambda: sitk.ScaleTransform(2),
    "scale-versor": sitk.ScaleVersor3DTransform,
    "scale-skew-versor": sitk.ScaleSkewVersor3DTransform,
    "composed-scale-skew-versor": sitk.ComposeScaleSkewVersor3DTransform,
}
FIELD = "Transform: DisplacementFieldTransform_double_2_2\nFixedParameters: "
MATRIX = np.array([[0.5, 1, 0, 4], [-1, 2, 0, -5.25], [0, 0.125, 3, 6]])


def seeded(kind):
    random, transform = np.random.default_rng(list(KINDS).index(kind)), KINDS[kind]()
    if kind == "euler-zyx":
        transform.SetComputeZYX(True)
    if hasattr(transform, "SetCenter"):
        transform.SetCenter(random.uniform(-50, 50, transform.GetDimension()))
    transform.SetParameters(
        transform.GetParameters() + random.uniform(-0.4, 0.4, len(transform.GetParameters()))
    )
    return transform


def assert_read_back(transform, name):
    sitk.WriteTransform(transform, name)
    count = transform.GetDimension()
    for point in np.random.default_rng(0).uniform(-99, 99, (5, 3)):
        expected = [*transform.TransformPoint(point[:count]), *point[count:]]
        assert_allclose(tl.read_matrix(name) @ [*point, 1], expected, atol=1e-9)


@pytest.mark.parametrize("name", ["a.tfm", "a.txt", "a.mat", "a.h5"])
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind(kind, name):
    assert_read_back(seeded(kind), name)


def test_a_composite():
    assert_read_back(
        sitk.CompositeTransform([seeded(kind) for kind in ["euler", "translation", "affine"]]), "a.tfm"
    )


def seeded_spline(dimensions, order):
    random, spline = np.random.default_rng(order), sitk.BSplineTransform(dimensions, order)
    spline.SetTransformDomainOrigin([-40, -30, -35][:dimensions])
    spline.SetTransformDomainDirection(seeded("euler" if dimensions == 3 else "euler-2d").GetMatrix())
    spline.SetTransformDomainPhysicalDimensions([80, 70, 90][:dimensions])
    spline.SetTransformDomainMeshSize([3, 5, 4][:dimensions])
    spline.SetParameters(random.uniform(-5, 5, spline.GetNumberOfParameters()))
    return spline


def seeded_field(dimensions):
    vectors = np.random.default_rng(1).uniform(-5, 5, (*(5, 6, 7)[-dimensions:], dimensions))
    field = sitk.GetImageFromArray(vectors, isVector=True)
    field.SetOrigin([-40, -30, -35][:dimensions])
    field.SetSpacing([11, 13, 17][:dimensions])
    field.SetDirection(seeded("euler" if dimensions == 3 else "euler-2d").GetMatrix())
    return sitk.DisplacementFieldTransform(field)


def assert_same_points(transform, name):
    """A good share of the points lie beyond the deformation's grid."""
    sitk.WriteTransform(transform, name)
    count, points = transform.GetDimension(), np.random.default_rng(0).uniform(-55, 55, (400, 3))
    expected = [[*transform.TransformPoint(point[:count]), *point[count:]] for point in points]
    assert np.any(expected != points, axis=1).sum() > 50
    assert_allclose(tl.Transform(name)(points), expected, atol=1e-9)


@pytest.mark.parametrize("name", ["a.tfm", "a.mat", "a.h5"])
@pytest.mark.parametrize("dimensions", [2, 3])
def test_splines_and_fields(dimensions, name):
    for order in 1, 2, 3:
        assert_same_points(seeded_spline(dimensions, order), name)
    assert_same_points(seeded_field(dimensions), name)
    assert not pickle.loads(pickle.dumps(tl.Transform(name))).is_affine
    with pytest.raises(ValueError, match=f"{name}.*no matrix"):
        tl.read_matrix(name)


@pytest.mark.parametrize("name", ["a.tfm", "a.h5"])
def test_a_composite_that_deforms(name):
    steps = [seeded("euler"), seeded_spline(3, 3), seeded("scale"), seeded("translation"), seeded_field(3)]
    assert_same_points(sitk.CompositeTransform(steps), name)


def test_a_composite_that_matlab_files_lose():
    sitk.WriteTransform(sitk.CompositeTransform([seeded("euler"), seeded("scale")]), "a.mat")
    with pytest.raises(ValueError, match=r"a.mat.*composite"):
        tl.Transform("a.mat")


def test_ants_in_single_precision():
    scipy_io = pytest.importorskip("scipy.io")
    parameters = np.float32([*MATRIX[:, :3].ravel(), *MATRIX[:, 3]])
    variables = {"AffineTransform_float_3_3": parameters, "fixed": np.zeros(3, np.float32)}
    scipy_io.savemat("a.mat", variables, format="4", oned_as="column")
    assert_allclose(tl.read_matrix("a.mat"), MATRIX)


@pytest.mark.parametrize(
    "text",
    [
        "0.5 1 0 4\n-1 2 0 -5.25\n0 0.125 3 6\n0 0 0 1\n",
        "\ufeffMy matrix\r\n\r\n0,5;1;0;4\r\n-1;2;0;-5,25\r\n0;0,125;3;6",
        "[[0.5, 1, 0, 4], [-1, 2, 0, -5.25], [0, 0.125, 3, 6]]",
        "\ufeff#Insight Transform File V1.0\r\nTransform: AffineTransform_double_3_3\r\n"
        "Parameters: 0.5 1 0 -1 2 0 0 0.125 3 4 -5.25 6\r\nFixedParameters: 0 0 0",
    ],
)
def test_text_as_people_save_it(text):
    Path("a.txt").write_bytes(text.encode())
    assert_allclose(tl.read_matrix("a.txt"), MATRIX)


def test_an_array():
    np.save("a.npy", np.asfortranarray(MATRIX))
    assert_allclose(tl.read_matrix("a.npy"), MATRIX)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1 0 0 0\n2 0 0 0\n0 0 1 0", "singular"),
        ("1 0 0\n0 1 0\n0 0 1\n4 5 6", "rows of 4"),
        ("1 0 0 0\n0 1 0 0\n0 0 1 0\n4 5 6 1", "transposed"),
        ("Transform: BSplineTransform_double_3_3\nParameters: 0", "BSplineTransform"),
        (FIELD + "1 1 0 0 1 1 1 0 0 1\nParameters: 1 2 3", "grid needs 2"),
        (FIELD + "1 1 0 0 1 0 1 0 0 1\nParameters: 1 2", "singular"),
        (FIELD + "1 1 0 0 1 1 1 0 0 1\nParameters: 1 nan", "not finite"),
        (FIELD + "0.5 2 0 0 1 1 1 0 0 1\nParameters: 1 2", "0.5 points"),
        ("Transform: ThinPlateSplineKernelTransform_double_3_3\nParameters: 0", "ThinPlate"),
        ("Transform: Euler3DTransform_double_3_3\nParameters: 0 0 0 1", "4 parameters"),
        ("Transform: Euler3DTransform_double_3_3\nParameters: 0 0 0 1 2 3", "centre"),
        ("Transform: TranslationTransform_double_3_3\nParameters: 0,5 1 2", "not a number"),
        ("Transform: TranslationTransform_double_3_3\nParameters: 0 1 2\n" * 2, "several"),
    ],
)
def test_a_bad_file_is_named(text, words):
    Path("a.txt").write_text(text)
    with pytest.raises(ValueError, match=f"a.txt.*{words}"):
        tl.read_matrix("a.txt")
