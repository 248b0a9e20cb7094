"""The pictures as layers of one canvas, in millimetres: three slices above a projection and a sinogram."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._grid import Grid
from .._live import AXES, Slice
from .._scan import Scan
from .threads import RECORDED, Update

_PLANES = {"z": [1, 0], "y": [2, 0], "x": [2, 1]}  # the axes that run up and to the right
_NAMES = {"z": "xy", "y": "xz", "x": "yz", "projection": "projection", "sinogram": "sinogram"}
_GAP = 0.1  # of the volume's width
_DOWN = np.array([-1, 1])  # the canvas counts downwards

Pair = NDArray[np.float64]


def _extent(grid: Grid) -> Pair:
    return np.multiply(grid.size, grid.voxel)


def _limits(pictures: list[Any]) -> tuple[float, float]:
    values = np.concatenate([picture.ravel()[:: 1 + picture.size // 100_000] for picture in pictures])
    low, high = np.percentile(np.nan_to_num(values, posinf=0, neginf=0), [0.5, 99.8])
    return float(low), float(high if high > low else low + 1)


class Canvas:
    def __init__(self, viewer: Any, scan: Scan, grid: Grid) -> None:
        self._viewer, self._scan = viewer, scan
        self.layers: dict[str, Any] = {}
        self._outline: Any = None
        self._middles: dict[str, Pair] = {}
        self._sizes: dict[str, Pair] = {}
        self._lay_out(grid)

    def _lay_out(self, grid: Grid) -> None:
        self._frame, extent = grid, _extent(grid)
        self._gap = _GAP * max(extent[:2])
        self._sizes.update({axis: extent[plane] for axis, plane in _PLANES.items()})
        width, tall = max(extent[:2]), max(extent)
        shape = np.array([self._scan.rows, self._scan.columns])
        self._sizes["projection"] = shape * min(np.array([tall, 1.5 * width]) / shape)
        self._sizes["sinogram"] = np.array([width, 1.5 * width])
        for top, names in (0, _PLANES), (max(extent[1:]) + self._gap, RECORDED):
            left = 0.0
            for name in names:
                self._middles[name] = self._sizes[name] / 2 + (top, left)
                left += self._sizes[name][1] + self._gap

    def _has_left_frame(self, grid: Grid) -> bool:
        """A new axis changes the field of view a little, and the pictures should stand still meanwhile."""
        moves = abs(_extent(grid) - _extent(self._frame)) + 2 * abs(
            np.subtract(grid.centre, self._frame.centre)
        )
        return bool(moves.max() > self._gap)

    def _place(self, name: str, values: Any, size: Pair, middle: Pair) -> None:
        scale = size / values.shape
        where = {"scale": scale, "translate": middle - size / 2 + scale / 2}
        if not self._has(name):
            limits = _limits([values])
            self.layers[name] = self._viewer.add_image(
                values, name=_NAMES[name], rgb=False, contrast_limits=limits, **where
            )
            return
        layer = self.layers[name]
        layer.data = values
        for key, value in where.items():
            if not np.array_equal(getattr(layer, key), value):
                setattr(layer, key, value)

    def _paint_over(self, name: str, values: Any, size: Pair, middle: Pair) -> None:
        """Onto the layer's own pixels, since moving a layer takes napari longer than a coarse slice."""
        layer = self.layers[name]
        for axis, count in enumerate(values.shape):
            places = layer.translate[axis] + layer.scale[axis] * np.arange(layer.data.shape[axis])
            values = values.take(
                ((places - middle[axis]) / size[axis] * count + count / 2).astype(int), axis, mode="clip"
            )
        layer.data = values

    def _has(self, name: str) -> bool:
        """The user may delete any layer."""
        return self.layers.get(name) in self._viewer.layers

    def _show_slice(self, axis: str, picture: Slice, keeps_pixels: bool) -> None:
        plane = _PLANES[axis]
        offset = np.subtract(picture.grid.centre, self._frame.centre)[plane] * _DOWN
        draw = self._paint_over if keeps_pixels and self._has(axis) else self._place
        draw(axis, picture.values[::-1], _extent(picture.grid)[plane], self._middles[axis] + offset)

    def show(self, update: Update) -> None:
        """z, y and the detector's rows run upwards, and views downwards."""
        pictures, is_first = update.pictures, not self.layers
        moves = all(axis in pictures for axis in AXES) and self._has_left_frame(update.grid)
        if moves:
            self._lay_out(update.grid)
        for name in reversed(_NAMES):
            if name in pictures and name in RECORDED:
                values = pictures[name][::-1] if name == "projection" else pictures[name]
                self._place(name, values, self._sizes[name], self._middles[name])
            elif name in pictures:
                self._show_slice(name, pictures[name], update.is_coarse and not moves)
            elif moves and self._has(name):
                self._place(name, self.layers[name].data, self._sizes[name], self._middles[name])
        if is_first:
            self._share_contrast()
        if is_first or moves:
            self._viewer.reset_view()

    def _share_contrast(self) -> None:
        slices = [self.layers[axis] for axis in AXES if axis in self.layers]
        low, high = _limits([layer.data for layer in slices])
        for layer in slices:
            layer.contrast_limits_range = low - (high - low), high + 2 * (high - low)
            layer.contrast_limits = low, high
        self._viewer.layers.link_layers(slices, ("contrast_limits", "gamma", "colormap"))

    def draw_region(self, then: Callable[[Pair, Pair], None]) -> None:
        """Lets the user draw a rectangle on a slice. `then` gets the corners of its box."""
        self.drop_outline()
        self._outline = outline = self._viewer.add_shapes(
            name="region", ndim=2, face_color="transparent", edge_color="orange", edge_width=self._gap / 20
        )

        def finish(event: Any) -> None:
            if event.action == "added":
                then(*self._box_of(outline.data[-1]))

        outline.events.data.connect(finish)
        outline.mode = "add_rectangle"

    def _box_of(self, corners: Pair) -> tuple[Pair, Pair]:
        middle = corners.mean(axis=0)
        axis = min(_PLANES, key=lambda axis: max(abs(middle - self._middles[axis]) - self._sizes[axis] / 2))
        plane, low, high = _PLANES[axis], np.full(3, -np.inf), np.full(3, np.inf)
        places = (corners - self._middles[axis]) * _DOWN + np.take(self._frame.centre, plane)
        low[plane], high[plane] = places.min(axis=0), places.max(axis=0)
        return low, high

    def drop_outline(self) -> None:
        if self._outline in self._viewer.layers:
            self._viewer.layers.remove(self._outline)

    def clear(self) -> None:
        self.drop_outline()
        for layer in self.layers.values():
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)
