"""Test objects made of ellipsoids, and their exact scans."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

from . import _grid
from ._call import Array, Call
from ._grid import Grid, Reals
from ._headers import several
from ._library import c
from ._scan import Scan, checked
from .choices import PhantomName


@dataclass(frozen=True)
class Ellipsoid:
    """`value` is attenuation per millimetre, and `degrees` turn it about z, from x towards y."""

    value: float
    radii: Reals
    _: KW_ONLY
    centre: Reals = 0.0
    degrees: float = 0.0


class Phantom:
    """Ellipsoids, whose values add where they overlap."""

    def __init__(self, ellipsoids: Iterable[Ellipsoid]) -> None:
        self.ellipsoids = tuple(ellipsoids)

    @staticmethod
    def named(name: PhantomName, grid: Grid) -> "Phantom":
        """The "shepp-logan" head or a "ball", centred in the grid and scaled to its width."""
        found = c.tl_phantom()
        c.tl_phantom_fit(c.tl_phantom_name.number(name), _grid.to_c(grid), found)
        parts = found.ellipsoids[: found.count]
        return Phantom(
            Ellipsoid(e.value, tuple(e.radii), centre=tuple(e.centre), degrees=e.degrees) for e in parts
        )

    def _fill(
        self, function: Any, geometry: Any, shape: tuple[int, ...], out: Array | None, threads: int
    ) -> Array:
        parts = [
            c.tl_ellipsoid(
                e.value, several(e.centre, 3, float, "centre"), several(e.radii, 3, float, "radii"), e.degrees
            )
            for e in self.ellipsoids
        ]
        call = Call(None, threads=threads, host_only=True)
        target = call.output(out, shape)
        with call as context:
            function(context, (c.tl_ellipsoid * len(parts))(*parts), len(parts), geometry, target)
        return call.result()  # type: ignore[no-any-return]

    def volume(self, grid: Grid, *, out: Array | None = None, threads: int = 0) -> Array:
        """The mean over each voxel."""
        return self._fill(c.tl_phantom_volume, _grid.to_c(grid), grid.shape, out, threads)

    def project(self, scan: Scan, *, out: Array | None = None, threads: int = 0) -> Array:
        """Line integrals through the pixels' centres, from the closed form."""
        return self._fill(c.tl_phantom_project, checked(scan), scan.shape, out, threads)


def expose(
    projections: Array, photons: float, *, dark: float = 0.0, seed: int = 0, out: Any = None, threads: int = 0
) -> Array:
    """What a detector counts for these line integrals: dark + Poisson(photons * exp(-value))."""
    call = Call(projections, threads=threads, host_only=True)
    target = call.output_from(projections, out)
    with call as context:
        c.tl_phantom_expose(context, photons, dark, seed, target)
    return call.result()  # type: ignore[no-any-return]
