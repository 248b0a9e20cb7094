"""Each transform of JAX against an explicit matrix, which the plain calls give column by column."""

import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from scipy import ndimage

import tomolith as tl

jax = pytest.importorskip("jax")
tj = pytest.importorskip("tomolith.jax")
jnp = jax.numpy

CONE = tl.Scan.cone(
    degrees=np.arange(7) * 360 / 7 + 5, source_to_axis=30, source_to_detector=45, columns=9, rows=5, pixel=1.5
)
FAN = CONE.replace(rows=1)
GRID, SLICE = tl.Grid((6, 5, 4)), tl.Grid((6, 5, 1))


@pytest.fixture
def place(device):
    """Makes it JAX's device, and forbids the copies to the host that JAX would make by itself."""
    if device == "cuda" and jax.default_backend() != "gpu":
        pytest.skip("this JAX has no CUDA")
    with jax.default_device(jax.devices(device)[0]), jax.transfer_guard_device_to_host("disallow"):
        yield jax.devices(device)[0]


def random(*shape, seed=0):
    return np.random.default_rng(seed).random(shape, np.float32)


def assert_same(values, expected, within=1e-5):
    """Relative to the largest value, since sums cancel."""
    assert values.shape == expected.shape
    assert np.abs(expected).max() > 0
    np.testing.assert_allclose(jax.device_get(values), expected, rtol=0, atol=within * np.abs(expected).max())


def matrix_of(function, shape):
    units = np.eye(np.prod(shape), dtype=np.float32).reshape(-1, *shape)
    return np.stack([np.ravel(function(unit)) for unit in units], 1)


def assert_transforms_match(function, x, matrix, place, within=1e-5):
    """`matrix` is the Jacobian at x."""

    def f(x):
        return function(x).ravel()

    step, weights = random(*x.shape, seed=8) - 0.3, random(len(matrix), seed=9) - 0.3
    several = np.stack([x, x + step / 8], -1)

    def transforms(x, step, weights, several):
        return (
            jax.grad(lambda x: (f(x) * weights).sum())(x).ravel(),
            jax.jvp(f, (x,), (step,))[1],
            jax.jacfwd(f)(x).reshape(matrix.shape),
            jax.jacrev(f)(x).reshape(matrix.shape),
            jax.vmap(f, -1)(several),
        )

    each = np.stack([jax.device_get(f(several[..., item])) for item in range(2)])
    for run in transforms, jax.jit(transforms):
        found = run(x, step, weights, several)
        for ours, expected in zip(
            found, (weights @ matrix, matrix @ step.ravel(), matrix, matrix, each), strict=True
        ):
            assert ours.devices() == {place}
            assert_same(ours, expected, within)


@pytest.mark.parametrize("name", ["project", "backproject", "some views"])
def test_projectors_match_the_plain_ones_matrix(name, place):
    A, plain = {
        "project": lambda: (tj.Projector(CONE, GRID), tl.Projector(CONE, GRID, device="reference")),
        "backproject": lambda: (tj.BackProjector(FAN, SLICE), tl.Projector(FAN, SLICE, device="reference").T),
        "some views": lambda: (
            tj.Projector(CONE, GRID, model="joseph", views=[5, 0]),
            tl.Projector(CONE, GRID, model="joseph", device="reference").subset([5, 0]),
        ),
    }[name]()
    matrix, x, y = matrix_of(plain, A.input_shape), random(*A.input_shape), random(*A.output_shape)
    assert_same(A(x).ravel(), matrix @ x.ravel())
    assert_same(A.T(y).ravel(), y.ravel() @ matrix)
    assert_same(jax.linear_transpose(A, x)(y)[0].ravel(), y.ravel() @ matrix)
    assert_same(jax.hessian(lambda x: (A(x) ** 2).sum() / 2)(x).reshape(x.size, -1), matrix.T @ matrix)
    assert_transforms_match(A, x, matrix, place)


@pytest.mark.parametrize(("scan", "grid"), [(FAN, SLICE), (CONE, GRID)])
def test_fbp_matches_its_matrix(scan, grid, place):
    fbp = tj.FBP(scan, grid, filter="hann")
    matrix = matrix_of(lambda y: jax.device_get(fbp(y)), fbp.input_shape)
    assert_transforms_match(fbp, random(*fbp.input_shape), matrix, place)


def test_fbp_gives_a_disc_its_attenuation(place):
    scan, radius = tl.Scan.parallel(degrees=np.arange(90) * 2, columns=64), 20
    chords = 2 * np.sqrt(np.maximum(radius**2 - (np.arange(64) - 31.5) ** 2, 0))
    image = tj.FBP(scan, tl.Grid((48, 48, 1)))(np.tile(0.02 * chords, (90, 1)))
    np.testing.assert_allclose(jax.device_get(image)[16:32, 16:32], 0.02, rtol=0.01)


def scipy_sample(image, points, order, mode, fill):
    def read(channel, at):
        at = np.moveaxis(at, -1, 0)[::-1]
        return ndimage.map_coordinates(channel.astype(float), at, order=order, mode=mode, cval=fill)

    items = range(max(len(image), len(points)))
    return np.array([[read(x, points[n % len(points)]) for x in image[n % len(image)]] for n in items])


@pytest.mark.parametrize(
    ("image", "lattice", "interpolation", "boundary"),
    [
        ((2, 2, 3, 4, 3), (2, 2, 3), "linear", "constant"),
        ((1, 2, 4, 5), (3, 4), "cubic", "wrap"),
        ((2, 1, 6), (1, 2, 1, 1, 3), "linear", "clamp"),
    ],
)
def test_the_sampler_matches_scipys_matrices(image, lattice, interpolation, boundary, place):
    image = random(*image)
    points = (random(*lattice, image.ndim - 2, seed=1) * (np.array(image.shape[:1:-1]) + 1) - 1).astype("f4")
    mode = {"constant": "grid-constant", "wrap": "grid-wrap", "clamp": "nearest"}[boundary]

    def theirs(image, points, fill=0.5):
        return scipy_sample(image, points, 1 if interpolation == "linear" else 3, mode, fill)

    def ours(image, points):
        return tj.sample(image, points, interpolation=interpolation, boundary=boundary, fill=0.5)

    assert_same(ours(image, points), theirs(image, points))
    by_image = matrix_of(lambda unit: theirs(unit, points, 0), image.shape)
    assert_transforms_match(lambda x: ours(x, points), image, by_image, place)
    step = np.float64(1e-6)

    def difference(unit):
        exact, moved = points.astype(float), step * unit.astype(float)
        return (theirs(image, exact + moved) - theirs(image, exact - moved)) / (2 * step)

    assert_transforms_match(lambda at: ours(image, at), points, matrix_of(difference, points.shape), place)


def test_second_derivatives_of_the_sampler_match_differences(place):
    image, points = random(2, 2, 4, 5), 3 * random(2, 3, 2, seed=1)
    ways = [(random(*image.shape, seed=n) - 0.5, random(*points.shape, seed=9 + n) - 0.5) for n in range(2)]

    def loss(read, amounts):
        """Both inputs move, so this has their mixed derivatives too."""
        moved = [x + amounts[0] * a + amounts[1] * b for x, a, b in zip((image, points), *ways, strict=True)]
        return (read(*moved) ** 2).sum()

    def ours(amounts):
        return loss(lambda *x: tj.sample(*x, interpolation="cubic", boundary="wrap"), amounts)

    def theirs(amounts):
        return loss(lambda *x: scipy_sample(*x, 3, "grid-wrap", 0), amounts)

    steps = 1e-4 * np.eye(2)
    expected = [
        [theirs(a + b) - theirs(a - b) - theirs(b - a) + theirs(-a - b) for b in steps] for a in steps
    ]
    for outer in jax.jacfwd, jax.jacrev:
        for inner in jax.jacfwd, jax.jacrev:
            assert_same(jax.jit(outer(inner(ours)))(jnp.zeros(2)), np.array(expected) / 4e-8, 1e-4)


def test_vmap_takes_both_of_the_samplers_inputs(place):
    images, points = random(3, 2, 2, 4, 5), 3 * random(2, 3, 6, 2, seed=1)
    expected = np.stack([scipy_sample(images[n], points[:, n], 1, "grid-constant", 0) for n in range(3)])
    assert_same(jax.vmap(tj.sample, (0, 1))(images, points), expected)
    centred = (2 * points[:, 0] + 1) / np.array([5, 4], "f4") - 1
    assert_same(tj.sample(images[0], centred, coordinates="normalized"), expected[0])


def test_types_and_empty_batches(place):
    A, x = tj.Projector(FAN, SLICE), random(2, 3, 5, 6)
    short = jnp.asarray(x, jnp.bfloat16)
    assert_same(A(short), jax.device_get(A(short.astype("f4"))))
    assert jax.grad(lambda x: A(x).sum())(short).dtype == jnp.bfloat16
    assert A(x[:0]).shape == (0, 3, 7, 9)
    points = np.array([[[4.3, 1.2], [9, 0]]], "f4")
    assert not jax.device_get(jax.grad(lambda x: tj.sample(x, points[:, :0]).sum())(x)).any()
    for labels in (x * 2**31).astype("i4"), x > 0.5:
        found = jax.device_get(tj.sample(labels, points, interpolation="nearest", fill=1))
        assert found.dtype == labels.dtype
        np.testing.assert_array_equal(found, np.stack([labels[..., 1, 4], np.ones((2, 3))], -1))
    with jax.enable_x64(True):
        assert A(x.astype(float)).dtype == tj.sample(x.astype(float), points).dtype == np.float64
        assert_same(
            jax.grad(lambda at: tj.sample(x, at).sum())(points.astype(float)),
            jax.device_get(jax.grad(lambda at: tj.sample(x, at).sum())(points)),
        )


def test_work_keeps_its_order_in_a_compiled_loop(place):
    scan, grid = CONE.replace(columns=96, rows=64, pixel=0.15), tl.Grid(64, 0.1)
    A, plain, x = tj.Projector(scan, grid), tl.Projector(scan, grid, device="cpu"), random(64, 64, 64)

    def step(A, x):
        return x - A.T(A(x) - 1) / 20

    found = jax.jit(lambda x: jax.lax.fori_loop(0, 5, lambda _, x: step(A, x), x))(x)
    for _ in range(5):
        x = step(plain, x)
    assert_same(found, x)


def test_a_program_outlives_its_operator_and_plans_go_with_both():
    A, x = pickle.loads(pickle.dumps(tj.FBP(FAN, SLICE))), random(7, 9)
    expected, compiled = np.asarray(A(x)), jax.jit(A).lower(x).compile()
    with jax.disable_jit():
        assert_same(A(x), expected)
    plans = weakref.ref(A._forward._plans)
    del A
    gc.collect()
    assert_same(compiled(x), expected)
    del compiled
    gc.collect()
    assert plans() is None


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: tj.Projector(CONE, GRID)(random(6, 5, 4)), r"must end in \(4, 5, 6\), which is z, y, x"),
        (lambda: tj.FBP(FAN, SLICE)(random(7, 1, 9)), r"must end in \(7, 9\), which is views, columns"),
        (lambda: tj.Projector(FAN, SLICE)(random(5, 6) * 1j), "real numbers"),
        (lambda: tj.sample(random(4, 5, 6), random(10, 3)), "a batch and channels"),
        (lambda: tj.sample(random(1, 1, 0), random(1, 3, 1)), "no samples"),
        (lambda: tj.sample(random(2, 1, 6), random(3, 10, 1)), r"batches of \[2, 3\]"),
        (lambda: tj.sample(random(1, 1, 6), random(1, 1), boundary="border"), "must be one of"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        call()


def test_the_package_does_not_import_jax():
    subprocess.run(
        [sys.executable, "-c", "import sys, tomolith; assert 'jax' not in sys.modules"], check=True
    )
