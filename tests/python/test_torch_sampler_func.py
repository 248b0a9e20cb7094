"""The sampler under torch.func, against matrices that are written out from the interpolation's definition."""

import pytest
from torch_cases import assert_same, random, torch, tt

func = torch.func
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`")
SHAPE, LATTICE, FILL = (3, 4), (2, 3), 0.5


def hat(distance):
    return (1 - distance.abs()).clamp(min=0)


def keys(distance):
    d = distance.abs()
    return torch.where(d < 1, (1.25 * d - 2.25) * d * d + 1, (d < 2) * (((3.75 - 0.75 * d) * d - 6) * d + 3))


def b_spline(distance):
    d = distance.abs()
    return ((2 - d).clamp(min=0) ** 3 - 4 * (1 - d).clamp(min=0) ** 3) / 6


def explicit(image, positions, kernel):
    """`positions` are indices. The spline's image wraps, and the others have zeros around them."""
    weights = []
    for axis, size in enumerate(SHAPE[::-1]):
        samples = torch.arange(size, dtype=positions.dtype, device=positions.device)

        def row(at, samples=samples, size=size):
            turns = (-size, 0, size) if kernel is b_spline else (0,)
            return sum(kernel(at[..., None] - samples + turn) for turn in turns)

        weights.append(row(positions[..., axis]) @ torch.linalg.inv(row(samples)))
    matrix = weights[1][..., :, None] * weights[0][..., None, :]
    return (matrix[:, None] * image[:, :, None, None]).sum((-2, -1))


def moved(matrix):
    y, x = (torch.arange(length).to(matrix) for length in LATTICE)
    return (
        matrix[:, None, None, :, 0] * x[:, None]
        + matrix[:, None, None, :, 1] * y[:, None, None]
        + matrix[:, None, None, :, 2]
    )


def case(name, device):
    """Our function, the explicit one, and their inputs, among which a batch of 1 is broadcast."""
    image, points = (
        random(2, 2, *SHAPE, device=device),
        3 * random(2, *LATTICE, 2, device=device, seed=1) - 0.4,
    )
    sizes, matrix = torch.tensor(SHAPE[::-1], device=device), 0.7 * random(1, 2, 3, device=device, seed=2)
    return {
        "sample": (
            lambda x, p: tt.sample(x, p, fill=FILL),
            lambda x, p: explicit(x - FILL, p, hat) + FILL,
            (image[:1], points),
        ),
        "grid_sample": (
            lambda x, p: tt.grid_sample(x, p, "bicubic"),
            lambda x, p: explicit(x, ((p + 1) * sizes - 1) / 2, keys),
            (image, points * 0.8 - 0.9),
        ),
        "reflection": (
            lambda x, p: tt.grid_sample(x, p, "bilinear", "reflection", True),
            lambda x, p: explicit(x, (1 - (p - 1).abs() / 2) * (sizes - 1), hat),
            (image, points[:1]),
        ),
        "resample": (
            lambda x, m, u: tt.resample(x, m, displacement=u, interpolation="cubic", boundary="wrap"),
            lambda x, m, u: explicit(x, moved(m) + u, b_spline),
            (image, matrix, points / 3),
        ),
    }[name]


def others(inputs, seed):
    return tuple(random(*x.shape, device=x.device, seed=seed).to(x.dtype) - 0.5 for x in inputs)


def transformed(name, f, inputs):
    every, tangents = tuple(range(len(inputs))), others(inputs, 3)
    (weights,) = others([f(*inputs)], 4)

    def loss(*given):
        return (f(*given).square() * weights).sum()

    def stacked(index):
        return [
            torch.stack([x, x + t / 9], 1) if index in (i, None) else x
            for i, (x, t) in enumerate(zip(inputs, tangents, strict=True))
        ]

    def mapped(g):
        return [
            func.vmap(g, tuple(1 if index in (i, None) else None for i in every))(*stacked(index))
            for index in (*every, None)
        ]

    return {
        "grad": lambda: [func.grad(loss, every)(*inputs), func.grad(loss)(*inputs)],
        "vjp": lambda: func.vjp(f, *inputs)[1](weights),
        "jvp": lambda: func.jvp(f, inputs, tangents),
        "vmap": lambda: mapped(f),
        "jacfwd": lambda: [func.jacfwd(f, i)(*inputs) for i in every],  # PyTorch 2.11 compiles only one
        "jacrev": lambda: [func.jacrev(f, every)(*inputs), func.jacrev(f)(*inputs)],
        "vmap of grad": lambda: mapped(func.grad(loss, every)),
        "hessian": lambda: func.hessian(loss, every)(*inputs),
        "grad of grad": lambda: func.jacrev(func.grad(loss, every), every)(*inputs),
        "mixed": lambda: func.jacrev(func.grad(loss), 1)(*inputs),
        "jvp of jvp": lambda: func.jvp(lambda *x: func.jvp(f, x, tangents)[1], inputs, tangents),
    }[name]


def leaves(tree):
    return [tree] if isinstance(tree, torch.Tensor) else [leaf for branch in tree for leaf in leaves(branch)]


def check(name, transform, device, run):
    ours, theirs, inputs = case(name, device)
    expected = transformed(transform, theirs, tuple(x.double() for x in inputs))()
    for found, wanted in zip(
        leaves(run(transformed(transform, ours, inputs))), leaves(expected), strict=True
    ):
        assert_same(found.double(), wanted)


FIRST = ["grad", "vjp", "jvp", "vmap", "jacfwd"]


@pytest.mark.parametrize(
    "transform", [*FIRST, "jacrev", "vmap of grad", "hessian", "grad of grad", "mixed", "jvp of jvp"]
)
@pytest.mark.parametrize("name", ["sample", "grid_sample", "reflection", "resample"])
def test_each_transform(name, transform, device):
    check(name, transform, device, lambda call: call())


@pytest.mark.parametrize("transform", FIRST)
@pytest.mark.parametrize("name", ["sample", "grid_sample", "resample"])
def test_each_transform_compiled(name, transform, device):
    torch.compiler.reset()
    check(name, transform, device, lambda call: torch.compile(call, backend="aot_eager", fullgraph=True)())


@pytest.mark.parametrize("name", ["sample", "grid_sample", "resample"])
def test_third_derivatives_by_plain_autograd(name, device):
    def third(f, inputs):
        inputs = [x.detach().requires_grad_() for x in inputs]
        found = [f(*inputs).square()]
        for seed in range(3):
            found = torch.autograd.grad(found, inputs, others(found, seed), create_graph=True)
        return found

    ours, theirs, inputs = case(name, device)
    for found, expected in zip(third(ours, inputs), third(theirs, [x.double() for x in inputs]), strict=True):
        assert_same(found.double(), expected)


@pytest.mark.parametrize("records", [False, True])
def test_forward_mode_by_plain_autograd(records, device):
    ours, theirs, inputs = case("resample", device)
    tangents, forward_ad = others(inputs, 3), torch.autograd.forward_ad
    with forward_ad.dual_level():
        duals = [
            forward_ad.make_dual(x.clone().requires_grad_(records), t)
            for x, t in zip(inputs, tangents, strict=True)
        ]
        found = forward_ad.unpack_dual(ours(*duals)).tangent
    assert_same(found, func.jvp(theirs, inputs, tangents)[1])


def test_a_nearest_read_moves_only_with_its_image():
    image, points = case("sample", "cpu")[2]

    def read(x, p):
        return tt.sample(x, p, interpolation="nearest")

    assert_same(func.jvp(read, (image, points), (2 * image, points))[1], 2 * read(image, points))
    assert not func.jacfwd(read, 1)(image, points).any()
    assert not func.hessian(lambda p: read(image, p).square().sum())(points).any()
    labels = (9 * image).long()
    assert not func.jvp(lambda p: read(labels, p).float(), (points,), (points,))[1].any()
