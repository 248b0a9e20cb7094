"""What the binding needs from each array library. It imports none but NumPy."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _dlpack
from ._library import c
from ._view import HOST, Shape, View

DEFAULT_STREAM = 1  # cudaStreamLegacy, which is also DLPack's number for it
_NO_WAITING = -1
_NUMPY_TYPES = {np.dtype(word): number for number, word in enumerate(c.tl_type.words)}


def require_torch(torch: Any, oldest: tuple[int, int], user: str) -> None:
    if tuple(map(int, torch.__version__.split(".")[:2])) < oldest:
        raise ImportError(
            f"{user} needs PyTorch {oldest[0]}.{oldest[1]} or later, but this is {torch.__version__}"
        )


class Family:
    """Any producer of DLPack capsules. Results for it are NumPy's."""

    knows_its_stream = False
    mutable = True

    def device(self, array: Any) -> int:
        kind, number = array.__dlpack_device__()
        return int(number) if kind in _dlpack.CUDA_DEVICES else HOST

    def stream(self, device: int) -> tuple[int, Any]:
        """The current stream, and whatever keeps it alive."""
        return DEFAULT_STREAM, None

    def view(self, array: Any, stream: int | None) -> View | None:
        """Work on `stream` will follow the array's. None: it needs no such care."""
        return self._tensor(array, stream).view()

    def _tensor(self, array: Any, stream: int | None = None) -> _dlpack.Tensor:
        on_gpu = self.device(array) != HOST
        return _dlpack.Tensor(_dlpack.export(array, (stream or DEFAULT_STREAM) if on_gpu else None))

    def shape(self, array: Any) -> Shape:
        return tuple(array.shape) if hasattr(array, "shape") else self._tensor(array).shape

    def packed(self, array: Any, dtype: str) -> Any:
        """A contiguous array of that type on the same device, which may be `array` itself."""
        return NUMPY.packed(self.to_host(array), dtype)

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        return np.empty(shape, dtype)

    def to_host(self, array: Any) -> NDArray[Any]:
        if self.device(array) == HOST:
            return self._tensor(array).to_numpy()
        try:
            copy = array.__dlpack__(max_version=(1, 0), dl_device=(_dlpack.CPU, 0))
        except (TypeError, BufferError) as error:
            raise TypeError(
                f"this call cannot take a {type(array).__name__} on a GPU: copy it to the host"
            ) from error
        values = _dlpack.Tensor(copy).to_numpy()
        values.flags.writeable = False
        return values

    def from_host(self, like: Any, array: NDArray[Any]) -> Any:
        return array

    def borrow(self, like: Any, array: Any) -> Any:
        """An array on the GPU of `like`, with no copy if it is there. Only if it `knows_its_stream`."""
        raise NotImplementedError

    def assign(self, target: Any, values: Any) -> None:
        target[...] = values

    def note_change(self, array: Any) -> None:
        """Tells the library that the array was written behind its back."""


class _NumPy(Family):
    """Also whatever numpy.asarray takes. Before 2.1, NumPy's DLPack refuses read-only arrays."""

    def device(self, array: Any) -> int:
        return HOST

    def view(self, array: Any, stream: int | None) -> View | None:
        array = self.to_host(array)
        if array.dtype not in _NUMPY_TYPES or not array.flags.aligned:
            return None
        data, read_only = array.__array_interface__["data"]
        strides = tuple([stride // array.itemsize for stride in array.strides])
        return View(data, _NUMPY_TYPES[array.dtype], HOST, array.shape, strides, array, read_only)

    def shape(self, array: Any) -> Shape:
        return tuple(np.shape(array))

    def packed(self, array: Any, dtype: str) -> Any:
        return np.require(array, dtype, ["C", "A", "E"])

    def to_host(self, array: Any) -> NDArray[Any]:
        values = np.asarray(array)
        if values.dtype.kind in "cOSUMm" or values.dtype.names:
            raise TypeError(
                f"an array must hold real numbers, but this {type(array).__name__} holds {values.dtype}"
            )
        return values


class _Torch(Family):
    knows_its_stream = True

    def __init__(self, torch: Any) -> None:
        require_torch(torch, (2, 1), "tomolith")  # for increment_version
        self._torch, self._ordinary = torch, (torch.Tensor, torch.nn.Parameter)
        self._types = {getattr(torch, word, None): number for number, word in enumerate(c.tl_type.words)}

    def device(self, array: Any) -> int:
        return array.get_device() if array.is_cuda else HOST

    def stream(self, device: int) -> tuple[int, Any]:
        return self._torch.cuda.current_stream(device).cuda_stream or DEFAULT_STREAM, None

    def _refuse_gradients(self, array: Any) -> None:
        if self._torch.is_grad_enabled():
            raise TypeError(
                "a tensor requires a gradient: use tomolith.torch to keep it, or detach the tensor"
            )

    def view(self, array: Any, stream: int | None) -> View | None:
        if array.requires_grad:
            self._refuse_gradients(array)
        if array.is_neg():
            return None
        if stream is not None:
            with self._torch.cuda.device_of(array):
                return super().view(array.detach(), stream)
        kind = self._types.get(array.dtype)
        if kind is None or type(array) not in self._ordinary or not (array.is_cuda or array.is_cpu):
            return _dlpack.Tensor(self._torch.utils.dlpack.to_dlpack(array)).view()
        view = View(
            array.data_ptr(), kind, array.get_device(), tuple(array.shape), array.stride(), array, False
        )
        return None if view.data % array.itemsize else view

    def packed(self, array: Any, dtype: str) -> Any:
        kind = getattr(self._torch, dtype)
        return array.to(kind, memory_format=self._torch.contiguous_format).resolve_neg().contiguous()

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        return like.new_empty(shape, dtype=getattr(self._torch, dtype))

    def to_host(self, array: Any) -> NDArray[Any]:
        if array.requires_grad:
            self._refuse_gradients(array)
        if array.is_floating_point() and str(array.dtype).removeprefix("torch.") not in c.tl_type.words:
            array = array.float()
        return NUMPY.to_host(array.numpy(force=True))

    def from_host(self, like: Any, array: NDArray[Any]) -> Any:
        return self._torch.from_numpy(array).to(like.device)

    def borrow(self, like: Any, array: Any) -> Any:
        return self._torch.as_tensor(array, device=like.device).detach()

    def note_change(self, array: Any) -> None:
        self._torch.autograd.graph.increment_version(array)


class _CuPy(Family):
    knows_its_stream = True

    def __init__(self, cupy: Any) -> None:
        self._cupy = cupy

    def device(self, array: Any) -> int:
        return array.device.id  # type: ignore[no-any-return]

    def stream(self, device: int) -> tuple[int, Any]:
        stream = self._cupy.cuda.get_current_stream(device)
        return stream.ptr or DEFAULT_STREAM, stream

    def view(self, array: Any, stream: int | None) -> View | None:
        kind, address, size = _NUMPY_TYPES.get(array.dtype), array.data.ptr, array.itemsize
        if stream is None and kind is not None and not address % size:
            strides = tuple([stride // size for stride in array.strides])
            return View(address, kind, array.device.id, array.shape, strides, array, False)
        with array.device:
            view = super().view(array, _NO_WAITING if stream is None else stream)
        if view:
            view.device = array.device.id  # DLPack calls all managed memory device 0's
        return view

    def packed(self, array: Any, dtype: str) -> Any:
        with array.device:
            return array.astype(dtype, order="C", copy=False)

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        with like.device:
            return self._cupy.empty(shape, dtype)

    def to_host(self, array: Any) -> NDArray[Any]:
        return NUMPY.to_host(array.get())

    def from_host(self, like: Any, array: NDArray[Any]) -> Any:
        with like.device:
            return self._cupy.asarray(array)

    borrow = from_host


class _Jax(Family):
    """JAX keeps its streams to itself, so calls wait. A result is filled before JAX has read it."""

    mutable = False

    def __init__(self, jax: Any) -> None:
        self._jax = jax

    def device(self, array: Any) -> int:
        if isinstance(array, self._jax.core.Tracer):
            raise TypeError(
                "a JAX array is being traced: use tomolith.jax, or call this through jax.pure_callback"
            )
        return super().device(array)

    def view(self, array: Any, stream: int | None) -> View | None:
        self.device(array)
        return _dlpack.Tensor(_dlpack.export(array.block_until_ready(), None)).view()

    def packed(self, array: Any, dtype: str) -> Any:
        return array.astype(dtype).flatten().reshape(array.shape)

    def empty(self, like: Any, shape: Shape, dtype: str) -> Any:
        return self._jax.numpy.zeros(shape, dtype, device=like.device)

    def to_host(self, array: Any) -> NDArray[Any]:
        return NUMPY.to_host(array)

    def from_host(self, like: Any, array: NDArray[Any]) -> Any:
        return self._jax.device_put(array, like.device)


NUMPY: Family = _NumPy()
_OTHER = Family()
_KNOWN = (("torch", "Tensor", _Torch), ("cupy", "ndarray", _CuPy), ("jax", "Array", _Jax))
_by_module: dict[str, Family] = {}
_by_type: dict[type, Family] = {np.ndarray: NUMPY}


def _find_family(array: Any) -> Family:
    for name, array_type, make in _KNOWN:
        module = sys.modules.get(name)
        if module is not None and isinstance(array, getattr(module, array_type)):
            return _by_module.setdefault(name, make(module))
    return _OTHER if hasattr(array, "__dlpack__") and not isinstance(array, np.ndarray) else NUMPY


def family_of(array: Any) -> Family:
    return _by_type.get(type(array)) or _by_type.setdefault(type(array), _find_family(array))


def to_host(array: Any) -> NDArray[Any]:
    return family_of(array).to_host(array)


def shape_of(array: Any) -> Shape:
    return family_of(array).shape(array)


def is_foreign(array: Any) -> bool:
    """Whether DLPack is all that is known of it."""
    return family_of(array) is _OTHER


def doubles(array: Any) -> NDArray[np.float64]:
    """A few numbers, such as angles or a matrix, from any library and device."""
    return np.array(to_host(array), np.float64, order="C")
