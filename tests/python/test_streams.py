"""On a GPU, work keeps its place on the caller's stream, and allocates only its result."""

import gc

import numpy as np
import pytest
from cases import CONE, GRID, Library, noise

import tomolith as tl
from tomolith import _sample

pytestmark = pytest.mark.usefixtures("gpu")
A_WHILE = 200_000_000  # cycles


def test_work_follows_the_current_stream_and_does_not_wait_for_it():
    torch = pytest.importorskip("torch")
    A, values = tl.Projector(CONE, GRID), torch.from_numpy(noise(GRID.shape)).cuda()
    expected = A.T(A(values)), tl.reconstruct(A(values), CONE, GRID)
    for stream in (torch.cuda.Stream(), torch.cuda.default_stream(), torch.cuda.Stream()):
        with torch.cuda.stream(stream):
            x, y, back = (torch.zeros(shape, device="cuda") for shape in (GRID.shape, CONE.shape, GRID.shape))
            torch.cuda.synchronize()
            torch.cuda._sleep(A_WHILE)
            A.T(A(x.copy_(values), out=y), out=back)
            assert not stream.query()
            assert torch.equal(tl.reconstruct(y, CONE, GRID), expected[1])
            assert torch.equal(back, expected[0])


def test_two_libraries_on_two_streams_in_one_call():
    torch, cupy = pytest.importorskip("torch"), pytest.importorskip("cupy")
    A, values = tl.Projector(CONE, GRID), noise(GRID.shape)
    expected, x = A(values), cupy.asarray(values)
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        out = torch.zeros(CONE.shape, device="cuda")
        torch.cuda._sleep(A_WHILE)
        A(x, out=out.fill_(1), add=True)
        assert np.allclose(out.cpu().numpy(), expected + 1, rtol=1e-5)


def test_a_stream_may_be_dropped_before_the_plan():
    cupy = pytest.importorskip("cupy")
    A, values = tl.Projector(CONE, GRID), noise(GRID.shape)
    for _ in range(5):
        with cupy.cuda.Stream(non_blocking=True):
            result = A(cupy.asarray(values)).get()
        gc.collect()
        assert np.array_equal(result, A(values))


def test_calls_can_be_recorded_in_a_graph_and_copy_nothing():
    torch = pytest.importorskip("torch")
    A, x = tl.Projector(CONE, GRID), torch.ones((4, *GRID.shape), device="cuda")[::2]
    y = A(x)
    back = A.T(y)
    allocations = torch.cuda.memory_stats()["allocation.all.allocated"]
    A.T(A(x, out=y), out=back)
    assert torch.cuda.memory_stats()["allocation.all.allocated"] == allocations
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = A.T(A(x))
    x *= 2
    graph.replay()
    assert torch.allclose(result, 2 * back)


@pytest.mark.parametrize("name", ["torch-cuda", "cupy-cuda"])
def test_a_repeated_call_gives_the_result_of_a_first_one(name):
    library, A = Library(name), tl.Projector(CONE, GRID).subset([3, 1])
    sampler = tl.Sampler(library.put(noise(GRID.shape)))
    _sample._idle.clear()
    calls = [
        ((4, 5, 3), lambda x, _, **out: tl.sample(x, x / 30, boundary="wrap", **out)),
        ((4, 5, 6), lambda x, turn, **out: tl.resample(x, np.eye(3, 4) / (turn + 1), **out)),
        (
            (4, 5, 6),
            lambda x, _, **out: tl.resample(x, displacement=library.module.stack([x / 50] * 3, -1), **out),
        ),
        (
            (2, 3, 3),
            lambda x, _, **out: sampler.resample(displacement=x / 50, **out),
        ),
        ((2, 2, *GRID.shape), lambda x, _, **out: A(x, **out)),
        (A.output_shape, lambda x, _, **out: A.T(x, **out)),
        ((7, 3), lambda x, _, **out: sampler.sample(x / 20, **out)),
        ((3,), lambda x, _, **out: sampler.sample(x / 20, dtype="float16", **out)),
        ((1,), lambda _, turn, **out: sampler.resample(np.eye(3, 4) / (turn + 1), shape=(2, 3, 4), **out)),
        ((5, 4), lambda x, turn, **out: tl.lerp(x, x * x, turn / 4, **out)),
    ]
    for index, (shape, call) in enumerate(calls):
        inputs = [library.put(noise(shape, turn)) for turn in range(4)]
        results = [call(x, turn) for turn, x in enumerate(inputs)]
        filled = [call(x, turn, out=library.module.zeros_like(results[0])) for turn, x in enumerate(inputs)]
        assert bool(_sample._idle) == (index < 3)
        for turn, x in enumerate(inputs):
            _sample._idle.clear()
            expected = library.get(call(x, turn))
            assert np.array_equal(library.get(results[turn]), expected)
            assert np.array_equal(library.get(filled[turn]), expected)
        _sample._idle.clear()
    points = library.put(noise((7, 3)) / 20)
    before = sampler.sample(points)
    sampler.update(library.put(-noise(GRID.shape)))
    assert np.array_equal(library.get(sampler.sample(points)), -library.get(before))


def test_a_sampler_for_one_use_neither_waits_nor_keeps_its_image():
    torch = pytest.importorskip("torch")
    image, points = torch.ones(64, 64, 64, device="cuda"), torch.ones(5, 3, device="cuda")
    tl.sample(image + 1, points)  # loading a kernel waits for the GPU
    torch.cuda._sleep(A_WHILE)
    values = tl.sample(image + 1, points)
    assert not torch.cuda.current_stream().query()
    assert values.tolist() == [2] * 5
    held = torch.cuda.memory_allocated()
    del image
    assert held - torch.cuda.memory_allocated() == 4 * 64**3
