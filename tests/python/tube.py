"""What an X-ray tube's beam reads behind ellipses of real materials, from their exact chords."""

import numpy as np

KEV = np.arange(16.0, 120, 4)
COMPTON = 1 / (1 + KEV / 300)
# Per mm: the photoelectric part at 60 keV, which falls with the energy's cube, and Compton's.
PARTS = {"water": (0.0022, 0.022), "bone": (0.024, 0.04), "aluminium": (0.03, 0.054), "steel": (0.79, 0.19)}


def attenuation(material):
    photoelectric, compton = PARTS[material]
    return photoelectric * (60 / KEV) ** 3 + compton * COMPTON


def spectrum(filter_mm):
    """Kramers' law at 120 kV behind aluminium, for a detector that sums energy. None is 60 keV alone."""
    if filter_mm is None:
        return (KEV == 60) * 1.0
    weights = (120 - KEV) * np.exp(-filter_mm * attenuation("aluminium"))
    return weights / weights.sum()


def rays(degrees, columns, rows=1, pixel=1.0, distance=None, axis=None):
    """Points and unit directions, as [view][row][column][3]. A cone's detector passes through the axis."""
    angles = np.radians(degrees)[:, None, None, None]
    across = np.cos(angles) * [1, 0, 0] + np.sin(angles) * [0, 1, 0]
    along = np.cos(angles) * [0, 1, 0] - np.sin(angles) * [1, 0, 0]
    u = (np.arange(columns) - ((columns - 1) / 2 if axis is None else axis))[:, None] * pixel
    points = u * across + (np.arange(rows) - (rows - 1) / 2)[:, None, None] * [0, 0, pixel]
    directions = np.broadcast_to(along, points.shape) if distance is None else points + distance * along
    return points, directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def part(material, radii, centre=(0, 0, 0), within=None, density=1):
    """An ellipsoid, or with two radii a rod, in place of the material that it lies within."""
    change = density * attenuation(material) if material else 0
    radii = np.array([*radii, 1e6][:3], float)
    return change - (attenuation(within) if within else 0), radii, np.array([*centre, 0][:3], float)


def line_integrals(parts, beam, filter_mm, photons=None):
    chords = []
    for _, radii, centre in parts:
        start, step = (beam[0] - centre) / radii, beam[1] / radii
        a, b = (step**2).sum(-1), (start * step).sum(-1)
        chords.append(2 * np.sqrt(np.maximum(b**2 - a * ((start**2).sum(-1) - 1), 0)) / a)
    paths = np.stack(chords, -1).astype(np.float32) @ np.float32([change for change, _, _ in parts])
    passed = np.exp(-paths) @ spectrum(filter_mm)
    if photons:
        passed = np.maximum(np.random.default_rng(5).poisson(photons * passed), 0.5) / photons
    return -np.log(passed).astype(np.float32)


def inside(shape, one, margin, pixel=1.0):
    """The voxels of a centred volume that lie more than `margin` within a part."""
    _, radii, centre = one
    at = np.stack(
        np.meshgrid(*[(np.arange(n) - (n - 1) / 2) * pixel for n in shape], indexing="ij")[::-1], -1
    )
    return (((at - centre) / (radii - margin)) ** 2).sum(-1) < 1
