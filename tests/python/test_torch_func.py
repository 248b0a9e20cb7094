"""Each transform of torch.func against an explicit matrix, which plain reverse mode gives row by row."""

import os

import pytest
from torch_cases import CONE, FAN, GRID, SLICE, assert_same, problem, random, torch, tt, with_gradients

pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script`")

BACKEND = os.environ.get("TOMOLITH_TORCH_BACKEND", "aot_eager")
func, forward_ad = torch.func, torch.autograd.forward_ad
NAMES = ("project", "backproject", "fbp", "fdk", "radiograph", "vectors")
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


@pytest.mark.parametrize("name", ["radiograph", "vectors"])
def test_both_inputs_at_once(name, device):
    function, volumes, rows = problem(name, device)
    volume, step = volumes[0], random(*rows.shape, device=device) - 0.5
    matrix = torch.autograd.functional.jacobian(lambda x: function(volume, x).sum(-1), rows)
    by_rows = torch.tensordot(matrix, step, step.ndim)
    _, found = func.jvp(lambda *x: function(*x).sum(-1), (volume, rows), (volumes[1], step))
    assert_same(found, by_rows + function(volumes[1], rows).sum(-1))
    learnt = rows.clone().requires_grad_()
    assert_same(in_forward_mode(lambda x: function(volume, x).sum(-1), learnt, step), by_rows)
    assert_same(in_forward_mode(lambda x: function(x, learnt), *volumes), function(volumes[1], rows))

    def loss(volume, rows):
        return function(volume, rows).square().sum()

    several = torch.stack([rows, rows + step / 8])
    for axes in (0, 0), (None, 0), (0, None):
        inputs = [x[0] if axis is None else x for x, axis in zip((volumes, several), axes, strict=True)]
        found = func.vmap(func.grad(loss, (0, 1)), axes)(*inputs)
        last = [x if axis is None else x[1] for x, axis in zip(inputs, axes, strict=True)]
        for ours, expected in zip(found, with_gradients(function, *last)[1:], strict=True):
            assert_same(ours[1], expected)
    assert_same(
        func.grad(lambda each: func.vmap(loss, (None, 0))(volume, each).sum())(several)[1],
        with_gradients(function, volume, several[1])[2],
    )


@pytest.mark.parametrize("views", [1, 7])
def test_vmap_over_lone_poses(views, device):
    R = tt.Radiograph(CONE.replace(degrees=range(views)), GRID)
    volume, poses = random(4, 5, 6, device=device), random(3, 6, device=device)
    assert_same(func.vmap(R, (None, 0))(volume, poses), torch.stack([R(volume, pose) for pose in poses]))
    expected = with_gradients(R, volume, poses)[2]
    assert_same(func.vmap(func.grad(lambda pose: R(volume, pose).square().sum()))(poses), expected)
    assert_same(func.grad(lambda x: func.vmap(R, (None, 0))(volume, x).square().sum())(poses), expected)


@pytest.mark.parametrize("outer", [func.jacfwd, func.jacrev])
@pytest.mark.parametrize("inner", [func.jacfwd, func.jacrev])
def test_second_derivatives_by_poses_are_refused_and_never_zero(outer, inner):
    R, volume, poses = problem("radiograph", "cpu")
    with pytest.raises(RuntimeError, match="no derivatives of their own"):
        outer(inner(lambda x: R(volume, x).sum()))(poses)


def test_exported_and_functionalized_programs_take_transforms():
    A, x = tt.Projector(FAN, SLICE), random(2, 5, 6)
    exported = torch.export.export(A, (x,)).module()
    assert_same(func.jvp(exported, (x,), (x + 1,))[1], A(x + 1))
    assert_same(func.grad(lambda x: exported(x).square().sum())(x), 2 * A.T(A(x)))
    assert_same(func.functionalize(A)(x), A(x))
