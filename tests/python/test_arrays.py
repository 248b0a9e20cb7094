"""Arrays of every library, layout and type give what a contiguous float32 copy gives."""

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
