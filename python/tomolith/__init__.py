"""X-ray CT on GPUs and CPUs: reconstruction, projection and resampling.

Volumes are (z, y, x), and projections are (views, rows, columns). Every other triple is x, y, z, in
millimetres. Arrays may be NumPy's, PyTorch's, CuPy's or JAX's, and a result has the library and the device of
its input.
"""

from ._affine import read_matrix, write_matrix
from ._blend import blend
from ._calibrate import calibrate
from ._centre import Centre, find_centre
from ._context import Device, devices
from ._corrections import Corrections, prepare
from ._dataset import Dataset
from ._findings import Calibration, Finding
from ._grid import Grid
from ._lerp import lerp, lerp_series
from ._library import version as __version__
from ._live import Live, Slice
from ._notebook import Picture
from ._phantom import Ellipsoid, Phantom, expose
from ._projector import Projector
from ._radiograph import radiograph, to_attenuation, to_hounsfield, to_intensities
from ._reader import Reader, read
from ._reconstruct import reconstruct, reconstruct_to_file
from ._register import Registration, register
from ._regrid import regrid
from ._sample import resample, sample
from ._sampler import Sampler
from ._scan import Scan
from ._show import show
from ._solve import Iteration, Iterative
from ._stitch import stitch
from ._sweep import sweep
from ._transform import Transform
from ._writer import write, write_preview

__all__ = [
    "Calibration",
    "Centre",
    "Corrections",
    "Dataset",
    "Device",
    "Ellipsoid",
    "Finding",
    "Grid",
    "Iteration",
    "Iterative",
    "Live",
    "Phantom",
    "Picture",
    "Projector",
    "Reader",
    "Registration",
    "Sampler",
    "Scan",
    "Slice",
    "Transform",
    "__version__",
    "blend",
    "calibrate",
    "devices",
    "expose",
    "find_centre",
    "lerp",
    "lerp_series",
    "prepare",
    "radiograph",
    "read",
    "read_matrix",
    "reconstruct",
    "reconstruct_to_file",
    "register",
    "regrid",
    "resample",
    "sample",
    "show",
    "stitch",
    "sweep",
    "to_attenuation",
    "to_hounsfield",
    "to_intensities",
    "write",
    "write_matrix",
    "write_preview",
]
