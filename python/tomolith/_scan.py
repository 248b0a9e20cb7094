"""The geometry of a scan."""

import ctypes
import functools
import operator
import os
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_double
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _grid
from ._families import doubles
from ._grid import Grid, Integers, Reals
from ._headers import several
from ._library import UNSET, Handle, PathLike, c, c_path, open_path
from ._notebook import drawn_by, table
from ._spelling import suggests_keywords
from .choices import Beam

_FIELD_OF_KEY = {"roll": "roll_degrees", "axis_tilt": "axis_tilt_degrees", "slant": "slant_degrees"}
_COMMON_KEYS = ("columns", "rows", "curved", "clip_rays")
_ANGLE_KEYS = (
    "source_to_axis",
    "source_to_detector",
    "axis_column",
    "central_row",
    "roll",
    "feed",
    "axis_tilt",
    "slant",
)


def _frozen_copy(address: int, shape: tuple[int, ...]) -> NDArray[np.float64]:
    return np.frombuffer(ctypes.string_at(address, 8 * int(np.prod(shape))), np.float64).reshape(shape)


def _keys_of(scan: Any) -> dict[str, Any]:
    """What makes the same scan again."""
    options = c.tl_scan_options()
    c.tl_scan_describe(scan, options)
    names = _COMMON_KEYS + (_ANGLE_KEYS if options.degrees else ())
    keys = {name: getattr(options, _FIELD_OF_KEY.get(name, name)) for name in names}
    if options.degrees:
        keys.update(pixel=tuple(options.pixel), degrees=_frozen_copy(options.degrees, (options.views,)))
        keys.update(shifts=_frozen_copy(options.shifts, (options.views, 3)) if options.shifts else None)
    elif options.matrices:
        keys.update(
            pixel=tuple(options.pixel), matrices=_frozen_copy(options.matrices, (options.views, 3, 4))
        )
    else:
        keys.update(vectors=_frozen_copy(options.vectors, (options.views, 12)))
    return {"beam": c.tl_beam.words[options.beam], **keys}


def _with_turns(shifts: ArrayLike, views: int) -> NDArray[np.float64]:
    given = doubles(shifts)
    if given.shape not in ((views, 2), (views, 3)):
        raise ValueError(
            f"the shape of the shifts is {given.shape}, but must be ({views}, 2) or ({views}, 3)"
        )
    return doubles(np.pad(given, ((0, 0), (0, 3 - given.shape[1]))))


def _make(keys: Mapping[str, Any]) -> "Scan":
    fields = {_FIELD_OF_KEY.get(name, name): value for name, value in keys.items()}
    if "vectors" in fields:
        name, views = "vectors", doubles(fields["vectors"])
        if views.shape[1:] not in ((12,), (4, 3)):
            raise ValueError(f"the shape of the vectors is {views.shape}, but must be (views, 12)")
    elif "matrices" in fields:
        name, views = "matrices", doubles(fields["matrices"])
        views = views[None] if views.shape == (3, 4) else views
        if views.shape[1:] not in ((3, 4), (12,)):
            raise ValueError(f"the shape of the matrices is {views.shape}, but must be (views, 3, 4)")
    else:
        degrees, radians = fields.get("degrees"), fields.pop("radians", None)
        if (degrees is None) == (radians is None):
            raise TypeError("give the angles as either degrees= or radians=")
        angles = doubles(degrees) if radians is None else np.degrees(doubles(radians))
        name, views = "degrees", np.atleast_1d(angles)
        if views.ndim != 1:
            raise ValueError(f"the shape of the angles is {views.shape}, but must be (views,)")
        if any(isinstance(fields.get(field), str) for field in ("axis_column", "roll_degrees")):
            raise TypeError(
                'a Scan holds only numbers: give "auto" to reconstruct, which has the projections'
            )
        if fields.get("shifts") is not None:
            shifts = _with_turns(fields["shifts"], len(views))
            fields["shifts"] = shifts.ctypes.data
    fields.update({name: views.ctypes.data, "views": len(views)})
    return made_by(lambda scan: c.tl_scan_create(c.tl_scan_options(**fields), scan))


def made_by(make: Callable[[Any], None]) -> "Scan":
    """Owns the tl_scan that `make` puts at the address that it is given."""
    handle = Handle(c.tl_scan_free)
    make(handle.address)
    scan, keys = object.__new__(Scan), _keys_of(handle)
    vars(scan).update(keys, _keys=keys, _as_parameter_=handle)
    return scan


def copy_of(scan: Any) -> "Scan":
    """Of a tl_scan that something else owns."""
    return _make(_keys_of(scan))


class Scan:
    """Where the source and the detector are in each view. It never changes, and it pickles.

    Keywords and attributes are the scan file's keys, so lengths are millimetres, and `roll`, `slant` and
    `axis_tilt` are degrees. `shifts` are what each view adds to `axis_column`, `central_row` and, with a
    third number, `roll`. A scan that was made from vectors has no distances, `degrees` or `pixel`, and one
    from matrices has only the last.
    """

    beam: Beam
    columns: int
    rows: int
    curved: bool
    clip_rays: bool
    degrees: NDArray[np.float64]
    source_to_axis: float
    source_to_detector: float
    pixel: tuple[float, float]
    axis_column: float
    central_row: float
    roll: float
    feed: float
    axis_tilt: float
    slant: float
    shifts: NDArray[np.float64] | None
    _as_parameter_: Handle
    _keys: dict[str, Any]

    def __init__(self, *_: Any, **__: Any) -> None:
        raise TypeError(
            "make a Scan with Scan.cone, Scan.parallel, Scan.from_vectors, Scan.from_matrices or Scan.load"
        )

    @staticmethod
    @suggests_keywords
    def cone(
        *,
        degrees: ArrayLike | None = None,
        radians: ArrayLike | None = None,
        source_to_axis: float,
        source_to_detector: float,
        columns: int,
        rows: int = 1,
        pixel: Reals = 1.0,
        axis_column: float | None = None,
        central_row: float | None = None,
        roll: float = 0.0,
        feed: float = 0.0,
        axis_tilt: float = 0.0,
        slant: float = 0.0,
        shifts: ArrayLike | None = None,
        curved: bool = False,
        clip_rays: bool = False,
    ) -> "Scan":
        """A cone beam, or with one row a fan beam. By default the central ray lands in the middle."""
        return _make({**locals(), "beam": "cone"})

    @staticmethod
    @suggests_keywords
    def parallel(
        *,
        degrees: ArrayLike | None = None,
        radians: ArrayLike | None = None,
        columns: int,
        rows: int = 1,
        pixel: Reals = 1.0,
        axis_column: float | None = None,
        central_row: float | None = None,
        roll: float = 0.0,
        feed: float = 0.0,
        axis_tilt: float = 0.0,
        slant: float = 0.0,
        shifts: ArrayLike | None = None,
        clip_rays: bool = False,
    ) -> "Scan":
        """A parallel beam."""
        return _make({**locals(), "beam": "parallel"})

    @staticmethod
    @suggests_keywords
    def from_vectors(
        vectors: ArrayLike,
        *,
        beam: Beam,
        columns: int,
        rows: int = 1,
        curved: bool = False,
        clip_rays: bool = False,
    ) -> "Scan":
        """Each view is the source (or the rays' direction), the detector's centre, and its two steps."""
        return _make(locals())

    @staticmethod
    @suggests_keywords
    def from_matrices(
        matrices: ArrayLike, *, columns: int, rows: int = 1, pixel: Reals = 1.0, clip_rays: bool = False
    ) -> "Scan":
        """Each view's 3 x 4 matrix takes (x, y, z, 1) in millimetres to (column, row, 1), times any factor.

        They say whether the beam is a cone. The pixel's width only sets how far away its detector is.
        """
        return _make({**locals(), "beam": "cone"})

    @staticmethod
    def load(path: PathLike) -> "Scan":
        """The geometry in a scan file, or in a scanner's file or folder. Grid.load gives its volume.

        An axis or roll that is "auto" is refused: a Dataset finds it, and has the scan and the grid.
        """
        return made_by(lambda scan: open_path(c.tl_scan_load, path, scan, None))

    @staticmethod
    def from_astra(geometry: Mapping[str, Any]) -> "Scan":
        """From what astra.create_proj_geom returns. ASTRA's 3D projections need swapaxes(0, 1)."""
        from . import _astra

        return _astra.scan(geometry)

    @staticmethod
    def from_tigre(geometry: Any, radians: ArrayLike) -> "Scan":
        """From the geometry and the angles that tigre.Ax takes."""
        from . import _tigre

        return _tigre.scan(geometry, radians)

    @staticmethod
    def from_rtk(
        geometry: Any, *, columns: int, rows: int, pixel: Reals, origin: Reals | None = None
    ) -> "Scan":
        """From a ThreeDCircularProjectionGeometry. Dataset opens RTK's files.

        The keywords are the projections' size, spacing and origin, which by default centres them.
        RTK's x, y and z are our x, z and -y.
        """
        from . import _rtk

        return _rtk.scan(geometry, columns, rows, pixel, origin)

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of the projections: (views, rows, columns)."""
        name = "degrees" if "degrees" in self._keys else "vectors" if "vectors" in self._keys else "matrices"
        return len(self._keys[name]), self.rows, self.columns

    @property
    def vectors(self) -> NDArray[np.float64]:
        """(views, 12), as from_vectors takes them."""
        options = c.tl_scan_options()
        c.tl_scan_describe(self, options)
        return _frozen_copy(options.vectors, (options.views, 12))

    @property
    def matrices(self) -> NDArray[np.float64]:
        """(views, 3, 4), as from_matrices takes them. A cone's third row gives the depth from its source."""
        matrices = np.empty((self.shape[0], 3, 4))
        c.tl_scan_matrices(self, matrices.ctypes.data)
        return matrices

    def project_points(self, points: ArrayLike) -> NDArray[np.float64]:
        """Where (..., 3) points land, as (views, ..., 2): column and row, or NaN behind the source."""
        given = doubles(points)
        if given.shape[-1:] != (3,):
            raise ValueError(f"the shape of the points is {given.shape}, but must be (..., 3)")
        pixels = np.empty((self.shape[0], *given.shape[:-1], 2))
        c.tl_scan_project_points(self, given.ctypes.data, given.size // 3, pixels.ctypes.data)
        return pixels

    def replace(self, **changes: Any) -> "Scan":
        """The same scan with other values for some keys. A central ray in the middle stays there."""
        keys = dict(self._keys)
        for count, landing in (("columns", "axis_column"), ("rows", "central_row")):
            if keys.get(landing) == (keys[count] - 1) / 2:
                keys[landing] = None
        if "radians" in changes and "degrees" in keys:
            keys.update(degrees=None, radians=None)
        if unknown := changes.keys() - keys.keys():
            raise TypeError(f"this scan has no {', '.join(sorted(unknown))}: its keys are {', '.join(keys)}")
        return _make({**keys, **changes})

    @suggests_keywords
    def fit_grid(
        self, *, size: Integers | None = None, voxel: Reals | None = None, centre: Reals | None = None
    ) -> Grid:
        """What is left out covers the field of view, at the size of a pixel on the axis."""
        grid = c.tl_grid(
            several(0 if size is None else size, 3, operator.index, "size"),
            several(0 if voxel is None else voxel, 3, float, "voxel"),
            several(UNSET if centre is None else centre, 3, float, "centre"),
        )
        c.tl_scan_fit_grid(self, grid)
        return _grid.from_c(grid)

    def at_poses(self, poses: ArrayLike | PathLike, *, centre: Reals = 0.0) -> "Scan":
        """All of this scan's views for each pose in turn, of a volume that turns about `centre`.

        A pose is degrees about x, then y, then z, and a shift; or a rigid 3 x 4 or 4 x 4 matrix.
        """
        middle = (c_double * 3)(*several(centre, 3, float, "centre"))
        if isinstance(poses, str | os.PathLike):
            load = functools.partial(c.tl_scan_load_poses, self, middle)
            return made_by(lambda scan: open_path(load, poses, scan))
        table = doubles(poses)
        if table.shape[-2:] == (3, 4) or (
            table.shape[-2:] == (4, 4) and (table[..., 3, :] == (0, 0, 0, 1)).all()
        ):
            table = doubles(table[..., :3, :].reshape(-1, 12))
        if table.ndim not in (1, 2) or table.shape[-1] not in (6, 12):
            raise ValueError(
                f"the shape of the poses is {table.shape}, but each is 6 numbers or a rigid matrix"
            )
        count, numbers = table.size // table.shape[-1], table.shape[-1]
        return made_by(
            lambda scan: c.tl_scan_from_poses(self, middle, table.ctypes.data, count, numbers, scan)
        )

    def save(
        self,
        path: PathLike,
        grid: Grid | None = None,
        *,
        projections: PathLike | None = None,
        flats: PathLike | None = None,
        darks: PathLike | None = None,
        overwrite: bool = False,
    ) -> None:
        """Writes a scan file. The paths of the data are relative to it."""
        options = c.tl_scan_save_options(
            grid=grid and _grid.to_c(grid),
            projections=c_path(projections),
            flats=c_path(flats),
            darks=c_path(darks),
            overwrite=overwrite,
        )
        c.tl_scan_save(c_path(path), self, options)

    def write_plot(self, path: PathLike, grid: Grid | None = None, *, overwrite: bool = False) -> None:
        """A PNG of the source, the detector and the volume: from above, from the side and in view 0."""
        c.tl_write_scan_plot(c_path(path), self, _grid.to_c(grid or self.fit_grid()), overwrite)

    def __setattr__(self, name: str, value: Any) -> None:
        raise AttributeError(f"a Scan never changes: use replace({name}=...)")

    def __reduce__(self) -> tuple[Any, ...]:
        return _make, (self._keys,)

    def _identity(self) -> tuple[Any, ...]:
        return tuple(
            value.tobytes() if isinstance(value, np.ndarray) else value for value in self._keys.values()
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Scan) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __repr__(self) -> str:
        stated = (f"{name}={value!r}" for name, value in self._keys.items() if np.ndim(value) == 0 and value)
        pixel = f", pixel={self.pixel}" if "pixel" in self._keys else ""
        return f"<Scan of {self.shape[0]} views: {', '.join(stated)}{pixel}>"

    def _repr_html_(self) -> str:
        rows = {name: value for name, value in self._keys.items() if np.ndim(value) == 0 and value}
        rows["pixel"] = self._keys.get("pixel")
        if "degrees" in self._keys:
            rows["degrees"] = f"{self.degrees[0]:g} to {self.degrees[-1]:g}"
        try:
            plot = drawn_by(self.write_plot)
        except ValueError:  # its views have no field in common
            plot = None
        return table(f"Scan of {self.shape[0]} views", rows, plot)


def in_volume_axes(scan: Scan, axes: c.tl_affine, centre: Sequence[float]) -> Scan:
    """For a volume whose axes are not +x, +y and +z: the scan that gives an upright grid the same rays."""
    return made_by(lambda carried: c.tl_scan_in_volume_axes(scan, axes, (c_double * 3)(*centre), carried))


def checked(scan: Any) -> Scan:
    """ctypes would take a number or a string for a pointer."""
    if not isinstance(scan, Scan):
        raise TypeError(f"the scan must be a tomolith.Scan, not a {type(scan).__name__}")
    return scan
