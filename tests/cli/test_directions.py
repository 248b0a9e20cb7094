"""Three unlike balls, which no rotation turns into their mirror image, stored along any axes."""

import itertools

import numpy as np
import pytest
from medical import our_placement, placement, rotation, save_dicom, save_itk, save_nibabel, tilted
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support import positions, refused, relative_error, run, write_scan

# Centre, radius, and the Hounsfield units at the centre, from which they fall to air as a parabola.
LEFT_BALL = ((11, 0, 0), 8, 2000)
BALLS = [LEFT_BALL, ((-5, 9, -3), 7, 0), ((-4, -5, 10), 6, 500)]
CENTRE = np.array([40.0, -70, 300])
CAMERA = ["--source-to-axis", 80, "--source-to-detector", 120, "--detector", "36,32", "--pixel", 2]
ORDERS = list(itertools.permutations(range(3)))
SIGNS = list(itertools.product([1, -1], repeat=3))
SAVERS = {"ct": save_dicom, "ct.nii.gz": save_nibabel, "ct.nrrd": save_itk}


def parabola(distance, radius):
    return np.maximum(1 - (distance / radius) ** 2, 0)


def phantom(axes, size, centre=CENTRE):
    """Its values and placement."""
    offsets = np.stack(np.meshgrid(*map(positions, size[::-1]), indexing="ij")[::-1], axis=-1) @ axes.T
    values = np.full(offsets.shape[:3], -1000.0)
    for ball, radius, units in BALLS:
        values += (units + 1000) * parabola(np.linalg.norm(offsets - ball, axis=-1), radius)
    return values.round().astype(np.int16), placement(axes, centre + offsets[0, 0, 0])


def reordered(order, signs):
    axes = np.diag([0.8, 0.9, 1.0])[:, order] * signs
    return phantom(axes, np.array([50, 40, 36])[list(order)])


def misses(centre):
    z, x = np.meshgrid(positions(32, 2), positions(36, 2), indexing="ij")
    rays = np.stack([x, np.full_like(x, 120), z], axis=-1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    return np.linalg.norm(np.cross(rays, np.subtract(centre, [0, -80, 0])), axis=-1)


def closed_form():
    return sum(
        0.02 * (1 + units / 1000) * 4 / 3 * radius * parabola(misses(centre), radius) ** 1.5
        for centre, radius, units in BALLS
    )


def radiograph(name, *flags):
    run("drr", name, *CAMERA, "-o", "drr.npy", "--force", *flags)
    return np.load("drr.npy")[0]


@pytest.mark.parametrize("order", ORDERS)
def test_any_format_and_axis_order_give_one_radiograph(order, device):
    """Between them, the cases take each of the 48 orders once."""
    expected = radiograph(save_itk("plain.mha", *reordered(ORDERS[0], SIGNS[0])), "--device", device)
    assert relative_error(expected, closed_form()) < 0.02
    for signs, name in zip(SIGNS, itertools.cycle(SAVERS), strict=False):
        SAVERS[name](name, *reordered(order, signs))
        assert relative_error(radiograph(name, "--device", device), expected) < 1e-4


def test_the_patients_left_is_on_the_right_of_a_frontal_picture():
    save_nibabel("ct.nii", *reordered((2, 0, 1), (1, -1, 1)))
    run("drr", "ct.nii", *CAMERA, "-o", "drr.png")
    picture = np.array(Image.open("drr.png"))
    assert picture.max(axis=0).argmax() == round(17.5 + LEFT_BALL[0][0] * 1.5 / 2)


ASKEW = {
    "oblique": rotation(4) * [0.7, 0.75, 0.8],
    "tilted": tilted(30, (0.7, 0.75, 0.8)),
    "both": rotation(5) @ tilted(-25, (0.7, 0.75, 0.8)),
}


@pytest.mark.parametrize("model", ["joseph", "siddon", "sampled"])
@pytest.mark.parametrize("kind", ASKEW)
def test_oblique_and_sheared_volumes_keep_the_lengths_of_rays(kind, model, device):
    save_itk("ct.nrrd", *phantom(ASKEW[kind], (60, 60, 60)))
    found = radiograph("ct.nrrd", "--model", model, "--device", device)
    assert relative_error(found, closed_form()) < 0.03
    assert found.sum() == pytest.approx(closed_form().sum(), rel=0.003)


def test_the_distance_model_takes_a_tilt_but_no_turn():
    save_itk("ct.nrrd", *phantom(ASKEW["tilted"], (60, 60, 60)))
    assert relative_error(radiograph("ct.nrrd", "--model", "distance"), closed_form()) < 0.03
    save_itk("ct.nrrd", *phantom(ASKEW["oblique"], (4, 4, 4)))
    refused("drr", "ct.nrrd", "--model", "distance", "-o", "a.npy", words=["ct.nrrd", "own axes", "joseph"])


def test_a_maximum_is_not_stretched():
    save_dicom("ct", *phantom(ASKEW["tilted"], (60, 60, 60)))
    assert radiograph("ct", "--as", "maximum").max() == pytest.approx(2000, abs=50)


def test_project_and_its_transpose_keep_a_sheared_placement(device):
    values, where = phantom(ASKEW["both"], (60, 60, 60), centre=[2, 0, -3])
    volume = (values + 1000).astype(np.float32)
    save_itk("volume.nrrd", volume, where)
    write_scan(detector="columns = 48\nrows = 44", angles="list = [0, 50, 125]")
    flags = ["--scan", "scan.toml", "--device", device]
    run("project", "volume.nrrd", "-o", "views.npy", *flags)
    angles, expected = np.radians([0, 50, 125])[:, None, None], 0
    for (x, y, z), radius, units in BALLS:
        across = positions(48) - (x + 2) * np.cos(angles) - y * np.sin(angles)
        miss = np.hypot(across, positions(44)[:, None] - (z - 3))
        expected += (units + 1000) * 4 / 3 * radius * parabola(miss, radius) ** 1.5
    views = np.load("views.npy").astype(float)
    assert relative_error(views, expected) < 0.02
    run("backproject", "views.npy", "--like", "volume.nrrd", "-o", "back.h5", *flags)
    assert_allclose(our_placement("back.h5"), where, atol=1e-9)
    run("convert", "back.h5", "-o", "back.npy")
    assert np.vdot(np.load("back.npy").astype(float), volume) == pytest.approx(
        np.vdot(views, views), rel=1e-5
    )


def test_a_curved_detector_takes_a_turn_but_no_shear():
    top = 'beam = "cone"\nsource_to_axis = 80\nsource_to_detector = 120'
    write_scan(top=top, detector="columns = 64\nrows = 56\ncurved = true", angles="count = 1")
    for name, axes in [("plain", np.eye(3) * 0.75), *ASKEW.items()]:
        save_nibabel(f"{name}.nii", *phantom(axes, (60, 60, 60)))
    for name in ["plain", "oblique"]:
        run("drr", f"{name}.nii", "--scan", "scan.toml", "-o", f"{name}.npy")
    assert relative_error(np.load("oblique.npy"), np.load("plain.npy")) < 0.02
    refused("drr", "tilted.nii", "--scan", "scan.toml", "-o", "a.npy", words=["sheared", "curved"])


def panels(name, *flags):
    """The picture from below the titles to above the extents of the shortest panel."""
    run("view", name, "-o", "view.png", "--window", "-1000,2000", "--force", *flags)
    return np.array(Image.open("view.png"))[40:440]


def test_a_view_is_the_same_in_any_axis_order():
    expected = panels(save_itk("ct.nrrd", *reordered(ORDERS[0], SIGNS[0])), "--through", "38,20,17")
    assert expected.max() > 250
    save_itk("ct.nrrd", *reordered((1, 2, 0), (-1, 1, -1)))
    assert_array_equal(panels("ct.nrrd", "--through", "19,17,11"), expected)


@pytest.mark.parametrize("kind", ASKEW)
def test_a_view_of_an_oblique_volume_has_left_towards_plus_x(kind):
    picture = panels(save_itk("ct.nrrd", *phantom(ASKEW[kind], (60, 60, 60))))
    frame = np.flatnonzero((picture == 110).all(axis=0))
    axial = picture[:, frame[0] + 1 : frame[1]].astype(float)
    column = np.nonzero(axial > 220)[1].mean()
    millimetres = (column / axial.shape[1] - 0.5) * np.abs(ASKEW[kind][0]).sum() * 60
    assert millimetres == pytest.approx(LEFT_BALL[0][0], abs=0.7)
