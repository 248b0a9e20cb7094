"""Arrays of an unknown library, whose capsules are made here field by field, after DLPack's header."""

import ctypes
import gc
import weakref
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p

import numpy as np
import pytest
from cases import CONE, GRID, noise

import tomolith as tl

CPU, CUDA, PINNED, ROCM, MANAGED = 1, 2, 3, 10, 13
READ_ONLY, IS_COPIED = 1, 2


def structure(**fields):
    return type("Structure", (ctypes.Structure,), {"_fields_": list(fields.items())})


Tensor = structure(
    data=c_void_p,
    device=c_int32 * 2,
    ndim=c_int32,
    code=c_uint8,
    bits=c_uint8,
    lanes=c_uint16,
    shape=POINTER(c_int64),
    strides=POINTER(c_int64),
    byte_offset=c_uint64,
)
Legacy = structure(tensor=Tensor, context=c_void_p, deleter=c_void_p)
Versioned = structure(version=c_uint32 * 2, context=c_void_p, deleter=c_void_p, flags=c_uint64, tensor=Tensor)
new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
NAMES = {Legacy: b"dltensor", Versioned: b"dltensor_versioned"}
kept = []  # for good, so these capsules need no destructor


class Producer:
    """It has DLPack's two methods and nothing else. `changes` replace fields of the tensor."""

    def __init__(self, array, version=(1, 3), flags=0, kind=None, **changes):
        self.array, self.version, self.flags, self.changes, self.streams = array, version, flags, changes, []
        self.kind = kind or (CPU if isinstance(array, np.ndarray) else CUDA)

    def __dlpack_device__(self):
        return self.kind, 0

    def __dlpack__(self, *, stream=None, **newer):
        if newer and not self.version:
            raise TypeError("an unexpected keyword")
        array = self.array.get() if newer.get("dl_device") == (CPU, 0) else self.array
        self.streams.append(stream)
        address = array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr
        fields = {"code": "iuf###b".index(array.dtype.kind), "bits": 8 * array.itemsize, "lanes": 1}
        fields.update(shape=array.shape, strides=[step // array.itemsize for step in array.strides])
        fields.update({"byte_offset": 0, **self.changes})
        for name in ("shape", "strides"):
            fields[name] = (c_int64 * array.ndim)(*fields[name]) if fields[name] else None
        data, kind = (
            address - fields["byte_offset"] if array.size else None,
            self.kind if array is self.array else CPU,
        )
        tensor = Tensor(data, (kind, 0), array.ndim, **fields)
        managed = Versioned(self.version, flags=self.flags, tensor=tensor) if self.version else Legacy(tensor)
        kept.append((managed, array))
        return new_capsule(ctypes.addressof(managed), NAMES[type(managed)], None)


each_version = pytest.mark.parametrize("version", [None, (1, 0), (1, 99)], ids=str)


@pytest.fixture
def put(device):
    return pytest.importorskip("cupy").asarray if device == "cuda" else np.asarray


@each_version
def test_offsets_strides_and_types(device, put, version):
    A, x = tl.Projector(CONE, GRID, device=device), noise(GRID.shape)
    for changes in ({}, {"byte_offset": 4096}, {"strides": None}):
        assert np.array_equal(A(Producer(put(x), version, **changes)), A(x))
    for other in (put(x[::-1].copy())[::-1], put(x.T.copy()).T, put(x.astype("f8")), put(x.astype("u1"))):
        if device == "cuda" and not version:
            with pytest.raises(TypeError, match="copy it to the host"):
                A(Producer(other, version))
        else:
            assert np.array_equal(A(Producer(other, version)), A(x))


def test_what_the_library_cannot_read_is_converted():
    A, x = tl.Projector(CONE, GRID), noise(GRID.shape)
    assert np.array_equal(A(Producer(x > 50)), A(x > 50))
    assert np.array_equal(A(Producer((x.view("u4") >> 16).astype("u2"), code=4)), A(x))  # bfloat16
    assert np.array_equal(
        A(Producer(np.frombuffer(b"." + x.tobytes(), "f4", offset=1).reshape(x.shape))), A(x)
    )
    assert np.array_equal(A(Producer(x, kind=PINNED)), A(x))


@each_version
@pytest.mark.parametrize("stride", [0, 1, -7, 2**40 + 1])
def test_an_axis_of_length_one_may_have_any_stride(device, put, version, stride):
    scan, grid = CONE.replace(rows=1, central_row=0), tl.Grid((14, 12, 1))
    A, x, y = tl.Projector(scan, grid, device=device), noise(grid.shape), noise(scan.shape)

    def odd(array):
        strides = [
            stride if n == 1 else step // 4 for n, step in zip(array.shape, array.strides, strict=True)
        ]
        return Producer(put(array), version, strides=strides)

    assert np.array_equal(A(odd(x)), A(x))
    assert np.array_equal(A(odd(x[None])), A(x[None]))
    assert np.array_equal(A.T(odd(y)), A.T(y))
    assert np.array_equal(*(tl.reconstruct(views, scan, grid, device=device) for views in (odd(y), y)))


@each_version
def test_no_elements_and_no_axes(device, put, version):
    def given(array):
        return Producer(put(np.array(array, "f4")), version)

    x = noise(GRID.shape)
    assert tl.Projector(CONE, GRID)(given(np.zeros((0, *GRID.shape)))).shape == (0, *CONE.shape)
    assert tl.sample(given(x), given(np.zeros((0, 3)))).shape == (0,)
    assert tl.lerp(given([]), given([]), 0.5).shape == (0,)
    assert tl.lerp(given(2), given(6), 0.25).tolist() == 3
    assert tl.lerp(given([2, 0]), given([6, 8]), given(0.25) if version else 0.25).tolist() == [3, 2]
    out = given(0)
    assert tl.sample(given(x), given([1, 2, 3]), out=out).array.tolist() == x[3, 2, 1]


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"version": (2, 0)}, BufferError, "version 2"),
        ({"kind": ROCM}, BufferError, "type 10"),
        ({"lanes": 4}, TypeError, "4 lanes"),
        ({"code": 5}, TypeError, "complex"),
        ({"code": 17, "bits": 4}, TypeError, "type 17"),
    ],
)
def test_what_cannot_be_read_is_named(changes, error, cause):
    with pytest.raises(error, match=cause):
        tl.Projector(CONE, GRID)(Producer(noise(GRID.shape), **changes))


def test_out_is_the_array_itself(device, put):
    A, x = tl.Projector(CONE, GRID, device=device), noise(GRID.shape)
    out = Producer(put(np.zeros(CONE.shape, "f4")), None)
    assert A(x, out=out) is out
    assert np.array_equal(out.array.tolist(), A(x))
    for flags in (READ_ONLY, IS_COPIED):
        assert np.array_equal(A(Producer(put(x), flags=flags)), A(x))
        with pytest.raises(ValueError, match=r"read-only.*copy"):
            A(x, out=Producer(out.array, flags=flags))
    wide = Producer(put(np.zeros(CONE.shape)))
    if device == "cuda":
        with pytest.raises(TypeError, match="cannot fill"):
            A(x, out=wide)
    else:
        assert np.array_equal(A(x, out=wide).array, A(x))


def test_calls_that_need_only_its_shape_or_its_values(device, put):
    x = noise(GRID.shape)
    tl.write("x.npy", Producer(put(x)))
    assert np.array_equal(np.load("x.npy"), x)
    for call in (
        lambda v: tl.regrid(v, GRID, voxel=2, device=device)[0],
        lambda v: tl.radiograph(v, CONE, GRID, device=device),
    ):
        assert np.array_equal(call(Producer(put(x))), call(x))


@pytest.mark.parametrize("versioned", [False, True])
def test_each_capsule_is_released_when_its_last_reader_is(versioned):
    """NumPy's capsules hold a reference to their array, which their deleter drops."""
    if versioned:
        pytest.importorskip("numpy", "2.1")

    class Passing(Producer):
        def __dlpack__(self, *, stream=None, **newer):
            return self.array.__dlpack__(**newer if versioned else {})

    x = noise(GRID.shape)
    given, alive, expected = Passing(x), weakref.ref(x), x[3, 2, 1]
    with pytest.raises(ValueError, match="shape"):
        tl.Projector(CONE, GRID).T(given)
    sampler = tl.Sampler(given, device="cpu")
    sampler.sample([1, 2, 3])
    del x, given.array
    gc.collect()
    assert alive() is not None
    assert sampler.sample([1, 2, 3]) == expected
    del sampler
    gc.collect()
    assert alive() is None


def test_a_producer_is_told_the_stream_that_will_read_it(gpu):
    cupy = pytest.importorskip("cupy")
    A, x = tl.Projector(CONE, GRID), noise(GRID.shape)
    on_host, alone, second = (
        Producer(x, kind=PINNED),
        Producer(cupy.asarray(x)),
        Producer(cupy.empty(CONE.shape, "f4")),
    )
    A(on_host), A(alone)
    with cupy.cuda.Stream(non_blocking=True) as stream:
        A(cupy.asarray(x), out=second)
    assert [set(given.streams) for given in (on_host, alone, second)] == [{None}, {1}, {stream.ptr}]
    assert np.array_equal(second.array.get(), A(x))


def test_managed_memory_is_read_by_the_gpu(gpu):
    cupy = pytest.importorskip("cupy")
    A, x = tl.Projector(CONE, GRID), noise(GRID.shape)
    managed = cupy.ndarray(x.shape, "f4", cupy.cuda.malloc_managed(x.nbytes))
    managed.set(x)
    assert np.array_equal(A(managed).get(), A(x))
    assert np.array_equal(A(Producer(managed, kind=MANAGED)), A(x))
