"""Differentiable operators for JAX. docs/jax.md is the guide.

Each works on XLA's own buffers and stream. It computes in float32, and gives float32, or float64 for a
float64 input. A nearest read of integers keeps their type.
"""

from ._projector import FBP, BackProjector, Projector
from ._sampler import sample

__all__ = ["FBP", "BackProjector", "Projector", "sample"]
