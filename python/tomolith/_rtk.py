"""RTK's circular geometries."""

from typing import Any

import numpy as np

from ._grid import Reals
from ._headers import several
from ._scan import Scan
from ._turns import turned

_PARAMETERS = (
    *("InPlaneAngles", "OutOfPlaneAngles", "GantryAngles"),
    *("SourceOffsetsX", "SourceOffsetsY", "SourceToIsocenterDistances"),
    *("ProjectionOffsetsX", "ProjectionOffsetsY", "SourceToDetectorDistances"),
)


def scan(geometry: Any, columns: int, rows: int, pixel: Reals, origin: Reals | None) -> Scan:
    table = np.transpose([list(getattr(geometry, f"Get{name}")()) for name in _PARAMETERS])
    if geometry.GetRadiusCylindricalDetector():
        raise ValueError("RTK's detector is cylindrical: open its XML file as a Dataset, or use Scan.cone")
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
