"""On half-fan, gated and C-arm scans, the error is no larger than that of RTK's FDK with its own weights."""

import numpy as np
import pytest
from orbits import BODY, errors, project

import tomolith as tl

TURN = np.arange(600) * 0.6
GRID = tl.Grid((76, 76, 5), 1.45)
SCANS = {  # degrees, columns, the detector's shift in millimetres, and the wobble
    "half fan": (TURN, 56, 38.5, 0),
    "half fan, frames dropped": (TURN[(TURN < 130) | (TURN > 136)], 56, 38.5, 0),
    "half fan, one breathing phase": (TURN[TURN % 24 < 12], 56, -38.5, 0),
    "gated": (TURN[TURN % 40 < 28], 88, 0, 0),
    "gated on both sides": (TURN[TURN % 30 < 22], 88, 0, 0),
    "C-arm": (np.linspace(0, 200, 133), 88, 0, 1),
    "C-arm, off centre": (np.linspace(30, 235, 200), 96, 5, 1),
}


def by_rtk(views, geometry, origin):
    import itk
    from itk import RTK as rtk

    stack = itk.image_from_array(views)
    stack.SetSpacing([2.2, 2.2, 1])
    stack.SetOrigin([*origin, 0])
    blank = itk.image_from_array(np.zeros((76, 5, 76), "f4"))
    blank.SetSpacing([1.45] * 3)
    blank.SetOrigin([-37.5 * 1.45, -2 * 1.45, -37.5 * 1.45])
    wang = rtk.DisplacedDetectorImageFilter[type(stack)].New(Input=stack, Geometry=geometry)
    parker = rtk.ParkerShortScanImageFilter[type(stack)].New(Input=wang.GetOutput(), Geometry=geometry)
    fdk = rtk.FDKConeBeamReconstructionFilter[type(stack)].New(Geometry=geometry)
    fdk.SetInput(0, blank)
    fdk.SetInput(1, parker.GetOutput())
    fdk.Update()
    return itk.array_from_image(fdk.GetOutput())[::-1].swapaxes(0, 1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", SCANS)
def test_no_worse_than_rtk(name, record_property):
    pytest.importorskip("itk")
    from itk import RTK as rtk

    degrees, columns, shift, wobble = SCANS[name]
    geometry = rtk.ThreeDCircularProjectionGeometry.New()
    for angle in degrees:
        a, b, c = wobble * np.sin(np.radians(angle) * np.array([2, 3, 1.3]) + [0, 1, 2])
        geometry.AddProjection(620 + 3 * a, 930, angle, shift + b, 2 * c, 0.3 * a, 0.2 * c, 0.5 * c, b)
    origin = (1 - columns) / 2 * 2.2, -9.5 * 2.2
    scan = tl.Scan.from_rtk(geometry, columns=columns, rows=20, pixel=2.2, origin=origin)
    views = project(scan, BODY)
    ours, theirs = (
        errors(volume, GRID, BODY)[1]
        for volume in (tl.reconstruct(views, scan, GRID), by_rtk(views, geometry, origin))
    )
    record_property("error over RTK's", ours / theirs)
    assert ours <= theirs * (1 + 1e-3)  # where the weights are the same, only rounding differs
