"""A turned image that is larger than the memory is read about once, and gives SciPy's values."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.transform import Rotation
from support import command_line, converted, run

SHAPE = (150, 140, 130)


def bytes_read(*arguments):
    """By the command: Linux adds a child's count to its parent's."""
    script = (
        "import subprocess, sys; count = lambda: int(open('/proc/self/io').readline().split()[1]);"
        "before = count(); subprocess.run(sys.argv[1:], check=True); print(count() - before)"
    )
    line = [sys.executable, "-c", script, *command_line(*arguments, "--quiet")]
    return int(subprocess.run(line, check=True, stdout=subprocess.PIPE).stdout)


@pytest.mark.parametrize("degrees", ["10,20,30", "0,45,0", "0,90,0", "40,0,0", "-70,130,15"])
def test_a_turned_image_is_read_about_once(degrees):
    image = np.lib.format.open_memmap("in.npy", "w+", "float32", (384, 384, 96))
    image.flush()
    flags = ("--rotate", degrees, "--device", "cpu", "--memory", "11M")
    assert bytes_read("resample", "in.npy", *flags, "-o", "out.npy") < 1.5 * image.nbytes


def random_matrix(random, shape):
    """About the two middles, and at times so far off that much of the output misses the image."""
    angles = random.uniform(-180, 180, 3) * random.choice([0, 0.01, 1, 1], 3) + random.choice([0, 0, 90], 3)
    linear = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * 2 ** random.uniform(-0.5, 1, 3)
    linear += random.choice([0, 0.2]) * random.normal(size=(3, 3))
    middle = np.array(SHAPE[::-1]) / 2 + random.choice([1, 60]) * random.normal(size=3)
    return np.column_stack([linear, middle - linear @ np.array(shape[::-1]) / 2])


@pytest.mark.parametrize("seed", range(40))
def test_any_matrix_gives_scipys_values(seed, device):
    random = np.random.default_rng(seed)
    stored = random.choice(["float32", "float32", "uint16", "float64"])
    image = (100 * random.random(SHAPE)).astype(stored)
    shape, order = tuple(random.integers(1, 110, 3)), int(seed % 4 > 0)
    matrix = random_matrix(random, shape)
    np.save("in.npy", image)
    np.savetxt("matrix.txt", matrix)
    moved = ("--transform", "matrix.txt", "--coordinates", "index", "--like", "like.npy", "--no-smoothing")
    np.save("like.npy", np.zeros(shape, "uint8"))
    reading = ("--interpolation", ["nearest", "linear"][order], "--boundary", "zero", "--fill", 7)
    output = ("--type", random.choice(["float32", "float64"]), "-o", "out.npy")
    run("resample", "in.npy", *moved, *reading, *output, "--device", device, "--memory", "3M")
    expected = ndimage.affine_transform(
        image.astype(float), matrix[::-1, 2::-1], matrix[::-1, 3], shape, None, order, "grid-constant", 7
    )
    assert np.abs(np.load("out.npy").reshape(shape) - expected).max() < 1e-5 * 100


@pytest.mark.parametrize("output", ["out.tif", "slice_###.tif", "out.nii", "out.h5", "out.nii.gz"])
def test_every_format_holds_the_same_integers(output):
    np.save("in.npy", np.random.default_rng(0).integers(0, 60000, SHAPE, "uint16"))
    turned = ("resample", "in.npy", "--rotate", "25,-40,10", "--interpolation", "nearest", "--device", "cpu")
    run(*turned, "-o", "whole.npy")
    run(*turned, "-o", output, "--memory", "1500K")
    assert np.array_equal(converted(output), np.load("whole.npy"))
