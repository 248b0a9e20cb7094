"""The words that each option takes, as types."""

from typing import Literal

Backprojection = Literal["auto", "direct", "fourier"]
Beam = Literal["parallel", "cone"]
Boundary = Literal["constant", "zero", "clamp", "mirror", "reflect", "wrap", "box"]
Coordinates = Literal["index", "world", "normalized"]
Filter = Literal["ramp", "shepp-logan", "cosine", "hamming", "hann", "parzen"]
Interpolation = Literal["linear", "nearest", "cubic"]
Layout = Literal["auto", "linear", "tiles", "sorted", "cells"]
Method = Literal["fbp", "sirt", "sart", "cgls", "mlem", "osem", "tv", "qggmrf"]
Metric = Literal["correlation", "mutual-information"]
Model = Literal["auto", "joseph", "distance", "siddon", "sampled", "warped"]
Padding = Literal["edge", "zero", "fade"]
PhantomName = Literal["shepp-logan", "ball"]
Precision = Literal["exact", "texture"]
Quantity = Literal["axis", "roll", "sense", "slant", "tilt", "range", "distance", "drift", "views"]
RayInterpolation = Literal["linear", "nearest"]
RegistrationModel = Literal["rigid", "affine"]
Values = Literal["auto", "intensities", "line_integrals"]
