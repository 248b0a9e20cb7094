"""Each transform of torch.func against an explicit matrix, which plain reverse mode gives row by row."""

import os

import pytest
from torch_cases import FAN, SLICE, assert_same, problem, random, torch, tt

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`")

BACKEND = os.environ.get("TOMOLITH_TORCH_BACKEND", "aot_eager")
func, forward_ad = torch.func, torch.autograd.forward_ad
NAMES = ("project", "backproject", "fbp", "fdk")
INPUTS = [(name, index) for name in NAMES for index in range(len(problem(name, "cpu")) - 1)]


def by_one_input(name, index, device):
    """A function of that input alone, with a few outputs, and its Jacobian."""
    function, *inputs = problem(name, device)
    shape = function(*inputs).shape
    mixing = random(3, *shape, device=device, seed=7).flatten(1) - 0.3

    def mixed(given):
        return mixing @ function(*inputs[:index], given, *inputs[index + 1 :]).flatten()

    x = inputs[index]
    if index:
        return mixed, x, torch.autograd.functional.jacobian(mixed, x).flatten(1)
    units = torch.eye(x.numel(), device=device).view(-1, *x.shape)  # it is linear, so no rule takes part
    return mixed, x, torch.stack([mixed(unit) for unit in units], 1)


def in_forward_mode(function, x, step):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, step))).tangent


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(("name", "index"), INPUTS)
def test_each_transform_matches_the_matrix(name, index, compiled, device):
    f, x, matrix = by_one_input(name, index, device)
    step, weights = random(*x.shape, device=device, seed=8) - 0.3, random(3, device=device, seed=9)
    several = torch.stack([x, x + step / 8], -1)

    def transforms(x, step, weights, several):
        return {
            "grad": func.grad(lambda x: f(x) @ weights)(x).flatten(),
            "vjp": func.vjp(f, x)[1](weights)[0].flatten(),
            "jvp": func.jvp(f, (x,), (step,))[1],
            "forward mode": in_forward_mode(f, x, step),
            "vmap": func.vmap(f, in_dims=-1)(several),
            "jacfwd": func.jacfwd(f)(x).flatten(1),
            "jacrev": func.jacrev(f)(x).flatten(1),
        }

    torch.compiler.reset()
    run = torch.compile(transforms, fullgraph=True, backend=BACKEND) if compiled else transforms
    expected = {
        "grad": weights @ matrix,
        "vjp": weights @ matrix,
        "jvp": matrix @ step.flatten(),
        "forward mode": matrix @ step.flatten(),
        "vmap": torch.stack([f(item) for item in several.unbind(-1)]),
        "jacfwd": matrix,
        "jacrev": matrix,
    }
    for transform, found in run(x, step, weights, several).items():
        assert_same(found, expected[transform])


@pytest.mark.parametrize("name", NAMES)
def test_transforms_nest(name, device):
    f, x, matrix = by_one_input(name, 0, device)
    steps = random(2, *x.shape, device=device, seed=8) - 0.3

    def loss(amounts):
        """The sines have a curvature, which must pass through the operator's own rules."""
        return f(x + torch.tensordot(amounts.sin(), steps, 1)).square().sum()

    def explicit(amounts):
        return (matrix @ (x + torch.tensordot(amounts.sin(), steps, 1)).flatten()).square().sum()

    amounts = random(2, 2, device=device)
    curvature = func.hessian(explicit)(amounts[0])
    for outer in func.jacfwd, func.jacrev:
        for inner in func.jacfwd, func.jacrev:
            assert_same(outer(inner(loss))(amounts[0]), curvature)
    slopes = func.vmap(func.grad(explicit))(amounts)
    assert_same(func.vmap(func.grad(loss))(amounts), slopes)
    assert_same(func.grad(lambda each: func.vmap(loss)(each).sum())(amounts), slopes)


def test_exported_and_functionalized_programs_take_transforms():
    A, x = tt.Projector(FAN, SLICE), random(2, 5, 6)
    exported = torch.export.export(A, (x,)).module()
    assert_same(func.jvp(exported, (x,), (x + 1,))[1], A(x + 1))
    assert_same(func.grad(lambda x: exported(x).square().sum())(x), 2 * A.T(A(x)))
    assert_same(func.functionalize(A)(x), A(x))
