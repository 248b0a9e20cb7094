"""tomolith.torch.grid_sample against PyTorch's own."""

import itertools

import pytest
from torch_cases import assert_same, random, torch, tt

F = torch.nn.functional
PADDINGS = list(itertools.product(["zeros", "border", "reflection"], [False, True]))
MODES = [("bilinear", 2), ("nearest", 2), ("bicubic", 2), ("bilinear", 3), ("nearest", 3)]


def both_passes(function, image, grid, *how):
    image, grid = image.detach().requires_grad_(), grid.detach().requires_grad_()
    values = function(image, grid, *how)
    weights = (random(*values.shape, device=values.device, seed=5) - 0.5).to(values.dtype)
    return values.detach(), *torch.autograd.grad(values, (image, grid), weights)


def assert_as_pytorch(image, grid, *how):
    for ours, theirs in zip(
        both_passes(tt.grid_sample, image, grid, *how),
        both_passes(F.grid_sample, image, grid, *how),
        strict=True,
    ):
        torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-5 * max(1, theirs.abs().max().item()))


@pytest.mark.parametrize(("padding", "aligned"), PADDINGS)
@pytest.mark.parametrize(("mode", "dimensions"), MODES)
def test_values_and_gradients(mode, dimensions, padding, aligned, device):
    for shape in [(5, 6, 7), (1, 3, 1), (2, 1, 130)]:
        image = random(2, 3, *shape[-dimensions:], device=device)
        grid = 5 * random(2, *(3, 9, 11)[-dimensions:], dimensions, device=device, seed=1) - 2.5
        assert_as_pytorch(image, grid, mode, padding, aligned)


@pytest.mark.parametrize(("padding", "aligned"), PADDINGS)
@pytest.mark.parametrize(("mode", "dimensions"), MODES)
def test_ties_samples_and_edges(mode, dimensions, padding, aligned, device):
    """Each position is a whole or half index, exactly, over two reflections."""
    image = random(1, 2, *[4 + aligned] * dimensions, device=device)
    steps = torch.arange(-14, 15, device=device) / 4
    grid = torch.stack(torch.meshgrid(*[steps] * dimensions, indexing="ij"), -1)[None]
    assert_as_pytorch(image, grid, mode, padding, aligned)


@pytest.mark.parametrize("aligned", [False, True])
def test_the_identity_rounds_into_the_same_cells(aligned, device):
    image = random(1, 1, 3, 97, 211, device=device)
    grid = F.affine_grid(torch.eye(3, 4, device=device)[None], image.shape, aligned)
    inner = grid[:, 1:, 1:, 1:]
    assert_as_pytorch(image, inner, "bilinear", "border", aligned)


@pytest.mark.parametrize("mode", ["bilinear", "nearest"])
def test_what_is_not_finite(mode, device):
    """As on PyTorch's GPU. Its CPU has other rules, which differ between 2D and 3D."""
    image = torch.tensor([[[[1.0, 2, 3]]]], device=device)
    grid = torch.tensor([[[[torch.nan, 0], [-torch.inf, 0], [torch.inf, 0], [1e30, 0]]]], device=device)
    for padding, expected in ("zeros", [0, 0, 0, 0]), ("border", [1, 1, 3, 3]), ("reflection", [1, 1, 1]):
        values, by_image, by_grid = both_passes(
            tt.grid_sample, image, grid[:, :, : len(expected)], mode, padding, False
        )
        assert values.flatten().tolist() == expected
        assert by_image.isfinite().all()
        assert not by_grid[..., 0].any()
    image[..., 0] = torch.inf
    grid = torch.tensor([[[[-0.9, 0], [0.4, 0], [-3, 0]]]], device=device)
    torch.testing.assert_close(
        tt.grid_sample(image, grid, mode), F.grid_sample(image, grid, mode, "zeros", False)
    )


@pytest.mark.parametrize(("padding", "aligned"), PADDINGS)
def test_a_cubic_volume_is_cubic_planes_and_then_a_cubic_line(padding, aligned, device):
    def by_planes(image, grid, *how):
        count = grid.shape[3]
        planes = F.grid_sample(image.flatten(1, 2), grid[:, 0, ..., :2], *how)
        lines = planes.view(*image.shape[1:3], count).permute(2, 0, 1)[:, :, None]
        along = F.pad(grid[0, 0, 0, :, 2:], (0, 1)).view(count, 1, 1, 2)
        return F.grid_sample(lines, along, *how).view(count, -1).T.reshape(1, -1, 1, 1, count)

    given = random(1, 2, 4, 5, 6, device=device), 3 * random(1, 1, 1, 50, 3, device=device, seed=1) - 1.5
    found, expected = (
        both_passes(f, *given, "bicubic", padding, aligned) for f in (tt.grid_sample, by_planes)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert_same(ours, theirs)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("channels", [3, 16])
def test_types_and_channels_last(dtype, channels, device):
    dtype = getattr(torch, dtype)
    image = random(2, channels, 9, 12, device=device).to(dtype, memory_format=torch.channels_last)
    grid = (2.2 * random(2, 7, 8, 2, device=device, seed=1) - 1.1).to(dtype)
    found = both_passes(tt.grid_sample, image, grid)
    expected = both_passes(F.grid_sample, image.double(), grid.double(), "bilinear", "zeros", False)
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dtype == dtype
        assert_same(ours.double(), theirs, within=max(1e-5, torch.finfo(dtype).eps))
    assert found[0].is_contiguous()
    assert found[1].is_contiguous(memory_format=torch.channels_last)
    assert tt.grid_sample(image, grid.float()).dtype == torch.promote_types(dtype, torch.float32)


def test_sums_repeat_on_request(device):
    image = random(2, 40, 9, 9, 9, device=device)
    grid = 2 * random(2, 12, 20, 20, 3, device=device, seed=1) - 1
    matrix = torch.eye(3, 4, device=device) * 0.3 + 0.02

    def gradients():
        moved = both_passes(
            lambda x, m: tt.resample(x[:, :2], m, shape=(30, 30, 30), interpolation="cubic"), image, matrix
        )
        return *both_passes(tt.grid_sample, image, grid), *moved

    usual = gradients()
    torch.use_deterministic_algorithms(True)
    try:
        first, second = gradients(), gradients()
    finally:
        torch.use_deterministic_algorithms(False)
    for one, other, near in zip(first, second, usual, strict=True):
        assert torch.equal(one, other)
        assert_same(one, near)


def test_empty_and_bad_input():
    image, grid = random(2, 3, 4, 5), random(2, 6, 7, 2)
    assert tt.grid_sample(image[:0], grid[:0]).shape == (0, 3, 6, 7)
    assert not both_passes(tt.grid_sample, image, grid[:, :0])[1].any()
    for arguments, cause in [
        ((image, grid, "linear"), "one of bilinear"),
        ((image, grid, "nearest", "wrap"), "one of zeros"),
        ((image, grid[..., :1]), "the shape of the grid"),
        ((image[:, :, :0], grid), "the image"),
    ]:
        with pytest.raises(ValueError, match=cause):
            tt.grid_sample(*arguments)
