"""Projection by views that are a tensor: against the projector, against differences, and in a fit."""

import numpy as np
import pytest
from cases import blobs
from torch_cases import CONE, FAN, SLICE, assert_same, problem, random, torch, tt, with_gradients

import tomolith as tl

SCANS = {
    "cone": CONE,
    "curved": CONE.replace(curved=True),
    "parallel": tl.Scan.parallel(degrees=[5, 50, 110], columns=9, rows=5),
}


@pytest.mark.parametrize("name", SCANS)
def test_values_and_the_adjoint_are_the_projectors(name, device):
    scan, grid = SCANS[name], tl.Grid((6, 5, 4), (1, 1.2, 0.8), (0.5, -1, 0.3))
    A, x = tt.VectorProjector(scan, grid), random(2, 4, 5, 6, device=device)
    expected = with_gradients(tt.Projector(scan, grid, model="joseph"), x)
    for ours, theirs in zip(with_gradients(A, x, torch.tensor(scan.vectors))[:2], expected, strict=True):
        assert_same(ours, theirs)


def test_a_lone_slice_has_its_exact_adjoint_out_of_its_plane(device):
    A, x = tt.VectorProjector(FAN, SLICE), random(1, 5, 6, device=device)
    vectors = torch.tensor(FAN.vectors)
    vectors[:, [2, 5]] += 0.4
    pictures, gradient = with_gradients(lambda x: A(x, vectors), x)
    assert_same((gradient * x).sum(), 2 * pictures.square().sum())


def test_a_fan_beam_reads_nothing_beyond_its_slice(device):
    """Its rays lie on the slice, so one that rises by a share of a voxel loses that share of its value."""
    scan, grid = FAN.replace(columns=40, pixel=0.5), tl.Grid((30, 30, 1))
    stack = torch.full((3, 30, 30), torch.nan, device=device)
    stack[1] = random(30, 30)
    A, vectors = tt.VectorProjector(scan, grid), torch.tensor(scan.vectors)
    pictures, gradient = with_gradients(lambda x: A(stack[1:2], x), vectors)
    assert_same(pictures[:, 0], tt.Projector(scan, grid, model="joseph")(stack[1]))
    assert_same(gradient[:, [2, 5]].sum(1).float(), -2 * pictures.square().sum((1, 2)).cpu())


@pytest.mark.parametrize("name", SCANS)
def test_each_of_the_twelve_numbers_matches_differences(name, device):
    scan, grid = SCANS[name].replace(columns=30, rows=28, pixel=1), tl.Grid((24, 20, 22), 0.8)
    A, volume = tt.VectorProjector(scan, grid), torch.tensor(blobs(grid), device=device).double()
    vectors = (torch.tensor(scan.vectors[:3]) + 0.1 * random(3, 12)).to(device)
    weights = torch.tensor(blobs(tl.Grid((30, 28, 1))), device=device)

    def sums(vectors):
        return (A(volume, vectors) * weights).sum((-2, -1))

    found = torch.func.grad(lambda x: sums(x).sum())(vectors)
    steps = 2e-4 * torch.eye(12).to(vectors)[:, None]  # short, so that few reads cross a kink
    differences = (sums(vectors + steps) - sums(vectors - steps)).T / 4e-4
    for ours, theirs in zip(found.split(3, -1), differences.split(3, -1), strict=True):
        assert_same(ours, theirs, within=5e-3)


@pytest.mark.parametrize("name", ["radiograph", "vectors"])
def test_a_large_jacobian_is_not_kept_and_the_gradient_is_the_same(name, device, monkeypatch):
    function, *inputs = problem(name, device)
    expected, kept = with_gradients(function, *inputs), []
    monkeypatch.setattr("tomolith.torch._radiograph_operators._MOST_KEPT", 100)
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x.numel()) or x, lambda x: x):
        found = with_gradients(function, *inputs)
    assert max(kept) == expected[0].numel()
    for ours, theirs in zip(found, expected, strict=True):
        assert_same(ours, theirs)


def test_shifts_of_the_detector_come_back_by_gauss_newton(device):
    scan, grid = CONE.replace(columns=30, rows=28), tl.Grid((24, 20, 22))
    A, volume = tt.VectorProjector(scan, grid), torch.tensor(blobs(grid), device=device)
    nominal, truth = torch.tensor(scan.vectors, device=device), np.array([1.3, -0.8])
    moved = scan.vectors.copy()
    moved[:, 3:6] += truth[0] * moved[:, 6:9] + truth[1] * moved[:, 9:]
    measured = tl.Projector(tl.Scan.from_vectors(moved, beam="cone", columns=30, rows=28), grid)(volume)

    def residuals(shift):
        source, centre, column, row = nominal.split(3, -1)
        vectors = torch.cat([source, centre + shift[0] * column + shift[1] * row, column, row], -1)
        return (A(volume, vectors) - measured).flatten().double()

    shift = nominal.new_zeros(2)
    for _ in range(4):
        shift = shift - torch.func.jacfwd(residuals)(shift).double().pinverse() @ residuals(shift)
    assert shift.tolist() == pytest.approx(truth, abs=0.01)
