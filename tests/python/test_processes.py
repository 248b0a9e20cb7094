"""Threads, forks, signals, and memory that is given back."""

import ctypes
import gc
import os
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cases import CONE, GRID, noise, run_python

import tomolith as tl

SETUP = """
import os, signal, sys, threading, time
import numpy as np
import tomolith as tl
scan = tl.Scan.parallel(degrees=np.arange(30) * 6, columns=40, rows=20)
A, x = tl.Projector(scan, threads=3), np.ones((20, 40, 40), "f4")
"""


def test_threads_share_a_projector(device):
    A, inputs = tl.Projector(CONE, GRID, device=device), [noise(GRID.shape, seed) for seed in range(48)]

    def work(x):
        return A.T(A(x)) + tl.reconstruct(
            tl.Projector(CONE, GRID, device=device)(x), CONE, GRID, device=device
        )

    with ThreadPoolExecutor(6) as pool:
        assert np.array_equal(list(pool.map(work, inputs)), [work(x) for x in inputs])


def test_a_plan_outlives_the_thread_that_made_it_and_dies_in_a_cycle(device):
    with ThreadPoolExecutor(1) as pool:
        A = pool.submit(tl.Projector, CONE, GRID, device=device).result()
    context = weakref.ref(next(iter(A._plans._made.values())).context)
    assert A(noise(GRID.shape)).any()
    A.itself = A
    del A
    gc.collect()
    gc.collect()
    assert context() is None


def test_other_threads_run_during_a_call():
    run_python(
        SETUP
        + """
B = tl.Projector(scan, tl.Grid((60, 60, 20)), device="reference")
y, seen, go = np.zeros(scan.shape, "f4"), [], threading.Event()
def watch():
    go.wait()
    while not y[-1].any():
        seen.append(y[0].any())
        time.sleep(0)
thread = threading.Thread(target=watch)
thread.start()
go.set()
B(np.ones(B.input_shape, "f4"), out=y)
thread.join()
assert any(seen), "nothing ran between the first view and the last"
"""
    )


def test_a_child_forked_during_another_threads_call_works():
    run_python(
        SETUP
        + """
expected, running = A(x), True
def keep_busy():
    while running:
        A(x)
threading.Thread(target=keep_busy).start()
try:
    for _ in range(5):
        if not (child := os.fork()):
            signal.alarm(60)
            same = np.allclose(A(x), expected, rtol=1e-4)
            del A
            os._exit(not same)
        assert os.waitpid(child, 0)[1] == 0
finally:
    running = False
"""
    )


def test_data_loader_workers_beside_pytorchs_threads():
    torch = pytest.importorskip("torch")
    A, volumes = tl.Projector(CONE, GRID), noise((8, *GRID.shape))
    tl.write("volumes.npy", volumes.reshape(-1, 12, 14))
    reader, threads = tl.Reader("volumes.npy"), torch.get_num_threads()
    expected = A(torch.from_numpy(volumes) @ torch.eye(14))

    class Views(torch.utils.data.Dataset):
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return A(torch.from_numpy(reader[6 * index : 6 * index + 6]))

    loader = torch.utils.data.DataLoader(
        Views(), 2, num_workers=2, multiprocessing_context="fork", timeout=120
    )
    assert torch.allclose(torch.cat(list(loader)), expected, rtol=1e-4)
    assert torch.get_num_threads() == threads


LONG_CALLS = {
    "reconstruct": "tl.reconstruct(np.ones(B.output_shape, 'f4'), B.scan, B.grid, **slow)",
    "project": "B(endless(B.input_shape), out=endless(B.output_shape))",
    "backproject": "B.T(endless(B.output_shape), out=endless(B.input_shape))",
    "resample": "tl.resample(x, np.eye(3, 4) / 1000, out=endless((512, 512)), **slow)",
    "sample": "tl.sample(x, endless((2**18, 3)), out=endless((2**18,)), **slow)",
}


@pytest.mark.parametrize("name", LONG_CALLS)
def test_ctrl_c_stops_a_long_call(name, device):
    """Each would take minutes, and on a CPU so would one item of a projector's batch."""
    if (name, device) == ("reconstruct", "cuda"):
        pytest.skip("a job that is long for a GPU needs too much memory")
    result = run_python(
        SETUP
        + f"""
signal.signal(signal.SIGINT, signal.default_int_handler)
def endless(shape):
    memory = np.ones(2**20 + np.prod(shape), "f4")
    return np.lib.stride_tricks.as_strided(memory, (2**20, *shape), (4, *np.empty(shape, "f4").strides))
views, slow = {100_000 if device == "cpu" else 300}, dict(device="{device}", threads=1)
big = tl.Scan.parallel(degrees=np.linspace(0, 180, views), columns=8, rows=2)
B = tl.Projector(big, tl.Grid((256, 256, 64), 0.01), **slow)
threading.Timer(0.5, os.kill, [os.getpid(), signal.SIGINT]).start()
try:
    {LONG_CALLS[name]}
except KeyboardInterrupt:
    print(time.process_time() < 20 and A(x).any())
"""
    )
    assert (result.stdout, result.stderr) == ("True\n", "")


def test_progress_may_call_the_library_and_may_raise(device, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    y, A, shares = noise(CONE.shape), tl.Projector(CONE, GRID, device=device), []
    expected = tl.reconstruct(y, CONE, GRID, device=device, progress=True)
    assert capsys.readouterr().err.endswith("Reconstructing 100%\n")
    nested = tl.reconstruct(y, CONE, GRID, device=device, progress=lambda done: (shares.append(done), A.T(y)))
    assert np.array_equal(nested, expected)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    with pytest.raises(ZeroDivisionError):
        tl.reconstruct(y, CONE, GRID, device=device, progress=lambda done: 1 / 0)


class Heap(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_size_t) for name in "a b c d mapped e f in_use g h".split())  # noqa: SIM905


def holdings(device):
    """Bytes of the heap and of the GPU, and threads and open files."""
    gc.collect()
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = Heap
    on_gpu = 0
    if device == "cuda":
        free, total = pytest.importorskip("cupy").cuda.runtime.memGetInfo()
        on_gpu = total - free
    heap = libc.mallinfo2()
    return np.array(
        [heap.mapped + heap.in_use, on_gpu, *(len(os.listdir(f"/proc/self/{n}")) for n in ("task", "fd"))]
    )


@pytest.mark.alone
def test_memory_returns_after_many_plans_and_failures(device):
    scan, grid = CONE.replace(degrees=[0, 120, 240]), tl.Grid((6, 6, 3))
    x, y = noise(grid.shape), noise(scan.shape)

    def fail_midway():
        with pytest.raises(ZeroDivisionError):
            tl.reconstruct(y, scan, grid, device=device, progress=lambda done: done > 0 and 1 / 0)
        with pytest.raises(ValueError, match="source"):
            tl.Projector(scan, tl.Grid(400), device=device)
        with pytest.raises(ZeroDivisionError):
            tl.write("never.npy", y, progress=lambda done: 1 / 0)

    def churn(plans):
        for index in range(plans):
            A = tl.Projector(scan.replace(), grid, device=device)
            if index % 10 == 0:
                A.T(A(x))
            if index % 100 == 0:
                fail_midway()
            if index % 1000 == 0:
                thread = threading.Thread(target=fail_midway)
                thread.start()
                thread.join()

    churn(10_000 if device == "cuda" else 200)  # the driver's own pools settle
    before = holdings(device)
    churn(10_000)
    growth = holdings(device) - before
    assert all(growth <= (160_000, 0, 0, 0)), growth  # half of what the smallest block for each plan would be
    assert not os.listdir()
