"""Reconstructs the scan that is named on the command line, or else a simulated one."""

import sys

import numpy as np

import tomolith as tl

if len(sys.argv) > 1:
    data = tl.Dataset(sys.argv[1])
    grid = data.grid
    volume = tl.reconstruct(data, filter="hann", progress=True)
else:
    scan = tl.Scan.cone(
        degrees=np.arange(240) * 1.5,
        source_to_axis=400,
        source_to_detector=600,
        columns=128,
        rows=128,
        pixel=1.5,
    )
    grid = tl.Grid(size=96, voxel=1.0)
    head = tl.Phantom.named("shepp-logan", grid)
    counts = tl.expose(head.project(scan), photons=100_000)
    volume = tl.reconstruct(counts, scan, grid, air=100_000, filter="hann")
    print(f"The mean attenuation is {volume.mean():.5f} per mm, and should be {head.volume(grid).mean():.5f}")

tl.write("volume.tif", volume, grid)
tl.write_preview("volume.png", volume, grid)
print("Wrote volume.tif and volume.png")
