"""Gradients against finite differences, and values against closed forms and PyTorch's own sampler."""

import numpy as np
import pytest
from cases import blobs
from torch_cases import CONE, FAN, GRID, NAMES, SLICE, assert_same, problem, random, torch, tt, with_gradients

import tomolith as tl

F = torch.nn.functional


@pytest.mark.parametrize("name", NAMES)
def test_first_and_second_derivatives_by_the_array(name, device):
    function, array, *positions = problem(name, device)
    array = array.double().requires_grad_()
    # A linear function allows a long step, which float32 kernels need.
    limits = {"eps": 1.0, "atol": 1e-5, "rtol": 1e-4, "nondet_tol": 1e-5}
    assert torch.autograd.gradcheck(lambda x: function(x, *positions).flatten()[::7], array, **limits)
    assert torch.autograd.gradgradcheck(lambda x: function(x, *positions), array, fast_mode=True, **limits)

    step = random(*array.shape, device=device).double()
    (gradient,) = torch.autograd.grad(function(array, *positions).square().sum(), array, create_graph=True)
    (curvature,) = torch.autograd.grad(gradient, array, step)
    assert_same(curvature, with_gradients(lambda x: function(x, *positions), step)[1])


@pytest.mark.parametrize("model", ["joseph", "distance", "siddon", "sampled"])
def test_every_model_is_the_plain_projector_and_its_transpose(model, device):
    views = [5, 0, 2]
    A, plain = tt.Projector(CONE, GRID, model=model, views=views), tl.Projector(CONE, GRID, model=model)
    x = random(6, 5, 4, 3, 2, device=device).permute(4, 3, 2, 1, 0)
    y, gradient = with_gradients(A, x)
    assert_same(y, plain(x)[:, :, views])
    assert_same(gradient, 2 * plain.subset(views).T(y))
    assert_same(A.T(y), gradient / 2)


def test_a_batch_of_slices_is_each_slice_alone(device):
    A, x = tt.Projector(FAN, SLICE), random(12, 3, 5, 6, device=device)
    y = A(x)
    assert y.shape == (12, 3, 7, 9)
    assert_same(y[11, 1], tl.Projector(FAN, SLICE)(x[11, 1]))
    assert_same(A.T(y)[11, 1], A.T(y[11, 1]))


@pytest.mark.parametrize("batches", [(2, 2), (1, 2), (2, 1)])
@pytest.mark.parametrize(("boundary", "padding"), [("constant", "zeros"), ("clamp", "border")])
@pytest.mark.parametrize("shape", [(5, 6), (4, 5, 6)])
def test_points_are_as_in_grid_sample(shape, boundary, padding, batches, device):
    image = random(batches[0], 6, *shape, device=device)
    points = 2.4 * random(batches[1], *[3] * len(shape), len(shape), device=device, seed=1) - 1.2

    def theirs(image, points):
        image, points = (given.expand(2, *given.shape[1:]) for given in (image, points))
        return F.grid_sample(image, points, padding_mode=padding, align_corners=False)

    ours = with_gradients(
        lambda *x: tt.sample(*x, coordinates="normalized", boundary=boundary), image, points
    )
    for found, expected in zip(ours, with_gradients(theirs, image, points), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("matrix_stays_on_the_host", [False, True])
@pytest.mark.parametrize(("given", "shape"), [((5, 6), (3, 4)), ((4, 5, 6), (2, 3, 4)), ((4, 5, 6), (3, 4))])
def test_matrices_and_displacements_are_as_in_grid_sample(given, shape, matrix_stays_on_the_host, device):
    d = len(given)
    image, field = random(2, 5, *given, device=device), random(2, *shape, d, device=device, seed=1)
    matrix = random(2, d, len(shape) + 1, device="cpu" if matrix_stays_on_the_host else device, seed=2)

    def theirs(image, matrix, field):
        indices = torch.tensor(np.stack([*np.indices(shape)[::-1], np.ones(shape)], -1)).to(image)
        points = torch.einsum("nij,...j->n...i", matrix.to(device), indices) + field
        grid = (2 * points + 1) / torch.tensor(given[::-1], device=device) - 1
        return F.grid_sample(image, grid.view(2, *[1] * (d - 1), -1, d), align_corners=False).view(
            2, 5, *shape
        )

    ours = with_gradients(lambda x, m, u: tt.resample(x, m, displacement=u), image, matrix, field)
    for found, expected in zip(ours, with_gradients(theirs, image, matrix, field), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("boundary", ["constant", "mirror", "wrap"])
def test_cubic_reads_by_their_positions(boundary, device):
    how = {"interpolation": "cubic", "boundary": boundary, "fill": 0.5}
    image = random(1, 2, 4, 5, device=device).double().requires_grad_()
    points = (6 * random(1, 4, 2, device=device, seed=1) - 1).double().requires_grad_()
    matrix = random(2, 3, device=device, seed=2).double().requires_grad_()
    limits = {"eps": 2e-3, "atol": 1e-3, "rtol": 1e-3, "nondet_tol": 1e-5}
    assert torch.autograd.gradcheck(lambda x, p: tt.sample(x, p, **how), (image, points), **limits)
    assert torch.autograd.gradcheck(lambda m: tt.resample(image, m, shape=(2, 3), **how), matrix, **limits)

    def by_image(points):
        return torch.autograd.grad(tt.sample(image, points, **how).square().sum(), image, create_graph=True)[
            0
        ]

    assert torch.autograd.gradcheck(by_image, points, **{**limits, "atol": 3e-3})


@pytest.mark.parametrize("name", ["points", "field", "matrix", "matrices", "matrices beside"])
def test_a_repeated_read_takes_the_short_way_to_the_same_result(name, device):
    function, shape, place = {
        "points": (lambda x, p: tt.sample(x, p, coordinates="normalized"), (1, 2, 3, 2), device),
        "field": (lambda x, u: tt.resample(x, displacement=u, fill=2), (1, 2, 3, 2), device),
        "matrix": (lambda x, m: tt.resample(x, m, shape=[3]), (2, 2), "cpu"),
        "matrices": (tt.resample, (1, 2, 3), "cpu"),
        "matrices beside": (lambda x, m: tt.resample(x, m.mT), (1, 3, 2), device),
    }[name]
    turns = [
        (random(1, 2, 4, 5, device=device, seed=n), random(*shape, device=place, seed=n)) for n in range(3)
    ]
    repeated = [(function(*inputs), *with_gradients(function, *inputs)) for inputs in turns]
    for inputs, found in zip(turns, repeated, strict=True):
        pytest.importorskip("tomolith.torch._sampler_batches").calls.clear()
        expected = with_gradients(function, *inputs)
        for ours, theirs in zip(found, (expected[0], *expected), strict=True):
            assert_same(ours, theirs)


def test_more_points_than_an_axis_may_have(device):
    points = torch.full((1, 2**24 + 2, 1), 0.5, device=device)
    points[0, -1] = 1.5
    image = torch.tensor([[[0.0, 2, 5]]], device=device)
    (slopes,) = torch.autograd.grad(tt.sample(image, points.requires_grad_()).sum(), points)
    assert slopes[0, :-1].eq(2).all()
    assert slopes[0, -1] == 3


def test_a_lazily_negated_tensor_keeps_its_sign(device):
    image, points = random(1, 1, 5, device=device), random(1, 3, 1, device=device)
    assert_same(tt.sample((1j * image).conj().imag, points), -tt.sample(image, points))


def turn(poses):
    """Six numbers as a matrix, by the exponentials of the three generators."""
    generators = torch.linalg.cross(torch.eye(3)[:, None], torch.eye(3)[None]).mT.to(poses)
    x, y, z = torch.linalg.matrix_exp(poses[..., :3, None, None].deg2rad() * generators).unbind(-3)
    return torch.cat([z @ y @ x, poses[..., 3:, None]], -1)


def test_radiographs_by_their_poses(device):
    grid = tl.Grid((24, 20, 22), 2.0)
    camera = tl.Scan.cone(degrees=0, source_to_axis=200, source_to_detector=300, columns=30, rows=28, pixel=3)
    R, volume = tt.Radiograph(camera, grid), torch.tensor(blobs(grid), device=device).double()
    poses = (10 * random(2, 6, device=device) - 5).double().requires_grad_()
    assert_same(R(volume, poses).float(), tl.radiograph(volume, camera, grid, poses.detach()))

    weights = torch.tensor(blobs(tl.Grid((30, 28, 1))), device=device)
    assert torch.autograd.gradcheck(
        lambda p: (R(volume, p) * weights).sum((1, 2)), poses, eps=1e-2, atol=0.02, rtol=2e-3, nondet_tol=1e-5
    )
    by_matrix = with_gradients(lambda x, p: R(x, turn(p)), volume, poses)
    for found, expected in zip(by_matrix, with_gradients(R, volume, poses), strict=True):
        assert_same(found, expected)


@pytest.mark.parametrize("shear", [0, 0.3])
def test_a_radiograph_and_its_transpose_follow_the_placement(shear, device):
    placement, centre = [[0, -1.1, shear, 40], [0.9, 0, 0, -7], [0, 0, -1.2, 3]], (0.5, 2, -0.3)
    R, volume, poses = (
        tt.Radiograph(CONE, placement, centre=centre),
        random(4, 5, 6, device=device),
        random(3, 6),
    )
    images, gradient = with_gradients(lambda x: R(x, poses), volume)
    assert_same(images, tl.radiograph(volume, CONE, placement, poses, centre=centre))
    other = random(4, 5, 6, device=device, seed=1) - 0.4
    assert_same((gradient * other).sum(), 2 * (images * R(other, poses)).sum())


def test_volumes_and_poses_broadcast(device):
    R = tt.Radiograph(CONE.replace(degrees=5), GRID)
    volumes, poses = random(2, 3, 4, 5, 6, device=device), random(2, 1, 4, 6)
    images, alone = R(volumes, poses), R(volumes[1, 2], poses[1, 0, 3])
    assert (images.shape, alone.shape) == ((2, 3, 4, 5, 9), (5, 9))
    assert_same(images[1, 2, 3], alone)
    assert_same(R(volumes[1, 2], poses)[1, 0, 3], alone)


def test_second_derivatives_by_poses_are_refused():
    function, array, positions = problem("radiograph", "cpu")
    loss = function(array, positions.requires_grad_()).sum()
    (gradient,) = torch.autograd.grad(loss, positions, create_graph=True)
    with pytest.raises(RuntimeError, match="no derivatives of their own"):
        gradient.sum().backward()


def test_a_camera_of_two_views_gives_both(device):
    both, *each = (tt.Radiograph(CONE.replace(degrees=degrees), GRID) for degrees in ([10, 85], 10, 85))
    volumes, poses = random(2, 4, 5, 6, device=device), 2 * random(3, 6, device=device)

    def apart(x, p):
        return torch.stack([R(x, p) for R in each], -3).flatten(-4, -3)

    expected = with_gradients(apart, volumes, poses)
    for ours, theirs in zip(with_gradients(both, volumes, poses), expected, strict=True):
        assert_same(ours, theirs)
    assert_same(both(volumes[1], poses[2]), expected[0][1, 4:])
    assert_same(both(volumes, poses[2]), expected[0][:, 4:])
    assert_same(tl.radiograph(volumes[1], both.camera, GRID, poses), expected[0][1])


@pytest.mark.parametrize("turn", [0, 180])
def test_matter_behind_the_source_is_not_seen(turn, device):
    """The central ray crosses 12 mm of ones, of which a shift puts some behind the source."""
    camera = tl.Scan.cone(degrees=0, source_to_axis=20, source_to_detector=50, columns=1, rows=1)
    grid, volume = tl.Grid((3, 8, 3), 1.5), torch.ones(3, 8, 3, device=device)
    shifts, lengths = [0, -14.2, -20, -23.1, -25.9, -40], [12, 11.8, 6, 2.9, 0.1, 0]
    poses = torch.tensor([[0, 0, turn, 0, shift, 0] for shift in shifts], requires_grad=True)
    pictures = tt.Radiograph(camera, grid)(volume, poses)
    assert pictures.flatten().tolist() == pytest.approx(lengths, abs=1e-5)
    pictures.sum().backward()
    assert poses.grad[:, 4].tolist() == pytest.approx([0, 1, 1, 1, 1, 0], abs=1e-5)
    with pytest.raises(ValueError, match="behind it"):
        tl.radiograph(volume, camera, grid, poses.detach())
