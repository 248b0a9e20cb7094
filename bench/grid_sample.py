"""Times tomolith.torch.grid_sample beside PyTorch's own on a GPU, for smooth maps."""

import statistics
import timeit
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

import tomolith.torch as tt

CASES = {
    "One volume": (1, 1, 256, 256, 256),
    "A batch of volumes": (4, 3, 160, 192, 224),
    "3D features": (8, 32, 48, 48, 48),
    "2D features": (32, 64, 128, 128),
}


def milliseconds(work: Callable[[], object]) -> float:
    """The median of 21 calls, each with a wait for the GPU."""

    def finished() -> None:
        work()
        torch.cuda.synchronize()

    finished()
    return statistics.median(timeit.repeat(finished, number=1, repeat=21)) * 1e3


def smooth_grid(shape: tuple[int, ...]) -> Tensor:
    """The identity, moved by 1.5% of the image's width at each of 8 knots along an axis."""
    batch, _, *lengths = shape
    n = len(lengths)
    still = F.affine_grid(torch.eye(n, n + 1, device="cuda").repeat(batch, 1, 1), list(shape), False)
    knots = 0.03 * torch.randn(batch, n, *[8] * n, device="cuda")
    moves = F.interpolate(knots, lengths, mode="trilinear" if n == 3 else "bilinear")
    return (still + moves.movedim(1, -1)).contiguous()


def time_passes(function: Callable[..., Tensor], image: Tensor, grid: Tensor) -> list[float]:
    """Forward, and with both gradients: as calls, and then from a CUDA graph, without the host's time."""
    inputs = image.detach().requires_grad_(), grid.detach().requires_grad_()

    def forward() -> Tensor:
        return function(*inputs, align_corners=False)

    weights = torch.rand_like(forward())
    passes: list[Callable[[], object]] = [forward, lambda: torch.autograd.grad(forward(), inputs, weights)]
    times = [milliseconds(work) for work in passes]
    for work in passes:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            work()
        times.append(milliseconds(graph.replay))
    return times


def compare(name: str, image: Tensor, grid: Tensor) -> None:
    ours, theirs = time_passes(tt.grid_sample, image, grid), time_passes(F.grid_sample, image, grid)
    cells = [f"{a:.2f} ({b / a:.1f})" for a, b in zip(ours, theirs, strict=True)]
    print(f"| {name} | {' x '.join(map(str, image.shape))} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    torch.manual_seed(0)
    print(f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__}\n")
    print("| Case | Shape | Forward | With both gradients | Forward, from a graph | Both, from a graph |")
    print("|---|---|---|---|---|---|")
    for name, shape in CASES.items():
        image, grid = torch.rand(shape, device="cuda"), smooth_grid(shape)
        compare(name, image, grid)
        if shape[1] > 8:
            order = torch.channels_last if image.ndim == 4 else torch.channels_last_3d
            compare(f"{name}, channels last", image.contiguous(memory_format=order), grid)
            compare(f"{name}, float16", image.half(), grid.half())


if __name__ == "__main__":
    main()
