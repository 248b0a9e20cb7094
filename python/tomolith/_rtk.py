"""RTK's circular geometries, as objects or as XML files."""

import os
from typing import Any
from xml.etree import ElementTree

import numpy as np

from ._grid import Reals, several
from ._scan import Scan
from ._turns import Doubles, turned

# The XML tag of each parameter, and the method that lists it.
_PARAMETERS = {
    "InPlaneAngle": "GetInPlaneAngles",
    "OutOfPlaneAngle": "GetOutOfPlaneAngles",
    "GantryAngle": "GetGantryAngles",
    "SourceOffsetX": "GetSourceOffsetsX",
    "SourceOffsetY": "GetSourceOffsetsY",
    "SourceToIsocenterDistance": "GetSourceToIsocenterDistances",
    "ProjectionOffsetX": "GetProjectionOffsetsX",
    "ProjectionOffsetY": "GetProjectionOffsetsY",
    "SourceToDetectorDistance": "GetSourceToDetectorDistances",
}


def _read(path: Any) -> tuple[Doubles, float]:
    """A parameter holds for every later view, until it is stated again. Angles are degrees."""
    try:
        root = ElementTree.parse(path).getroot()
        if root.tag != "RTKThreeDCircularGeometry":
            raise ValueError(f"it holds {root.tag}")
        current, views = dict.fromkeys(_PARAMETERS, 0.0), []
        for element in root:
            current.update({e.tag: float(e.text or "") for e in element.iter() if e.tag in current})
            if element.tag == "Projection":
                views.append(list(current.values()))
        radius = float(root.findtext(".//RadiusCylindricalDetector", "0"))
    except (ElementTree.ParseError, ValueError) as error:
        raise ValueError(f"{os.fspath(path)} is not a geometry file of RTK's: {error}") from None
    table = np.reshape(views, (-1, len(_PARAMETERS)))
    table[:, :3] = np.radians(table[:, :3])
    return table, radius


def scan(geometry: Any, columns: int, rows: int, pixel: Reals, origin: Reals | None) -> Scan:
    if isinstance(geometry, str | os.PathLike):
        table, radius = _read(geometry)
    else:
        table = np.transpose([list(getattr(geometry, method)()) for method in _PARAMETERS.values()])
        radius = geometry.GetRadiusCylindricalDetector()
    if radius:
        raise ValueError("RTK's cylindrical detectors are not converted: use Scan.cone with curved=True")
    step = np.array(several(pixel, 2, float, "pixel"))
    middle = 0 if origin is None else several(origin, 2, float, "origin") + step * (columns - 1, rows - 1) / 2
    parallel = table[:, 8] == 0
    if parallel.any() != parallel.all() and len(table):
        raise ValueError("RTK's geometry has both parallel and cone-beam views")

    # At angle 0, the source is on +z, and rows advance along +y.
    vectors = np.zeros((len(table), 4, 3))
    vectors[:, 0] = (0, 0, -1) if parallel.all() else table[:, 3:6]
    vectors[:, 1, :2] = table[:, 6:8] + middle
    vectors[:, 1, 2] = 0 if parallel.all() else table[:, 5] - table[:, 8]
    vectors[:, 2, 0], vectors[:, 3, 1] = step
    upright = turned(vectors, "zxy", table[:, :3])[..., [0, 2, 1]] * (1, -1, 1)
    return Scan.from_vectors(
        upright, beam="parallel" if parallel.all() else "cone", columns=columns, rows=rows
    )
