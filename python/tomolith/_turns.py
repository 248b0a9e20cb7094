"""Rotations, in which other packages state their geometries."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def turned(vectors: Doubles, axes: str, radians: Doubles) -> Doubles:
    """Turns [view][vector][3] about each of the fixed, right-handed `axes` in order, by [view][axis]."""
    vectors = vectors.copy()
    for axis, angle in zip(axes, radians.T[..., None], strict=True):
        first, second = {"x": (1, 2), "y": (2, 0), "z": (0, 1)}[axis]
        plane = (vectors[..., first] + 1j * vectors[..., second]) * np.exp(1j * angle)
        vectors[..., first], vectors[..., second] = plane.real, plane.imag
    return vectors
