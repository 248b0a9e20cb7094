"""Reconstructs a slice from 30 views with SciPy's LSQR, which takes a projector as its matrix."""

import numpy as np
from scipy.sparse.linalg import lsqr

import tomolith as tl

grid = tl.Grid(size=(128, 128, 1))
scan = tl.Scan.parallel(degrees=np.arange(30) * 6, columns=128)
head = tl.Phantom.named("shepp-logan", grid)
sinogram, truth = head.project(scan), head.volume(grid)

A = tl.Projector(scan, grid)
images = {
    "Filtered back projection": tl.reconstruct(sinogram, scan, grid),
    "LSQR": lsqr(A, sinogram.ravel(), iter_lim=15)[0].reshape(grid.shape),
}
for name, image in images.items():
    print(f"{name}: {np.linalg.norm(image - truth) / np.linalg.norm(truth):.0%} error")
