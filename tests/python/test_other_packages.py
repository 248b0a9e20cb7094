"""Geometries from ASTRA, RTK and TIGRE."""

from types import SimpleNamespace

import numpy as np
import pytest
from cases import blobs, positions, relative_error

import tomolith as tl

RADIANS = np.linspace(0.1, 0.1 + 2 * np.pi, 90, endpoint=False)


@pytest.fixture
def astra():
    return pytest.importorskip("astra")


@pytest.mark.parametrize("shift", [None, 2.5])
@pytest.mark.parametrize(
    ("kind", "distances", "theirs", "ours", "tolerance"),
    [
        ("parallel", (), "linear", "joseph", 1e-4),
        ("parallel", (), "line", "siddon", 1e-4),
        ("fanflat", (150, 60), "line_fanflat", "siddon", 1e-4),
    ],
)
def test_astra_in_two_dimensions(
    astra, device, kind, distances, theirs, ours, tolerance, shift, record_property
):
    volume_geometry = astra.create_vol_geom(48, 64, -20, 28, -21, 15)
    geometry = astra.create_proj_geom(kind, 0.9, 110, RADIANS, *distances)
    geometry = astra.geom_postalignment(geometry, shift) if shift else geometry
    scan, grid = tl.Scan.from_astra(geometry), tl.Grid.from_astra(volume_geometry)
    image = blobs(grid)[0]
    sinogram = astra.create_sino(image, astra.create_projector(theirs, geometry, volume_geometry))[1]
    error = relative_error(tl.Projector(scan, grid, model=ours, device=device)(image), sinogram)
    record_property("relative error", error)
    assert error < tolerance
    assert relative_error(tl.reconstruct(sinogram, scan, grid, device=device), image) < 0.03


ASTRA_3D = [("parallel3d", ()), ("cone", (150, 60))]


@pytest.mark.parametrize(("kind", "distances"), ASTRA_3D)
def test_astra_vectors_in_three_dimensions(astra, kind, distances):
    geometry = astra.create_proj_geom(kind, 0.9, 1.1, 40, 70, RADIANS, *distances)
    scan, vectors = tl.Scan.from_astra(geometry), astra.geom_2vec(geometry)
    assert scan.shape == tl.Scan.from_astra(vectors).shape == (90, 40, 70)
    assert np.array_equal(tl.Scan.from_astra(vectors).vectors, vectors["Vectors"])
    backwards = [-1] * 3 + [1] * 9 if kind == "parallel3d" else 1  # the same lines
    assert np.allclose(scan.vectors * backwards, vectors["Vectors"])
    grid = tl.Grid.from_astra(astra.create_vol_geom(4, 6, 8, 0, 3, -4, 4, 2, 6))
    assert grid == tl.Grid((6, 4, 8), (0.5, 2, 0.5), (1.5, 0, 4))


@pytest.mark.parametrize("shift", [None, (2.5, -1.5)])
@pytest.mark.parametrize(("kind", "distances"), ASTRA_3D)
def test_astra_in_three_dimensions(gpu, astra, kind, distances, shift, record_property):
    volume_geometry = astra.create_vol_geom(48, 64, 40, -20, 28, -21, 15, -13, 17)
    geometry = astra.create_proj_geom(kind, 0.9, 1.1, 40, 90, RADIANS, *distances)
    geometry = astra.geom_postalignment(geometry, shift) if shift else geometry
    scan, grid = tl.Scan.from_astra(geometry), tl.Grid.from_astra(volume_geometry)
    theirs = astra.create_sino3d_gpu(blobs(grid), geometry, volume_geometry)[1].swapaxes(0, 1)
    error = relative_error(tl.Projector(scan, grid, model="joseph")(blobs(grid)), theirs)
    record_property("relative error", error)
    assert error < 2**-8  # its texture weights have 8 bits


@pytest.mark.parametrize("source_to_detector", [0, 210], ids=["parallel", "cone"])
def test_rtk(source_to_detector, record_property):
    pytest.importorskip("itk")
    import itk
    from itk import RTK as rtk

    geometry = rtk.ThreeDCircularProjectionGeometry.New()
    for view, angle in enumerate(range(5, 360, 40)):
        geometry.AddProjection(150 + view, source_to_detector, angle, 2 + view / 4, -1.5, 7, 4 - view, 1, -2)
    grid = tl.Grid((40, 36, 32), (1, 1.1, 0.9), (2, -1, 3))
    x, y, z = (along.ravel() for along in positions(grid))
    volume = itk.image_from_array(np.ascontiguousarray(blobs(grid).swapaxes(0, 1)[::-1]))
    volume.SetSpacing([1, 0.9, 1.1])
    volume.SetOrigin([x[0], z[0], -y[-1]])
    stack = itk.image_from_array(np.zeros((9, 50, 60), np.float32))
    stack.SetSpacing([1.2, 1.1, 1])
    stack.SetOrigin([-33, -25, 0])
    projector = rtk.JosephForwardProjectionImageFilter[type(volume), type(volume)].New(Geometry=geometry)
    projector.SetInput(0, stack)
    projector.SetInput(1, volume)
    projector.Update()

    detector = {"columns": 60, "rows": 50, "pixel": (1.2, 1.1), "origin": (-33, -25)}
    scan = tl.Scan.from_rtk(geometry, **detector)
    ours = tl.Projector(scan, grid, model="joseph")(blobs(grid))
    error = relative_error(ours, itk.array_from_image(projector.GetOutput()))
    record_property("relative error", error)
    assert error < 0.001  # RTK ends its rays at the outer voxels' centres

    # RTK's matrices go from its own frame to millimetres on the detector.
    theirs = np.array([itk.array_from_matrix(geometry.GetMatrix(view)) for view in range(9)])
    to_pixels = np.linalg.inv([[1.2, 0, -33], [0, 1.1, -25], [0, 0, 1]])
    matrices = to_pixels @ theirs[..., [0, 2, 1, 3]] * (1, -1, 1, 1)
    assert np.allclose(scan.matrices / scan.matrices[:, 2:, 3:], matrices / matrices[:, 2:, 3:], atol=1e-9)
    same = tl.Scan.from_matrices(matrices, columns=60, rows=50, pixel=1.2)
    assert relative_error(tl.Projector(same, grid, model="joseph")(blobs(grid)), ours) < 1e-6
    assert not source_to_detector or np.allclose(same.vectors, scan.vectors, atol=1e-9)


def tigre_geometry(**more):
    sizes = {"nVoxel": np.array([4, 5, 6]), "dVoxel": np.array([1, 2, 3.0]), "nDetector": np.array([7, 8])}
    return SimpleNamespace(**{"DSO": 100, "DSD": 150, "dDetector": np.array([0.5, 0.25]), **sizes, **more})


def test_tigre_is_our_circle_a_quarter_turn_on():
    geometry = tigre_geometry(offDetector=np.array([1, -0.5]), offOrigin=np.array([1, 2, 3]), mode="cone")
    circle = {"radians": RADIANS + np.pi / 2, "columns": 8, "rows": 7, "pixel": (0.25, 0.5)}
    circle.update(axis_column=3.5 + 2, central_row=3 - 2)
    cone = tl.Scan.cone(source_to_axis=100, source_to_detector=150, **circle)
    assert np.allclose(tl.Scan.from_tigre(geometry, RADIANS).vectors, cone.vectors)
    assert tl.Grid.from_tigre(geometry) == tl.Grid((6, 5, 4), (3, 2, 1), (3, 2, 1))
    geometry.mode = "parallel"
    assert np.allclose(tl.Scan.from_tigre(geometry, RADIANS).vectors, tl.Scan.parallel(**circle).vectors)


def test_tigre_with_everything_changing_from_view_to_view():
    rotation = pytest.importorskip("scipy.spatial.transform").Rotation
    angles, tilts, places = np.random.default_rng(1).uniform(-0.5, 0.5, (3, 5, 3))
    beside, near = np.arange(5.0), 100 + np.arange(5.0)
    geometry = tigre_geometry(rotDetector=tilts, offOrigin=places, COR=beside, DSO=near)
    gantry, detector = rotation.from_euler("ZYZ", angles), rotation.from_euler("ZYX", tilts[:, ::-1])
    shift = rotation.from_euler("z", angles[:, :1]).apply(np.outer(beside, [0, 1, 0])) - places[:, ::-1]
    shift += tl.Grid.from_tigre(geometry).centre
    points = [gantry.apply(np.outer(distance, [1, 0, 0])) + shift for distance in (near, near - 150)]
    steps = [(gantry * detector).apply(step) for step in ([0, 0.25, 0], [0, 0, 0.5])]
    assert np.allclose(tl.Scan.from_tigre(geometry, angles).vectors, np.hstack(points + steps))
    with pytest.raises(ValueError, match="does not suit 4 angles"):
        tl.Scan.from_tigre(geometry, angles[:4])


@pytest.fixture
def tigre(gpu):
    return pytest.importorskip("tigre")


def real_tigre_geometry(tigre, mode):
    geometry = tigre.geometry()
    geometry.mode, geometry.DSO, geometry.DSD, geometry.accuracy = mode, 150, 210, 0.25
    geometry.nVoxel, geometry.dVoxel = np.array([40, 48, 64]), np.array([0.75, 0.8, 0.7])
    geometry.nDetector, geometry.dDetector = np.array([50, 90]), np.array([1.1, 0.9])
    geometry.sVoxel = geometry.nVoxel * geometry.dVoxel
    geometry.sDetector = geometry.nDetector * geometry.dDetector
    return geometry


@pytest.mark.parametrize("mode", ["cone", "parallel"])
@pytest.mark.parametrize("varied", [False, True], ids=["circle", "varied"])
def test_tigre(tigre, mode, varied, record_property):
    geometry, angles = real_tigre_geometry(tigre, mode), RADIANS
    if varied:
        uniform = np.random.default_rng(2).uniform
        geometry.offOrigin, geometry.COR = uniform(-4, 4, (90, 3)), uniform(-3, 3, 90)
        geometry.rotDetector = uniform(-0.2, 0.2, (90, 3))
        angles = np.c_[RADIANS, uniform(-0.4, 0.4, (90, 2))]
        if mode == "cone":
            geometry.offDetector = uniform(-4, 4, (90, 2))
    scan, grid = tl.Scan.from_tigre(geometry, angles), tl.Grid.from_tigre(geometry)
    theirs = tigre.Ax(blobs(grid), geometry, angles.astype(np.float32), "interpolated")
    error = relative_error(tl.Projector(scan, grid, model="sampled")(blobs(grid)), theirs)
    record_property("relative error", error)
    assert error < 2**-8  # its texture weights have 8 bits


def test_tigre_reconstructs_our_parallel_beam_with_an_offset_detector(tigre, record_property):
    """Its Ax tilts the rays there, and so disagrees with its own back projector."""
    geometry = real_tigre_geometry(tigre, "parallel")
    geometry.offDetector = np.array([3, -4.0])
    scan, grid = tl.Scan.from_tigre(geometry, RADIANS), tl.Grid.from_tigre(geometry)
    theirs = tigre.algorithms.fbp(tl.Projector(scan, grid)(blobs(grid)), geometry, RADIANS.astype(np.float32))
    error = relative_error(theirs, blobs(grid))
    record_property("relative error", error)
    assert error < 0.05
