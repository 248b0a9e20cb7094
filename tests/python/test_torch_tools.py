"""The operators under PyTorch's tools: compiling, autocast, streams, graphs, copying and moving."""

import copy
import gc
import os
import pickle

import pytest
from torch_cases import CONE, FAN, GRID, NAMES, SLICE, assert_same, problem, random, torch, tt, with_gradients

# inductor takes minutes, and a C++ compiler.
BACKEND = os.environ.get("TOMOLITH_TORCH_BACKEND", "aot_eager")


def assert_all_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("name", NAMES)
def test_compiling_takes_the_whole_graph(name, device):
    function, *inputs = problem(name, device)
    torch.compiler.reset()
    compiled = torch.compile(lambda x, *rest: function(x.sin(), *rest).cos(), fullgraph=True, backend=BACKEND)
    expected = with_gradients(lambda x, *rest: function(x.sin(), *rest).cos(), *inputs)
    assert_all_same(with_gradients(compiled, *inputs), expected)


@pytest.mark.parametrize("name", ["fbp", "points", "displacement", "radiograph"])
def test_compiling_takes_a_batch_of_any_length(name):
    function, array, *positions = problem(name, "cpu")
    positions = [given[:1] for given in positions]
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend="aot_eager")
    for batch in (array, torch.cat([array, array + 1])):
        assert_all_same(
            with_gradients(compiled, batch, *positions), with_gradients(function, batch, *positions)
        )


def test_opcheck(device):
    def noise(*shape):
        return random(*shape, device=device).requires_grad_()

    A, R, ops = tt.Projector(CONE, GRID), tt.Radiograph(CONE.replace(degrees=5), GRID), torch.ops.tomolith
    poses, how = noise(1, 2, 6).detach().double(), ("linear", "constant", 0.0)
    image, points, matrix = noise(2, 2, 4, 5), noise(2, 3, 2), random(2, 2, 3).double().requires_grad_()
    both = image, noise(2, 2, 3), points
    for operator, *inputs in [
        (ops.project, noise(2, 4, 5, 6), A._key, False),
        (ops.sample, image, points, None, (3,), *how, "index", ""),
        (ops.sample, image, points, None, (), *how, "index", "x"),
        (ops.sample, image, None, matrix, (), *how, "displacement", ""),
        (ops.sample_gradients, None, image, None, matrix, (2, 2, 3, 4), 1, *how, "displacement", ""),
        (ops.sample_gradients, *both, None, (), 3, *how, "normalized", ""),
        (ops.sample_gradients, *both, matrix[..., 1:].detach(), (), 4, *how, "displacement", ""),
        (ops.radiograph, noise(1, 4, 5, 6), poses.clone().requires_grad_(), R._key),
        (ops.radiograph_jacobian, noise(1, 4, 5, 6).detach(), poses, R._key),
        (ops.radiograph_transpose, noise(1, 2, 5, 9), poses, R._key, (1, 4, 5, 6)),
        (ops.radiograph_gradient, noise(1, 4, 5, 6).detach(), poses, noise(1, 2, 5, 9).detach(), R._key),
    ]:
        assert set(torch.library.opcheck(operator.default, tuple(inputs)).values()) == {"SUCCESS"}


@pytest.mark.parametrize("name", NAMES)
def test_autocast_and_other_types_lose_nothing(name, device):
    function, array, *positions = problem(name, device)
    short = array.to(torch.float16 if device == "cuda" else torch.bfloat16)
    expected = with_gradients(function, short.float(), *positions)
    with torch.autocast(device):
        found = with_gradients(function, short, *positions)
    assert_all_same([found[0], *found[2:]], [expected[0], *expected[2:]])
    assert_same(found[1], expected[1].to(short.dtype), within=torch.finfo(short.dtype).eps)
    assert_same(function(short.double(), *positions), expected[0].double())
    with torch.inference_mode():
        assert_same(function(short.float(), *positions), expected[0])


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_batch_and_the_meta_device(name):
    function, array, *positions = problem(name, "cpu")
    positions, shape = [given[:1] for given in positions], function(array, *positions).shape[1:]
    if name == "radiograph":
        shape = CONE.shape
    result, *gradients = with_gradients(function, array[:0], *positions)
    assert result.shape == (0, *shape)
    assert not any(gradient.any() for gradient in gradients)
    assert function(array.to("meta"), *positions).shape == (2, *shape)


@pytest.mark.parametrize("name", ["project", "backproject", "fbp", "radiograph", "vectors"])
def test_modules_pickle_copy_and_move(name, device):
    module, *inputs = problem(name, "cpu")
    expected, pickled, copied = module(*inputs), pickle.dumps(module), copy.deepcopy(module)
    inputs = [given.to(device) for given in inputs]
    assert_same(copied.to(device, torch.float16)(*inputs).cpu(), expected)
    assert not module.state_dict()
    del module, copied
    gc.collect()
    assert_same(pickle.loads(pickled)(*inputs).cpu(), expected)


@pytest.mark.parametrize("compiled", [False, True])
def test_a_gradient_outlives_its_module(compiled):
    scan, x = FAN.replace(pixel=1.25 + compiled), random(5, 6).requires_grad_()
    A = tt.Projector(scan, SLICE)
    expected = A.T(torch.ones(7, 9))
    loss = (torch.compile(A, backend="aot_eager") if compiled else A)(x).sum()
    del A
    gc.collect()
    loss.backward()
    assert_same(x.grad, expected)


def test_export_and_vmap():
    A, x = tt.Projector(FAN, SLICE), random(2, 5, 6)
    assert_same(torch.export.export(A, (x,)).module()(x + 1), A(x + 1))
    assert_same(torch.vmap(A, in_dims=2)(x.permute(1, 2, 0)), A(x))


@pytest.mark.filterwarnings("ignore:`torch.jit.script`")
def test_compiled_forward_mode_passes_constants_at_any_level(device):
    (A, x), one = problem("project", device), torch.ones((), device=device)

    def by_scale(volume):
        return torch.func.jvp(lambda scale: scale * A(volume), (one,), (one,))[1]

    torch.compiler.reset()
    assert_same(torch.compile(by_scale, backend=BACKEND, fullgraph=True)(x), A(x))
    outer = torch.compile(lambda y: torch.func.jvp(by_scale, (y,), (y,))[1], backend=BACKEND, fullgraph=True)
    assert_same(outer(x), A(x))


@pytest.mark.parametrize("name", NAMES)
def test_what_lies_below_autograd_still_takes_part(name, device):
    function, array, *positions = problem(name, device)
    seen = set()

    class Watch(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
            seen.add(operator.namespace)
            return operator(*arguments, **(keywords or {}))

    expected = with_gradients(function, array, *positions)
    with Watch():
        assert_all_same(with_gradients(function, array, *positions), expected)
    assert "tomolith" in seen
    assert_all_same(with_gradients(function, torch._neg_view(-array), *positions), expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tt.Projector(CONE, GRID)(random(6, 5, 4)), r"must end in \(4, 5, 6\), which is z, y, x"),
        (lambda: tt.FBP(FAN, SLICE)(random(7, 1, 9)), r"must end in \(7, 9\), which is views, columns"),
        (lambda: tt.Projector(FAN, SLICE)(random(5, 6).numpy()), "must be a tensor"),
        (lambda: tt.Projector(FAN, SLICE)(random(5, 6) * 1j), "real numbers"),
        (lambda: tt.sample(random(4, 5, 6), random(10, 3)), "a batch and channels"),
        (lambda: tt.sample(random(2, 1, 6), random(3, 10, 1)), r"batches of \[2, 3\]"),
        (lambda: tt.sample(random(1, 1, 6), random(1, 1), boundary="border"), "must be one of"),
        (lambda: tt.resample(random(1, 1, 4, 5, 6), torch.eye(4)), r"must be \(3, 4\)"),
        (lambda: tt.Radiograph(CONE, GRID)(random(4, 5, 6), random(7)), "6 numbers or a rigid matrix"),
        (lambda: tt.VectorProjector(CONE, GRID)(random(4, 5, 6), random(7, 6)), r"must end in \(12,\)"),
        (lambda: tt.VectorProjector(CONE, GRID)(random(6, 5, 4), random(7, 12)), "which is z, y, x"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", NAMES)
def test_work_follows_the_current_stream(name):
    function, array, *positions = problem(name, "cuda")
    expected, late = with_gradients(function, array, *positions), torch.zeros_like(array)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        assert_all_same(with_gradients(function, late.copy_(array), *positions), expected)


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", NAMES)
def test_a_cuda_graph_replays_both_passes_on_new_values(name):
    function, *inputs = problem(name, "cuda")

    def step(array, *positions):
        if name in ("radiograph", "vectors"):  # whose volume's gradient waits for the poses
            return with_gradients(lambda poses: function(array, poses), *positions)
        return with_gradients(function, array, *positions)

    step(*inputs)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = step(*inputs)
    others = problem(name, "cuda", seed=10)[1:]
    for given, other in zip(inputs, others, strict=True):
        given.copy_(other)
    graph.replay()
    torch.cuda.synchronize()
    assert_all_same(found, step(*others))


@pytest.mark.usefixtures("gpu")
@pytest.mark.parametrize("name", ["fbp", "matrix"])
def test_compiled_code_records_its_own_graphs(name):
    function, *_ = problem(name, "cuda")
    torch.compiler.reset()
    compiled = torch.compile(function, fullgraph=True, mode="reduce-overhead")
    for seed in range(0, 40, 10):  # a warm-up, a recording and two replays
        inputs = problem(name, "cuda", seed)[1:]
        assert_all_same(with_gradients(compiled, *inputs), with_gradients(function, *inputs))


@pytest.mark.usefixtures("gpu")
def test_a_graph_survives_a_later_call_with_more_points():
    image = torch.rand(1, 1, 400, 400, 400, device="cuda")  # beyond the cache, so that points are sorted
    few, many = (399 * torch.rand(1, count, 3, device="cuda") for count in (4_000_000, 12_000_000))
    expected, graph = tt.sample(image, few), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        found = tt.sample(image, few)
    assert_same(tt.sample(image, many)[..., :100], tt.sample(image, many[:, :100]))
    graph.replay()
    assert_same(found, expected)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int32", "int64"])
def test_nearest_reads_copy_labels(dtype, device):
    dtype = getattr(torch, dtype)
    bits = torch.randint(-(2**62), 2**62, (2, 5, 3, 4, 6), generator=torch.Generator().manual_seed(3))
    labels = (bits > 0 if dtype == torch.bool else bits.to(dtype)).to(device)
    expected = torch.cat([labels[..., 1:], torch.ones_like(labels[..., :1])], -1)
    shift = torch.eye(3, 4, device=device)
    shift[0, 3] = 0.8
    points = torch.tensor([[[4.3, 1.2, 1.9], [9, 0, 0]]], device=device, requires_grad=True)

    def reads(image):
        how = {"interpolation": "nearest", "fill": 1}
        return tt.resample(image, shift, **how), tt.sample(image, points, **how)

    torch.compiler.reset()
    for function in reads, reads, torch.compile(reads, backend=BACKEND, fullgraph=True):
        moved, values = function(labels)
        torch.testing.assert_close(moved, expected, rtol=0, atol=0)
        torch.testing.assert_close(values, expected[:, :, 2, 1, [3, 5]], rtol=0, atol=0)
    assert tt.sample(labels, points).dtype == torch.float32
