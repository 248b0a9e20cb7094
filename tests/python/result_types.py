"""What a type checker makes of calls. "make lint" gives this to mypy, which reports needless ignores too."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor
from typing_extensions import assert_type

import tomolith as tl


def results(counts: NDArray[np.uint16], tensor: Tensor, scan: tl.Scan, reader: tl.Reader) -> None:
    assert_type(tl.reconstruct("scan.toml", filter="hann", progress=True), NDArray[np.float32])
    assert_type(tl.reconstruct(tl.Dataset("scan.toml")), NDArray[np.float32])
    assert_type(tl.reconstruct(counts, scan), NDArray[np.float32])
    assert_type(tl.reconstruct(tensor, scan, method="tv"), Tensor)
    assert_type(tl.reconstruct(counts, scan, out=tensor), Tensor)
    assert_type(tl.read("volume.tif"), NDArray[Any])
    assert_type(tl.read("volume.tif", out=tensor), Tensor)
    assert_type(tl.Projector(scan)(tensor), Tensor)
    assert_type(tl.Projector(scan)(reader), NDArray[Any])
    assert_type(tl.regrid(reader, interpolation="label-linear")[0], NDArray[Any])
    assert_type(tl.sample(reader, counts), NDArray[Any])


def mistakes(counts: NDArray[np.uint16], scan: tl.Scan) -> None:
    tl.reconstruct("scan.toml", filter="han")  # type: ignore[call-overload]
    tl.reconstruct("scan.toml", filtre="hann")  # type: ignore[call-overload]
    tl.Projector(scan, model="josef")  # type: ignore[arg-type]
    tl.sample(counts, counts, interpolation="label-linear")  # type: ignore[arg-type]
