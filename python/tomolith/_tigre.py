"""The geometry objects of TIGRE's Python package. Its triples are z, y, x, and its pairs row, column."""

from typing import Any

import numpy as np

from ._families import doubles
from ._grid import Grid
from ._scan import Scan
from ._turns import Doubles, turned
from .choices import Beam


def _for_each_view(geometry: Any, name: str, views: int, numbers: int) -> Doubles:
    values = doubles(getattr(geometry, name, np.zeros(numbers)))
    if name == "offDetector" and values.shape[-1:] == (3,):  # TIGRE ignores a third number
        values = values[..., :2]
    if values.size not in (numbers, views * numbers):
        raise ValueError(f"the shape of {name} is {values.shape}, which does not suit {views} angles")
    return np.broadcast_to(values.reshape(-1, numbers), (views, numbers))


def grid(geometry: Any) -> Grid:
    """Where the volume moves from view to view, the grid is at its mean place."""
    centre = doubles(getattr(geometry, "offOrigin", np.zeros(3))).reshape(-1, 3).mean(axis=0)
    return Grid([int(n) for n in geometry.nVoxel[::-1]], geometry.dVoxel[::-1], centre[::-1].tolist())


def scan(geometry: Any, radians: Any) -> Scan:
    angles = np.atleast_1d(doubles(radians))
    if angles.ndim == 1:
        angles = np.pad(angles[:, None], ((0, 0), (0, 2)))
    if angles.shape[1:] != (3,):
        raise ValueError(f"the shape of the angles is {angles.shape}, but must be (views,) or (views, 3)")
    views = len(angles)
    beam: Beam = getattr(geometry, "mode", None) or "cone"
    near, far, beside = (_for_each_view(geometry, name, views, 1)[:, 0] for name in ("DSO", "DSD", "COR"))

    # At angle 0, the source is on +x, and columns advance along +y.
    vectors = np.zeros((views, 4, 3))
    vectors[:, 0, 0] = near if beam == "cone" else -1
    vectors[:, 1, 0] = near - far if beam == "cone" else 0
    vectors[:, 1, 1:] = _for_each_view(geometry, "offDetector", views, 2)[:, ::-1]
    vectors[:, 3, 2], vectors[:, 2, 1] = geometry.dDetector
    vectors[:, 2:] = turned(vectors[:, 2:], "xyz", _for_each_view(geometry, "rotDetector", views, 3))
    vectors = turned(vectors, "zyz", angles[:, ::-1])

    shift = grid(geometry).centre - _for_each_view(geometry, "offOrigin", views, 3)[:, ::-1]
    shift[:, 0] -= beside * np.sin(angles[:, 0])
    shift[:, 1] += beside * np.cos(angles[:, 0])
    vectors[:, 0 if beam == "cone" else 1 : 2] += shift[:, None]
    rows, columns = (int(length) for length in geometry.nDetector)
    return Scan.from_vectors(vectors, beam=beam, columns=columns, rows=rows)
