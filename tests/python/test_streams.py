"""On a GPU, work keeps its place on the caller's stream, and allocates only its result."""

import gc

import numpy as np
import pytest
from cases import CONE, GRID, noise

import tomolith as tl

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
