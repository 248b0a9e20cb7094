"""One small problem for each differentiable operator."""

import numpy as np
import pytest

import tomolith as tl

torch = pytest.importorskip("torch")
tt = pytest.importorskip("tomolith.torch")

CONE = tl.Scan.cone(
    degrees=np.arange(7) * 360 / 7 + 5, source_to_axis=30, source_to_detector=45, columns=9, rows=5, pixel=1.5
)
FAN = CONE.replace(rows=1)
GRID, SLICE = tl.Grid((6, 5, 4)), tl.Grid((6, 5, 1))


def random(*shape, device="cpu", seed=0):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed)).to(device)


def assert_same(values, expected, within=1e-5):
    """Relative to the largest value, since sums cancel."""
    assert expected.abs().max() > 0
    torch.testing.assert_close(values, expected, rtol=0, atol=within * expected.abs().max().item())


def problem(name, device, seed=0):
    """A function, and its inputs. It is linear in the first."""

    def noise(*shape):
        return random(*shape, device=device, seed=seed + len(shape))

    def matrix():
        return torch.eye(3, 4, device=device) + 0.2 * noise(2, 3, 4)

    return {
        "project": lambda: (tt.Projector(CONE, GRID), noise(2, 1, 4, 5, 6)),
        "backproject": lambda: (tt.BackProjector(FAN, SLICE), noise(2, 3, 7, 9)),
        "fbp": lambda: (tt.FBP(FAN, SLICE).to(device), noise(2, 1, 7, 9)),
        "fdk": lambda: (tt.FBP(CONE, GRID, filter="hann").to(device), noise(2, 7, 5, 9)),
        "points": lambda: (tt.sample, noise(2, 5, 3, 4), 4 * noise(2, 3, 2, 2) - 0.5),
        "cubic": lambda: (
            lambda image, points: tt.sample(image, points, interpolation="cubic"),
            noise(2, 2, 3, 4),
            3 * noise(1, 5, 2),
        ),
        "matrix": lambda: (
            lambda image, matrix: tt.resample(image, matrix, interpolation="cubic"),
            noise(2, 1, 3, 4, 5),
            matrix(),
        ),
        "displacement": lambda: (
            lambda image, field: tt.resample(image, displacement=field, boundary="clamp"),
            noise(2, 2, 3, 4, 5),
            noise(1, 2, 3, 4, 3) - 0.5,
        ),
        "radiograph": lambda: (tt.Radiograph(CONE, GRID), noise(2, 4, 5, 6), noise(3, 6)),
        "vectors": lambda: (
            tt.VectorProjector(CONE, GRID),
            noise(2, 4, 5, 6),
            torch.tensor(CONE.vectors, device=device).float() + 0.2 * noise(1, 7, 12),
        ),
    }[name]()


NAMES = (
    "project",
    "backproject",
    "fbp",
    "fdk",
    "points",
    "cubic",
    "matrix",
    "displacement",
    "radiograph",
    "vectors",
)


def with_gradients(function, *inputs):
    """The result, and then the gradients of a loss."""
    inputs = [given.detach().requires_grad_() for given in inputs]
    result = function(*inputs)
    return result.detach(), *torch.autograd.grad(result.square().sum(), inputs)
