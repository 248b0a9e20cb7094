"""The adapters, inside the real frameworks. Every phantom is unlike its mirror images."""

import numpy as np
import pytest
from cases import blobs, positions, relative_error, run_python

import tomolith as tl
from tomolith.adapters.odl import TomolithImpl

# Each is a value, a centre and a width.
GAUSSIANS = [(1.0, (5, 2, 3), 2.5), (0.6, (-3, 6, -2), 2.0), (0.4, (-2, -5, 0), 3.0)]


def test_no_framework_is_imported_until_it_is_used():
    code = "import sys, tomolith.adapters; print({'deepinv', 'odl', 'torch', 'tqdm'} & set(sys.modules))"
    assert run_python(code).stdout == "set()\n"


@pytest.fixture
def odl():
    """Importing it makes NumPy print fewer digits, which would reach the numbers that other tests type."""
    with np.printoptions():
        return pytest.importorskip("odl")


@pytest.fixture
def tomo(odl):
    return pytest.importorskip("odl.applications.tomo")


def odl_space(odl, ndim, **keywords):
    low, high, shape = [-15, -16, -11][:ndim], [16, 15, 12][:ndim], [44, 40, 30][:ndim]
    return odl.uniform_discr(low, high, shape, **{"dtype": "float32", **keywords})


def odl_phantom(space):
    points = space.points()
    parts = (v * np.exp(-((points - at[: space.ndim]) ** 2).sum(-1) / (2 * w**2)) for v, at, w in GAUSSIANS)
    return space.element(sum(parts).reshape(space.shape))


def odl_geometry(odl, tomo, kind):
    turn, line = odl.uniform_partition(0, 2 * np.pi, 60), odl.uniform_partition(-30, 34, 90)
    few, plane = odl.uniform_partition(0, 2 * np.pi, 9), odl.uniform_partition([-30, -24], [34, 22], [80, 60])
    angles = odl.uniform_partition([0, 0], [np.pi, 1], [4, 3])
    return {
        "parallel": lambda: tomo.Parallel2dGeometry(turn, line, translation=(1, -2)),
        "fan": lambda: tomo.FanBeamGeometry(turn, line, 70, 30),
        "tilted": lambda: tomo.Parallel3dAxisGeometry(few, plane, axis=(0.2, 0.3, 1)),
        "euler": lambda: tomo.Parallel3dEulerGeometry(angles, plane),
        "cone": lambda: tomo.ConeBeamGeometry(few, plane, 70, 30),
        "helix": lambda: tomo.ConeBeamGeometry(few, plane, 70, 30, pitch=6, offset_along_axis=-3),
    }[kind]()


def closed_form(geometry):
    """Along the ray that ODL gives for each pixel."""
    mesh, count = geometry.grid.meshgrid, geometry.motion_partition.ndim
    view, pixel = (part[0] if len(part) == 1 else part for part in (mesh[:count], mesh[count:]))
    points, directions = geometry.det_point_position(view, pixel), geometry.det_to_src(view, pixel)
    total = 0
    for value, centre, width in GAUSSIANS:
        offsets = points - centre[: geometry.ndim]
        squares = (offsets**2).sum(-1) - (offsets * directions).sum(-1) ** 2
        total += value * width * np.sqrt(2 * np.pi) * np.exp(-squares / (2 * width**2))
    return total


@pytest.mark.parametrize("kind", ["parallel", "fan", "tilted", "euler", "cone", "helix"])
def test_odl_gets_the_integrals_along_its_own_rays_and_its_own_adjoint(odl, tomo, kind, record_property):
    geometry = odl_geometry(odl, tomo, kind)
    space = odl_space(odl, geometry.ndim)
    A, x = tomo.RayTransform(space, geometry, impl=TomolithImpl), odl_phantom(space)
    error = relative_error(A(x).data, closed_form(geometry))
    record_property("relative error", error)
    assert error < 0.02
    y = A.range.element(np.random.default_rng(0).random(A.range.shape))
    assert A(x).inner(y) == pytest.approx(x.inner(A.adjoint(y)), rel=1e-4)


@pytest.mark.parametrize(
    "keywords", [{"dtype": "float64"}, {"dtype": "complex64"}, {"impl": "pytorch"}], ids=str
)
def test_odl_in_other_spaces_and_in_place(odl, tomo, keywords):
    pytest.importorskip("torch")
    geometry, impl = odl_geometry(odl, tomo, "fan"), TomolithImpl.using(model="siddon", device="cpu")
    plain = tomo.RayTransform(odl_space(odl, 2), geometry, impl=impl)
    assert plain.get_impl().projector.model == "siddon"
    A = tomo.RayTransform(odl_space(odl, 2, **keywords), geometry, impl=impl)
    factor, x = 1 + 2j if A.domain.is_complex else 1, odl_phantom(plain.domain)
    y, back = A.range.one(), A.domain.one()
    A(A.domain.element(factor * x.data), out=y)
    A.adjoint(y, out=back)
    np.testing.assert_allclose(y.data, factor * plain(x).data, rtol=1e-5, atol=1e-5)
    np.testing.assert_allclose(back.data, factor * plain.adjoint(plain(x)).data, rtol=1e-5)


def test_odls_solver_and_its_fbp_recover_what_astra_projected(odl, tomo, record_property):
    pytest.importorskip("astra")
    space = odl.uniform_discr([-16, -15], [16, 15], [48, 45], dtype="float32")
    geometry, phantom = odl_geometry(odl, tomo, "fan"), odl_phantom(space)
    data = tomo.RayTransform(space, geometry, impl="astra_cpu")(phantom)
    A, x = tomo.RayTransform(space, geometry, impl=TomolithImpl), space.zero()
    odl.solvers.conjugate_gradient_normal(A, x, data, niter=10)
    record_property("relative error", error := relative_error(x.data, phantom.data))
    assert error < 0.03
    assert relative_error(tomo.fbp_op(A)(data).data, phantom.data) < 0.1


def test_odls_curved_detector_is_refused(odl, tomo):
    turn, arc = odl.uniform_partition(0, 6, 5), odl.uniform_partition(-0.3, 0.3, 9)
    geometry, space = tomo.FanBeamGeometry(turn, arc, 70, 30, det_curvature_radius=100), odl_space(odl, 2)
    with pytest.raises(ValueError, match="must be flat"):
        tomo.RayTransform(space, geometry, impl=TomolithImpl)(space.one())


@pytest.fixture
def deepinv():
    return pytest.importorskip("deepinv")


def test_deepinvs_solver_recovers_what_its_own_physics_measured(deepinv, record_property):
    import torch

    from tomolith.adapters.deepinv import Tomography

    degrees, grid = np.arange(60, dtype=np.float32) * 3, tl.Grid((48, 48, 1))
    x = torch.from_numpy(blobs(grid))[None]
    y = deepinv.physics.Tomography(degrees, 48, circle=True, normalize=False)(x).swapaxes(-2, -1)
    scan = tl.Scan.parallel(degrees=-degrees, columns=48)
    record_property("relative error", error := relative_error(Tomography(scan, grid)(x), y))
    assert error < 0.01

    physics = Tomography(scan, grid, normalize=True)
    y = y / physics.operator_norm
    assert physics.compute_sqnorm(x, tol=1e-5, verbose=False) == pytest.approx(1, rel=1e-3)
    solver = deepinv.optim.FISTA(
        data_fidelity=deepinv.optim.L2(),
        prior=deepinv.optim.Tikhonov(),
        lambda_reg=1e-5,
        stepsize=1.0,
        max_iter=80,
    )
    record_property("error of the solution", error := relative_error(solver(y, physics), x))
    assert error < 0.03
    seen = torch.from_numpy(np.hypot(*positions(grid)[:2]) < 24)  # the corners lack rays
    assert relative_error(physics.A_dagger(y, fbp=True) * seen, x * seen) < 0.03


def test_deepinv_in_three_dimensions(deepinv, device):
    import torch

    from tomolith.adapters.deepinv import Tomography

    cone = {"source_to_axis": 90, "source_to_detector": 120, "columns": 32, "rows": 20, "pixel": 1.3}
    scan, grid = tl.Scan.cone(degrees=np.arange(36) * 10, **cone), tl.Grid((20, 18, 12))
    physics = Tomography(scan, grid, device=device, noise_model=deepinv.physics.GaussianNoise(0.5))
    x = torch.from_numpy(blobs(grid)).to(device).expand(2, 3, *grid.shape).clone().requires_grad_()
    y = physics.A(x)
    assert y.shape == (2, 3, 20, 36, 32)
    assert relative_error(y[1, 2].detach().cpu(), tl.Projector(scan, grid)(blobs(grid)).swapaxes(0, 1)) < 1e-5
    assert (physics(x) - y).std().item() == pytest.approx(0.5, rel=0.05)
    (y.square().sum() / 2).backward()
    assert relative_error(x.grad.cpu(), physics.A_adjoint(y).detach().cpu()) < 1e-5
    solved = physics.A_dagger(y.detach()[:1, :1], max_iter=25)
    assert relative_error(solved[0, 0].cpu(), blobs(grid)) < 0.03
