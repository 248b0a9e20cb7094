"""Each solver against what SciPy finds from the explicit matrix, and what they all share."""

import signal
from pathlib import Path

import numpy as np
import pytest
from cases import relative_error

import tomolith as tl

optimize = pytest.importorskip("scipy.optimize")
linalg = pytest.importorskip("scipy.linalg")

METHODS = ["sirt", "sart", "cgls", "mlem", "osem", "tv", "qggmrf"]


class Small:
    """A problem whose matrix fits in memory. The voxels' sides all differ."""

    grid = tl.Grid((6, 5, 3), (1.5, 2.0, 1.25))
    scan = tl.Scan.cone(
        degrees=np.arange(24) * 15 + 4,
        source_to_axis=60,
        source_to_detector=90,
        columns=14,
        rows=5,
        pixel=1.5,
    )

    def __init__(self, device):
        self.device, random = device, np.random.default_rng(1)
        units = np.eye(90, dtype="f4").reshape(-1, *self.grid.shape)
        self.matrix = (
            tl.Projector(self.scan, self.grid, device="reference")(units).reshape(90, -1).T.astype("f8")
        )
        self.truth = random.uniform(0.01, 0.05, 90)
        self.clean = self.matrix @ self.truth
        self.noisy = self.clean * random.normal(1, 0.1, self.clean.shape)
        self.weights = random.uniform(0.2, 1, self.clean.shape) * (random.random(self.clean.shape) > 0.1)
        self.support = random.random(90) > 0.2

    def solve(self, method, data, **keywords):
        for name, shape in (("weights", self.scan.shape), ("support", self.grid.shape)):
            if name in keywords:
                keywords[name] = keywords[name].reshape(shape)
        data = data.reshape(self.scan.shape)
        keywords.update(method=method, device=self.device, threads=1, no_margins=True)
        return tl.reconstruct(data, self.scan, self.grid, **keywords).ravel()

    def penalty(self, strength, weights):
        seen = self.matrix.T @ weights
        return strength * (seen @ seen) / seen.sum() / np.pi

    def differences(self):
        units = np.eye(90).reshape(-1, *self.grid.shape)
        return np.array(
            [
                np.diff(units, axis=3 - axis, append=units.take([-1], 3 - axis)).reshape(90, 90).T / side
                for axis, side in enumerate(self.grid.voxel)
            ]
        )


@pytest.fixture
def small(device):
    return Small(device)


def minimum(objective, start, bounds):
    limits = {"maxiter": 20000, "maxfun": 50000, "ftol": 1e-16, "gtol": 1e-12}
    return optimize.minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=limits).x


def test_sirt_reaches_the_bounded_least_squares_solution(small, record_property):
    matrix = small.matrix[:, small.support]
    scales = np.sqrt(small.weights / np.maximum(matrix.sum(1), 1.5))
    expected = np.zeros(90)
    bounds = (0.015, 0.05)
    expected[small.support] = optimize.lsq_linear(
        scales[:, None] * matrix, scales * small.noisy, bounds, "bvls"
    ).x
    given = {"weights": small.weights, "support": small.support, "lower": 0.015, "upper": 0.05}
    record_property(
        "error", error := relative_error(small.solve("sirt", small.noisy, iterations=1500, **given), expected)
    )
    assert error < 1e-4


@pytest.mark.parametrize("method", ["sart", "osem"])
@pytest.mark.parametrize("subsets", [3, 5])
def test_ordered_subsets_reach_the_solution_of_consistent_data(small, method, subsets, record_property):
    expected = linalg.lstsq(small.matrix, small.clean)[0]
    found = small.solve(method, small.clean, iterations=1000, subsets=subsets, weights=small.weights)
    record_property("error", error := relative_error(found, expected))
    assert error < 1e-4


@pytest.mark.parametrize(("method", "whole"), [("sart", "sirt"), ("osem", "mlem")])
def test_an_iteration_on_subsets_is_worth_several_without(small, method, whole):
    def error(*arguments, **keywords):
        return relative_error(small.solve(*arguments, **keywords), small.truth)

    assert error(method, small.clean, iterations=10, subsets=4) < error(whole, small.clean, iterations=30)


@pytest.mark.parametrize("strength", [None, 0.7])
@pytest.mark.parametrize("plain", [True, False])
def test_cgls_reaches_the_damped_solution(small, strength, plain, record_property):
    given = {} if plain else {"weights": small.weights, "support": small.support, "start": "fbp"}
    weights, support = (
        given.get("weights", np.ones_like(small.clean)),
        given.get("support", np.full(90, True)),
    )
    matrix, expected = small.matrix[:, support], np.zeros(90)
    normal = matrix.T @ (weights[:, None] * matrix) + small.penalty(strength or 0, weights) * np.eye(
        support.sum()
    )
    expected[support] = linalg.solve(normal, matrix.T @ (weights * small.noisy))
    found = small.solve("cgls", small.noisy, iterations=300, strength=strength, **given)
    record_property("error", error := relative_error(found, expected))
    assert error < 1e-4


def test_the_residual_of_cgls_falls_at_each_of_200_iterations(device):
    grid, report = tl.Grid((40, 40, 8)), {}
    scan = tl.Scan.cone(
        degrees=np.arange(30) * 12, source_to_axis=200, source_to_detector=300, columns=56, rows=10, pixel=1.5
    )
    data = tl.Phantom.named("shepp-logan", grid).project(scan)
    given = {"iterations": 200, "no_margins": True, "report": report, "device": device}
    volume = tl.reconstruct(data, scan, grid, method="cgls", **given)
    assert len(report["residuals"]) == 200
    assert np.all(np.diff(report["residuals"]) < 0)
    assert report["residual"] == pytest.approx(
        relative_error(tl.Projector(scan, grid)(volume), data), rel=1e-3
    )


def test_mlem_reaches_the_greatest_likelihood(small, record_property):
    seen = small.matrix.sum(1) > 0
    matrix, data, weights = small.matrix[seen], small.noisy[seen], small.weights[seen]

    def objective(x):
        rays = matrix @ x
        return weights @ (rays - data * np.log(rays)), matrix.T @ (weights * (1 - data / rays))

    expected = minimum(objective, small.truth, [(1e-12, None)] * 90)
    found = small.solve("mlem", small.noisy, iterations=2500, weights=small.weights)
    record_property("error", error := relative_error(found, expected))
    assert error < 1e-3


@pytest.mark.parametrize("huber", [0.004, 0])
def test_tv_reaches_the_penalised_solution(small, huber, record_property):
    differences, penalty = small.differences(), small.penalty(0.03, small.weights)

    def objective(x, threshold):
        misfit, slopes = small.matrix @ x - small.noisy, differences @ x
        length = np.linalg.norm(slopes, axis=0)
        cost = np.where(length < threshold, length**2 / (2 * threshold), length - threshold / 2).sum()
        pull = np.einsum("aij,ai->j", differences, slopes / np.maximum(length, threshold))
        return small.weights @ misfit**2 / 2 + penalty * cost, small.matrix.T @ (
            small.weights * misfit
        ) + penalty * pull

    expected = small.truth
    for threshold in [huber] if huber else [1e-4, 1e-5, 1e-6, 1e-7]:  # total variation is the limit
        bounds = [(0.015, 0.045) if inside else (0, 0) for inside in small.support]
        expected = minimum(lambda x, t=threshold: objective(x, t), expected, bounds)
    given = {
        "weights": small.weights,
        "support": small.support,
        "lower": 0.015,
        "upper": 0.045,
        "huber": huber,
    }
    found = small.solve("tv", small.noisy, iterations=500, strength=0.03, **given)
    record_property("error", error := relative_error(found, expected))
    assert error < 1e-4
    assert relative_error(small.solve("tv", small.noisy, strength=0, **given), expected) > 0.02


def test_qggmrf_reaches_the_penalised_solution(small, record_property):
    differences, penalty, threshold = small.differences(), small.penalty(0.03, small.weights), 0.002

    def potential(slopes):
        return slopes**2 / threshold / (1 + (slopes**2 / threshold**2 + 1e-30) ** 0.4)

    def objective(x):
        misfit, slopes = small.matrix @ x - small.noisy, differences @ x
        pull = np.einsum("aij,ai->j", differences, potential(slopes + 1e-20j).imag / 1e-20)
        cost = small.weights @ misfit**2 / 2 + penalty * potential(slopes).sum()
        return cost, small.matrix.T @ (small.weights * misfit) + penalty * pull

    expected = minimum(objective, small.truth, [(0.015, 1) if inside else (0, 0) for inside in small.support])
    given = {"weights": small.weights, "support": small.support, "lower": 0.015, "threshold": threshold}
    found = small.solve("qggmrf", small.noisy, iterations=300, strength=0.03, **given)
    record_property("error", error := relative_error(found, expected))
    assert error < 1e-4


def test_a_denoiser_that_projects_gives_the_constrained_solution(library):
    small, seen = Small("cpu"), []

    def make_slices_alike(volume):
        seen.append(volume)
        return volume * 0 + volume.mean(0)

    alike = np.tile(np.eye(30), (3, 1))
    expected = alike @ linalg.lstsq(small.matrix @ alike, small.noisy)[0]
    data = library.put(small.noisy.reshape(small.scan.shape).astype("f4"))
    given = {"method": "tv", "iterations": 150, "no_margins": True, "denoiser": make_slices_alike}
    found = tl.reconstruct(data, small.scan, small.grid, **given)
    assert relative_error(library.get(found).ravel(), expected) < 1e-4
    assert len(seen) == 150
    assert type(seen[0]) is type(found)
    assert str(getattr(seen[0], "device", "")) == str(getattr(found, "device", ""))
    assert not np.array_equal(library.get(seen[0]), library.get(seen[1]))


def test_a_denoiser_is_followed_by_the_bounds_and_the_support(small):
    found = small.solve("tv", small.noisy, denoiser=np.ones_like, upper=0.5, support=small.support)
    assert np.array_equal(found, 0.5 * small.support)


def test_a_denoiser_that_raises_leaves_a_checkpoint_for_a_denoiser(small):
    with pytest.raises(ZeroDivisionError):
        small.solve("tv", small.noisy, denoiser=lambda x: 1 / 0, checkpoint="kept.nrrd")
    resuming, report = {"checkpoint": "kept.nrrd", "resume": True, "iterations": 2}, {}
    with pytest.raises(ValueError, match="other options"):
        small.solve("tv", small.noisy, **resuming)
    small.solve("tv", small.noisy, denoiser=lambda x: x, report=report, **resuming)
    assert report["resumed_iterations"] == 1


def test_weighing_by_counts_is_weighing_by_transmission(small):
    data = 8 * small.noisy
    expected = small.solve("sirt", data, iterations=9, weights=small.weights * np.exp(-data))
    assert (
        relative_error(
            small.solve("sirt", data, iterations=9, weights=small.weights, weigh_by_counts=True), expected
        )
        < 1e-5
    )


@pytest.mark.parametrize("method", METHODS)
def test_rays_without_weight_may_hold_anything(small, method):
    spoilt = np.where(small.weights > 0, small.noisy, 1e4)
    results = [
        small.solve(method, data, iterations=5, weights=small.weights) for data in (small.noisy, spoilt)
    ]
    assert relative_error(*results) < 1e-5


@pytest.mark.parametrize("method", METHODS)
def test_blank_data_give_a_blank_volume(small, method):
    assert not small.solve(method, 0 * small.clean, iterations=3).any()


def test_a_start_is_used(small):
    start = small.truth.reshape(small.grid.shape)
    for method in METHODS[:-2]:
        assert relative_error(small.solve(method, small.clean, iterations=1, start=start), small.truth) < 1e-4


def test_the_tolerance_ends_the_run_at_the_first_small_change(small):
    volumes, report = [np.zeros(90)], {}
    watching = {"snapshots": 1, "callback": lambda step: volumes.append(step.volume.ravel().copy())}
    found = small.solve("sirt", small.noisy, tolerance=0.004, report=report, **watching)
    changes = np.linalg.norm(np.diff(volumes, axis=0), axis=1) / np.linalg.norm(volumes[1:], axis=1)
    assert report["converged"]
    assert report["iterations"] == len(changes) > 3
    assert changes[-1] <= 0.004 < changes[:-1].min()
    assert np.array_equal(found, volumes[-1])


def at(number, action):
    return lambda step: step.number == number and action()


def test_a_callback_may_accept_the_volume_early(small):
    found = small.solve("cgls", small.noisy, callback=at(4, lambda: next(iter(()))))
    assert np.array_equal(found, small.solve("cgls", small.noisy, iterations=4))


def interrupt(small, method, after, **keywords):
    press = at(after, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        small.solve(method, small.noisy, checkpoint="kept.nrrd", callback=press, **keywords)


@pytest.mark.parametrize("method", METHODS)
def test_ctrl_c_keeps_the_iterate_and_a_run_goes_on_from_it(small, method):
    out, report = np.empty(small.grid.shape, "f4"), {}
    interrupt(small, method, 5, out=out)
    assert np.array_equal(out.ravel(), small.solve(method, small.noisy, iterations=5))
    assert np.array_equal(tl.read("kept.nrrd"), out)
    resumed = small.solve(
        method, small.noisy, iterations=150, checkpoint="kept.nrrd", resume=True, report=report
    )
    assert (report["resumed_iterations"], len(report["residuals"])) == (5, 145)
    error = relative_error(resumed, small.solve(method, small.noisy, iterations=150))
    assert error < 1e-4 if method in ("cgls", "tv", "qggmrf") else error == 0


def test_a_checkpoint_of_another_run_is_refused(small):
    interrupt(small, "sirt", 2)
    changed = small.noisy.copy()
    changed[700] += 1e-6
    resuming = {"checkpoint": "kept.nrrd", "resume": True}
    for method, data, keywords, words in [
        ("sirt", changed, {}, "other inputs"),
        ("sirt", small.noisy, {"weights": small.weights}, "other inputs"),
        ("sirt", small.noisy, {"lower": 0}, "other options"),
        ("sirt", small.noisy, {"hardening": [1.1]}, "other options"),
        ("cgls", small.noisy, {}, "other options"),
    ]:
        with pytest.raises(ValueError, match=f"kept.nrrd was made .* {words}"):
            small.solve(method, data, **resuming, **keywords)
    Path("kept.nrrd").write_bytes(Path("kept.nrrd").read_bytes().replace(b"checkpoint 1", b"checkpoint 2"))
    with pytest.raises(ValueError, match="later release"):
        small.solve("sirt", small.noisy, **resuming)
    tl.write("kept.nrrd", np.zeros(small.grid.shape, "f4"), overwrite=True)
    with pytest.raises(ValueError, match="not a checkpoint"):
        small.solve("sirt", small.noisy, **resuming)


@pytest.mark.parametrize(
    ("method", "keywords", "words"),
    [
        ("cgls", {"lower": 0}, "no bounds"),
        ("sirt", {"lower": 2, "upper": 1}, "must be below"),
        ("sirt", {"lower": np.nan}, "must be below"),
        ("sirt", {"subsets": 2}, "no subsets"),
        ("sart", {"subsets": 25}, "only 24 views"),
        ("sirt", {"strength": 1}, "no strength"),
        ("tv", {"strength": -1}, "the strength is -1"),
        ("tv", {"threshold": 1}, "no threshold"),
        ("sirt", {"denoiser": abs}, "no denoiser"),
        ("tv", {"denoiser": abs, "strength": 1}, "give no strength"),
        ("tv", {"denoiser": np.ravel}, "the denoiser gave the shape"),
        ("tv", {"denoiser": lambda x: x + np.inf}, "denoiser gave a value that is not finite"),
        ("tv", {"iterations": -1}, "iterations is -1"),
        ("tv", {"weights": np.full(1680, -1)}, "weights is negative"),
        ("tv", {"weights": np.zeros(1680)}, "no ray with a weight"),
        ("tv", {"support": np.zeros(90)}, "zero everywhere"),
        ("tv", {"start": np.full((3, 5, 6), np.inf)}, "start is not finite"),
        ("tv", {"start": np.zeros((3, 6, 5))}, "the start"),
        ("tv", {"resume": True}, "needs the name"),
        ("tv", {"checkpoint": "kept.npy"}, "must end in .nrrd"),
        ("tv", {"filter": "hann"}, "only fbp takes filter"),
        ("fbp", {}, "only iterative methods take no_margins"),
    ],
)
def test_bad_options_are_refused(method, keywords, words):
    small = Small("cpu")
    with pytest.raises((ValueError, TypeError), match=words):
        small.solve(method, small.noisy, **keywords)


def test_arrays_of_each_library_give_the_same(library):
    small = Small("cpu")
    arrays = {
        "weights": small.weights.reshape(small.scan.shape),
        "support": small.support.reshape(small.grid.shape),
    }
    arrays = {
        name: array.astype("f4")
        for name, array in {"projections": small.noisy.reshape(small.scan.shape), **arrays}.items()
    }
    for keep in (arrays, ["projections"]):  # without a support there are margins all round
        given = {"scan": small.scan, "grid": tl.Grid(small.grid.size), "method": "sirt", "iterations": 4}
        found = tl.reconstruct(**{name: library.put(arrays[name]) for name in keep}, **given)
        expected = tl.reconstruct(**{name: arrays[name] for name in keep}, **given, device="cpu")
        assert relative_error(library.get(found), expected) < 1e-4
