"""RTK's FDK on the CPU. Its axis is y, and its z is tomolith's -y."""

from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

import itk
from itk import RTK as rtk

from .problem import Floats, Problem, Route

VERSION = version("itk-rtk")

VIEWS_AT_A_TIME = 16  # faster than the default of 2


def _centred_image(array: Floats, spacing: float) -> Any:
    image = itk.image_view_from_array(array)
    image.SetSpacing([spacing] * 3)
    image.SetOrigin([(1 - length) / 2 * spacing for length in array.shape[::-1]])
    return image


def fbp(problem: Problem) -> Iterator[Route]:
    w = problem.workload
    if not w.cone:
        return
    itk.MultiThreaderBase.SetGlobalMaximumNumberOfThreads(problem.threads)
    itk.MultiThreaderBase.SetGlobalDefaultNumberOfThreads(problem.threads)
    geometry = rtk.ThreeDCircularProjectionGeometry.New()
    for angle in w.degrees:
        geometry.AddProjection(w.source_to_axis, w.source_to_detector, angle, -w.axis_offset * w.pixel, 0)
    x, y, z = w.size
    projections, volume = problem.copy(problem.projections), problem.zeros((y, z, x))

    def run() -> Floats:
        blank = _centred_image(volume, w.voxel)
        fdk = rtk.FDKConeBeamReconstructionFilter[type(blank)].New(Geometry=geometry)
        fdk.SetProjectionSubsetSize(VIEWS_AT_A_TIME)
        fdk.SetInput(0, blank)
        fdk.SetInput(1, _centred_image(projections, w.pixel))
        fdk.Update()
        found: Floats = itk.array_view_from_image(fdk.GetOutput())
        return found[::-1].swapaxes(0, 1)

    yield Route("FDK", run)
