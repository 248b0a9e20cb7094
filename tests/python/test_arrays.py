"""Arrays of every library, layout and type give what a contiguous float32 copy gives."""

import ctypes
import sys
import tracemalloc

import numpy as np
import pytest
from cases import CONE, GRID, Library, noise, relative_error

import tomolith as tl

OPERATIONS = {
    "project": (
        GRID.shape,
        lambda x, **options: tl.Projector(CONE, GRID, device=options.pop("device"))(x, **options),
    ),
    "back": (
        CONE.shape,
        lambda y, **options: tl.Projector(CONE, GRID, device=options.pop("device")).T(y, **options),
    ),
    "fbp": (
        CONE.shape,
        lambda y, **options: tl.reconstruct(y, CONE, GRID, values="line_integrals", **options),
    ),
}
each_operation = pytest.mark.parametrize(("shape", "operation"), OPERATIONS.values(), ids=OPERATIONS)


def layouts(library, values):
    put = library.put
    yield "transposed", put(np.ascontiguousarray(values.swapaxes(0, 2))).swapaxes(0, 2)
    yield "sliced", put(np.pad(values.repeat(2, axis=2), 1))[1:-1, 1:-1, 1:-1:2]
    yield "shifted", put(np.pad(values.ravel(), 1))[1:-1].reshape(values.shape)
    for dtype in ("float64", "float16", "uint8", "int16", "uint16", "int32", "int64"):
        yield dtype, put(values.astype(dtype))
    if library.name != "torch":
        yield "reversed", put(values[::-1, :, ::-1].copy())[::-1, :, ::-1]
    if library.name == "torch":
        yield "bfloat16", put(values).bfloat16()
        yield "negated lazily", put(-1j * values).conj().imag
    if library.name == "jax":
        yield "bfloat16", put(values).astype("bfloat16")
    if library.name == "numpy":
        yield "read-only", np.frombuffer(values.tobytes(), "f4").reshape(values.shape)
        yield "unaligned", np.frombuffer(b"." + values.tobytes(), "f4", offset=1).reshape(values.shape)
        yield "big-endian", values.astype(">u2")
        yield "long double", values.astype(np.longdouble)
        yield "a field", np.rec.fromarrays([values.astype("u1"), values])["f1"].view(np.ndarray)
        yield "lists", values.tolist()


@each_operation
def test_any_layout_and_type_is_the_same_as_a_contiguous_copy(library, shape, operation):
    values = noise(shape)
    expected = library.get(operation(library.put(values), device=library.device))
    assert relative_error(expected, operation(values, device="reference")) < 1e-4
    for name, array in layouts(library, values):
        result = library.get(operation(array, device=library.device))
        assert result.dtype == np.float32, name
        assert np.array_equal(result, expected), name


@each_operation
def test_host_arrays_of_any_layout_go_to_a_gpu(gpu, shape, operation):
    values = noise(shape)
    for name, array in layouts(Library("numpy"), values):
        assert np.array_equal(operation(array, device="cuda"), operation(values, device="cuda")), name


def test_a_mask_is_zeros_and_ones(library):
    mask, A = noise(GRID.shape) > 50, tl.Projector(CONE, GRID, device=library.device)
    assert np.array_equal(library.get(A(library.put(mask))), A(mask.astype("f4")))


def test_complex_numbers_are_refused(library):
    with pytest.raises(TypeError, match="real"):
        tl.Projector(CONE, GRID)(library.put(noise(GRID.shape).astype("c8")))


@each_operation
def test_out_is_filled_whatever_its_layout(library, shape, operation):
    array = library.put(noise(shape))
    expected = library.get(operation(array, device=None))
    if library.name == "jax":
        with pytest.raises(TypeError, match="in place"):
            operation(array, device=None, out=library.put(expected))
        return
    zeros = np.zeros_like(expected)
    for out in (
        library.put(zeros),
        library.put(zeros.astype("f8")),
        library.put(zeros.T.copy()).swapaxes(0, 2),
    ):
        assert operation(array, device=None, out=out) is out
        assert np.array_equal(library.get(out), expected)
    assert np.array_equal(operation(array, device=None, out=zeros), expected)


def test_a_bad_out_is_refused():
    A, x = tl.Projector(CONE, GRID), noise(GRID.shape)
    with pytest.raises(ValueError, match=r"shape of out is \(3,\)"):
        A(x, out=np.zeros(3, "f4"))
    with pytest.raises(ValueError, match="read-only"):
        A(x, out=np.broadcast_to(np.float32(0), CONE.shape))
    with pytest.raises(TypeError, match="out holds int32"):
        A(x, out=np.zeros(CONE.shape, "i4"))


def test_host_arrays_are_not_copied():
    grid, scan = tl.Grid(96), CONE.replace(degrees=[0], source_to_axis=500, source_to_detector=600)
    A, x = tl.Projector(scan, grid), np.ones(grid.shape, "u2")[::-1].T
    tracemalloc.start()
    A(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 10


class Producer:
    """Exports another array's capsule, with one stride changed."""

    def __init__(self, array, versioned, axis=0, stride=None):
        if versioned:
            pytest.importorskip("numpy", "2.1")
        self.array, self.versioned, self.axis, self.stride = array, versioned, axis, stride
        self.__dlpack_device__ = array.__dlpack_device__

    def __dlpack__(self, stream=None, **newer):
        if newer and not self.versioned:
            raise TypeError("an unexpected keyword")
        capsule = self.array.__dlpack__(stream=stream, **newer)
        pointer_of = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        name, strides_at = (b"dltensor_versioned", 64) if self.versioned else (b"dltensor", 32)
        address = pointer_of(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name)
        strides = ctypes.POINTER(ctypes.c_int64).from_address(address + strides_at)
        if self.stride is not None:
            strides[self.axis] = self.stride
        return capsule


@pytest.mark.parametrize("versioned", [False, True])
@pytest.mark.parametrize("stride", [0, 1, -7, 2**40 + 1])
def test_an_axis_of_length_one_may_have_any_stride(device, versioned, stride):
    put = pytest.importorskip("cupy").asarray if device == "cuda" else np.asarray
    scan, grid = CONE.replace(rows=1, central_row=0), tl.Grid((14, 12, 1))
    A, x, y = tl.Projector(scan, grid, device=device), noise(grid.shape), noise(scan.shape)

    def odd(array, axis):
        wide = put(np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, int(device == "cpu"))]))
        return Producer(wide[..., : array.shape[-1]], versioned, axis, stride)  # NumPy omits packed strides

    assert np.array_equal(A(odd(x, 0)), A(x))
    assert np.array_equal(A(odd(x[None], 0)), A(x[None]))
    assert np.array_equal(A.T(odd(y, 1)), A.T(y))
    assert np.array_equal(*(tl.reconstruct(views, scan, grid, device=device) for views in (odd(y, 1), y)))


def test_a_capsule_is_released_and_its_read_only_flag_is_heeded():
    A, x, out = tl.Projector(CONE, GRID), noise(GRID.shape), np.zeros(CONE.shape, "f4")
    references = sys.getrefcount(x)
    A(Producer(x, versioned=False), out=Producer(out, versioned=True))
    assert np.array_equal(out, A(x))
    assert sys.getrefcount(x) == references
    out.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        A(x, out=Producer(out, versioned=True))


def test_a_gradient_is_never_dropped_in_silence():
    torch = pytest.importorskip("torch")
    A, x = tl.Projector(CONE, GRID), torch.ones(GRID.shape, requires_grad=True)
    with pytest.raises(TypeError, match=r"tomolith\.torch"):
        A(x)
    with torch.no_grad():
        assert torch.equal(A(x), A(x.detach()))
    saved = torch.ones(CONE.shape)
    loss = (saved * x.sum()).sum()
    A(x.detach(), out=saved)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_jax_reaches_it_from_a_compiled_function():
    jax = pytest.importorskip("jax")
    A, x = tl.Projector(CONE, GRID), noise(GRID.shape)
    with pytest.raises(TypeError, match="pure_callback"):
        jax.jit(A.__call__)(x)
    result = jax.ShapeDtypeStruct(A.output_shape, A.dtype)
    assert np.array_equal(
        jax.jit(lambda v: jax.pure_callback(lambda w: A(np.asarray(w)), result, v))(x), A(x)
    )
