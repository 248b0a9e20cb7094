"""An installed package agrees with its command, and has every format."""

import importlib.metadata
import importlib.resources
import sys
from pathlib import Path

import numpy as np

import tomolith as tl

assert Path(tl.__file__).is_relative_to(Path(sys.prefix).resolve()), tl.__file__
needed = {package.name for package in importlib.metadata.distributions()} - {"pip", "setuptools"}
assert needed == {"numpy", "tomolith"}, needed
(plug_in,) = importlib.metadata.distribution("tomolith").entry_points.select(group="napari.manifest")
assert importlib.resources.files(plug_in.module).joinpath(plug_in.attr).is_file()
volume = tl.reconstruct("scan/scan.toml")
assert abs(volume[12:20, 12:20, 12:20].mean() - 0.02) < 2e-4
assert np.allclose(tl.read("volume.h5"), volume, atol=1e-6)
for extension in ("npy", "tif", "h5", "nii.gz", "nrrd", "mha"):
    tl.write(f"copy.{extension}", volume, overwrite=True)
    assert np.array_equal(tl.read(f"copy.{extension}"), volume), extension
