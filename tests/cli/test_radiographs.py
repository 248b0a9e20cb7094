"""DICOM radiographs, and the runs of a C-arm."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scanners import (
    AIR,
    BALLS,
    COLUMNS,
    PIXEL,
    RADIUS,
    ROWS,
    STEP,
    TO_AXIS,
    TO_DETECTOR,
    VIEWS,
    check,
    check_with_its_scan_file,
)
from support import converted, positions, refused, report, run

pydicom = pytest.importorskip("pydicom")
sitk = pytest.importorskip("SimpleITK")

PRIMARY = -180 + STEP * np.arange(VIEWS)
HEIGHT = 1.1 * PIXEL


def item(**fields):
    made = pydicom.Dataset()
    for name, value in fields.items():
        setattr(made, name, value)
    return made


def save(path, pixels, syntax=pydicom.uid.ExplicitVRLittleEndian, **fields):
    image = item(
        SOPClassUID=pydicom.uid.XRayAngiographicImageStorage,
        SeriesInstanceUID="1.2",
        **{"Modality": "XA"} | fields,
    )
    image.set_pixel_data(pixels, "MONOCHROME2", 16)
    image.file_meta.TransferSyntaxUID = pydicom.uid.ExplicitVRLittleEndian if syntax.is_compressed else syntax
    if syntax.is_compressed:
        image.compress(syntax)
    image.save_as(path, enforce_file_format=True)
    return path


def expose(primary, secondary):
    """In LPS. The detector goes to the patient's left with the first angle, and to the head with the second.

    Each image is as seen from the detector, with the head at the top.
    """
    images = []
    for a, b in np.radians(np.broadcast_arrays(primary, secondary)).T:
        out = np.array([np.sin(a) * np.cos(b), -np.cos(a) * np.cos(b), np.sin(b)])
        right = np.array([np.cos(a), np.sin(a), 0])
        x, y = np.meshgrid(positions(COLUMNS, PIXEL), positions(ROWS, HEIGHT))
        rays = TO_DETECTOR * out + x[..., None] * right - y[..., None] * np.cross(out, right)
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        depth = 0
        for centre, value in BALLS:
            at = centre + TO_AXIS * out
            depth += 2 * value * np.sqrt(np.maximum(RADIUS**2 - at @ at + (rays @ at) ** 2, 0))
        images.append(np.round(AIR * np.exp(-depth)))
    return np.array(images, np.uint16)


C_ARM = {
    "DistanceSourceToPatient": TO_AXIS,
    "DistanceSourceToDetector": TO_DETECTOR,
    "ImagerPixelSpacing": [HEIGHT, PIXEL],
    "PositionerPrimaryAngle": -180,
    "PositionerSecondaryAngle": 0,
    "PositionerPrimaryAngleIncrement": STEP,
}


@pytest.mark.parametrize("syntax", [pydicom.uid.ImplicitVRLittleEndian, pydicom.uid.RLELossless])
def test_a_run_with_one_step(syntax):
    pixels = expose(PRIMARY, 0)
    check_with_its_scan_file(save("a.dcm", pixels, syntax, **C_ARM))
    assert_array_equal(converted("a.dcm"), pixels)
    assert_array_equal(sitk.GetArrayFromImage(sitk.ReadImage("a.dcm")), pixels)


def test_a_run_backwards_with_lists_of_both_angles_and_mirrored_images():
    primary, secondary = -PRIMARY[:80] - 90, np.round(1 + 0.3 * np.sin(np.arange(80) / 9), 3)
    angles = {
        "PositionerPrimaryAngle": 90,
        "PositionerPrimaryAngleIncrement": list(primary - 90),
        "PositionerSecondaryAngleIncrement": list(secondary),
        "PatientOrientation": ["A", "F"],
    }
    check(save("a.dcm", expose(primary, secondary)[..., ::-1].copy(), **C_ARM | angles))


def test_an_enhanced_run():
    shared = item(
        XRayGeometrySequence=[item(DistanceSourceToIsocenter=TO_AXIS, DistanceSourceToDetector=TO_DETECTOR)],
        FramePixelDataPropertiesSequence=[
            item(ImagerPixelSpacing=[HEIGHT, PIXEL], PixelIntensityRelationship="LIN")
        ],
    )
    frames = [
        item(PositionerPositionSequence=[item(PositionerPrimaryAngle=angle, PositionerSecondaryAngle=2)])
        for angle in PRIMARY
    ]
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    check(save("a.dcm", expose(PRIMARY, 2), **groups))


def test_a_folder_of_single_frames_with_their_angles():
    Path("run").mkdir()
    for number, (angle, image) in enumerate(zip(PRIMARY, expose(PRIMARY, 0), strict=True)):
        save(
            f"run/IM{number * 7 % VIEWS}",
            image,
            InstanceNumber=number,
            **C_ARM | {"PositionerPrimaryAngle": angle},
        )
    check("run")


def test_plain_radiographs_follow_their_numbers_and_none_may_be_missing():
    pixels = np.random.default_rng(6).integers(0, 60000, (4, 5, 6), np.uint16)
    for number, name in enumerate("dacb"):
        save(f"{name}.dcm", pixels[number], Modality="DX", InstanceNumber=9 + number)
    assert_array_equal(converted("*.dcm"), [pydicom.dcmread(f"{name}.dcm").pixel_array for name in "dacb"])
    assert report("info", "*.dcm", "--range", 180)["scan"]["views"] == 4
    Path("c.dcm").unlink()
    refused("info", "*.dcm", words=["a.dcm and b.dcm", "missing"])
    save("c.dcm", pixels[2], Modality="DX", InstanceNumber=10)
    refused("info", "*.dcm", words=["a.dcm and c.dcm", "same InstanceNumber"])


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"PixelIntensityRelationship": "LOG"}, ["logarithmic", "--values"]),
        ({"PixelIntensityRelationship": "LIN", "PixelIntensityRelationshipSign": -1}, ["inverted"]),
        ({"PositionerPrimaryAngleIncrement": [0, 30]}, ["PositionerPrimaryAngleIncrement", "3 frames"]),
        ({"PositionerPrimaryAngleIncrement": [0, 3, 3]}, ["no geometry"]),
        ({"DistanceSourceToPatient": None}, ["no geometry"]),
        ({"TableMotion": "DYNAMIC"}, ["no geometry"]),
        ({"PatientOrientation": ["F", "L"]}, ["PatientOrientation"]),
    ],
)
def test_a_run_that_leaves_something_open_is_refused(fields, words):
    save("a.dcm", np.ones((3, 4, 5), np.uint16), **C_ARM | fields)
    refused("reconstruct", "a.dcm", "-o", "v.npy", words=["a.dcm", *words])


def test_logarithmic_pixels_are_refused_whatever_gives_the_geometry():
    save("a.dcm", np.ones((3, 4, 5), np.uint16), PixelIntensityRelationship="LOG", **C_ARM)
    run("info", "a.dcm", "-o", "saved.toml")
    refused("reconstruct", "saved.toml", "-o", "v.npy", words=["a.dcm", "logarithmic"])


def test_frames_choose_among_the_views_of_a_run():
    save("a.dcm", np.ones((5, 4, 5), np.uint16), **C_ARM)
    Path("part.toml").write_text("[data]\nframes = [1, 4]\n")
    assert report("info", "a.dcm", "--scan", "part.toml")["scan"]["degrees"] == [STEP, 3 * STEP]


def test_a_run_serves_as_the_scan_of_a_projection():
    pixels = expose(PRIMARY, 0)
    check(save("a.dcm", pixels, **C_ARM | {"PixelIntensityRelationship": "DISP"}), "--values", "intensities")
    run("reconstruct", "a.dcm", "--values", "intensities", "-o", "v.nrrd")
    run("project", "v.nrrd", "--scan", "a.dcm", "-o", "p.npy")
    assert np.corrcoef(np.load("p.npy").ravel(), -np.log(pixels[:, ::-1, ::-1] / AIR).ravel())[0, 1] > 0.99
