"""The dictionaries in which ASTRA describes geometries."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._grid import Grid
from ._scan import Scan
from .choices import Beam

_KINDS = (
    "parallel",
    "parallel_vec",
    "fanflat",
    "fanflat_vec",
    "parallel3d",
    "parallel3d_vec",
    "cone",
    "cone_vec",
)


def _circular(geometry: Mapping[str, Any], cone: bool, **detector: Any) -> Scan:
    radians = np.ravel(geometry["ProjectionAngles"])
    if not cone:
        return Scan.parallel(radians=radians, **detector)
    near = geometry["DistanceOriginSource"]
    far = near + geometry["DistanceOriginDetector"]
    return Scan.cone(radians=radians, source_to_axis=near, source_to_detector=far, **detector)


def _planar(geometry: Mapping[str, Any], beam: Beam) -> Scan:
    """Row 0 of ASTRA's 2D images has the highest y. The scan is mirrored, so that the arrays need not be."""
    columns = int(geometry["DetectorCount"])
    if "Vectors" in geometry:
        vectors = np.zeros((len(geometry["Vectors"]), 4, 3))
        vectors[:, :3, :2] = np.reshape(geometry["Vectors"], (-1, 3, 2))
        vectors[:, 3, 2] = np.linalg.norm(vectors[0, 2])
    else:
        circle = _circular(geometry, beam == "cone", columns=columns, pixel=geometry["DetectorWidth"])
        if beam == "parallel":
            return circle.replace(degrees=-circle.degrees)
        vectors = circle.vectors.reshape(-1, 4, 3).copy()
    vectors[..., 1] *= -1
    return Scan.from_vectors(vectors, beam=beam, columns=columns)


def scan(geometry: Mapping[str, Any]) -> Scan:
    kind = geometry.get("type")
    if kind not in _KINDS:
        raise ValueError(f"the type of ASTRA's geometry is {kind!r}, but must be one of {', '.join(_KINDS)}")
    beam: Beam = "parallel" if kind.startswith("parallel") else "cone"
    if "DetectorCount" in geometry:
        return _planar(geometry, beam)
    size: dict[str, Any] = {
        "columns": int(geometry["DetectorColCount"]),
        "rows": int(geometry["DetectorRowCount"]),
    }
    if "Vectors" in geometry:
        return Scan.from_vectors(geometry["Vectors"], beam=beam, **size)
    pixel = geometry["DetectorSpacingX"], geometry["DetectorSpacingY"]
    return _circular(geometry, beam == "cone", pixel=pixel, **size)


def grid(geometry: Mapping[str, Any]) -> Grid:
    window = geometry.get("option", geometry.get("options", {}))
    size = [int(geometry.get(f"Grid{name}Count", 1)) for name in ("Col", "Row", "Slice")]
    low = [window.get(f"WindowMin{axis}", -length / 2) for axis, length in zip("XYZ", size, strict=True)]
    high = [window.get(f"WindowMax{axis}", length / 2) for axis, length in zip("XYZ", size, strict=True)]
    voxel, centre = np.subtract(high, low) / size, np.add(high, low) / 2
    if "GridSliceCount" not in geometry:
        voxel[2], centre[1] = voxel[0], 0 - centre[1]
    return Grid(size, voxel.tolist(), centre.tolist())
