"""RTK's own package writes the geometry and projects the phantom."""

from pathlib import Path

import numpy as np
import pytest
from scanners import BALLS, COLUMNS, PIXEL, RADIUS, ROWS, STEP, TO_AXIS, TO_DETECTOR, VIEWS, assert_phantom
from support import refused, relative_error, report, run
from test_scanners import assert_habits_change_nothing

# The arguments of AddProjection after the angle: detector offsets, tilt, roll, and source offsets.
SCANS = {
    "plain": (TO_DETECTOR, lambda view: (0, 0, 0, 0, 0, 0)),
    "turned": (TO_DETECTOR, lambda view: (2, -3, 3, 2, 0, 0)),
    "wobbling": (TO_DETECTOR, lambda view: (2 * np.sin(view), -1, 2, np.cos(view), 1.5, -1)),
    "parallel": (0, lambda view: (2, -1, 0, 0, 0, 0)),
    "curved": (TO_DETECTOR, lambda view: (3, -1, 0, 0, 0, 0)),
}


def simulate(name):
    itk = pytest.importorskip("itk")
    rtk = pytest.importorskip("itk").RTK
    to_detector, placement = SCANS[name]
    geometry = rtk.ThreeDCircularProjectionGeometry.New()
    geometry.SetRadiusCylindricalDetector(TO_DETECTOR if name == "curved" else 0)
    for view in range(VIEWS):
        geometry.AddProjection(TO_AXIS, to_detector, 30 + view * STEP, *map(float, placement(view)))
    rtk.write_geometry(geometry, "geometry.xml")
    image = itk.image_from_array(np.zeros((VIEWS, ROWS, COLUMNS), np.float32))
    pixel = PIXEL if to_detector else 0.5
    image.SetSpacing([pixel, 0.9 * pixel, 1])
    image.SetOrigin([-(COLUMNS / 2 + 1) * pixel, -(ROWS / 2 - 2) * 0.9 * pixel, 0])
    for (x, y, z), value in BALLS:
        ball = rtk.RayEllipsoidIntersectionImageFilter[type(image), type(image)].New()
        ball.SetInput(image)
        ball.SetGeometry(geometry)
        ball.SetDensity(value)
        ball.SetAxis([RADIUS] * 3)
        ball.SetCenter([x, z, -y])
        ball.Update()
        image = ball.GetOutput()
        image.DisconnectPipeline()
    itk.imwrite(image, "projections.mha")
    return itk.array_from_image(image)


@pytest.mark.parametrize("name", SCANS)
def test_rtks_projections_give_the_phantom(name):
    simulate(name)
    summary = report("reconstruct", "projections.mha", "--scan", "geometry.xml", "-o", "v.npy")
    assert_phantom(np.load("v.npy"), summary["grid"])
    assert ("axis_column" in summary["scan"]) == (name != "wobbling")
    run("reconstruct", ".", "-o", "w.npy")
    assert relative_error(np.load("w.npy"), np.load("v.npy")) == 0


GEOMETRY = """<?xml version="1.0"?>
<!DOCTYPE RTKGEOMETRY>
<RTKThreeDCircularGeometry version="3">
<SourceToIsocenterDistance>100.5</SourceToIsocenterDistance>
<SourceToDetectorDistance>150</SourceToDetectorDistance>
<Projection><GantryAngle>0</GantryAngle></Projection>
<Projection><GantryAngle>
90.5
</GantryAngle></Projection>
</RTKThreeDCircularGeometry>
"""


@pytest.fixture
def geometry():
    header = "NDims = 3\nDimSize = 4 3 2\nElementType = MET_FLOAT\nElementDataFile = LOCAL\n"
    Path("p.mha").write_bytes(header.encode() + bytes(96))
    Path("geometry.xml").write_text(GEOMETRY)
    return Path("geometry.xml")


def test_the_geometry_as_people_save_it(geometry):
    assert report("info", geometry)["scan"]["degrees"] == [0, 90.5]
    assert_habits_change_nothing(geometry, geometry, but={"another case": "not valid XML"})


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("100.5", "far", ["line 4", '"far"']),
        ('"3"', '"9"', ["versions 2 and 3"]),
        ("RTKThreeD", "Other", ["not an RTK geometry"]),
        ("Projection>", "View>", ["no projections"]),
        ("</RTKThreeDCircularGeometry>", "", ["not valid XML"]),
        ("</RTK", "<Projection/></RTK", ["no .mha or .mhd file", "--scan"]),
        (
            "<Projection>",
            "<Projection><RadiusCylindricalDetector>9</RadiusCylindricalDetector>",
            ["cylindrical"],
        ),
    ],
)
def test_faults_are_named(geometry, old, new, words):
    geometry.write_text(GEOMETRY.replace(old, new))
    refused("info", geometry, words=["geometry.xml", *words])
