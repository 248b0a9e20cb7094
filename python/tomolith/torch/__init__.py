"""Differentiable operators for PyTorch. docs/pytorch.md is the guide.

Each works on the device of its input, and on the current stream. It computes in float32, and gives float32,
or float64 for a float64 input. A nearest read of integers keeps their type, and grid_sample keeps any.
"""

from ._fbp import FBP
from ._projector import BackProjector, Projector
from ._radiograph import Radiograph, VectorProjector
from ._sampler import grid_sample, resample, sample

__all__ = [
    "FBP",
    "BackProjector",
    "Projector",
    "Radiograph",
    "VectorProjector",
    "grid_sample",
    "resample",
    "sample",
]
