"""Radiographs of three unlike balls, which no rotation turns into their mirror image."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from support import positions, refused, relative_error, report, run, write_scan

# Centre, radius, and the Hounsfield units at the centre, from which they fall to air as a parabola.
BALLS = [((14, 0, 0), 9, 0), ((-6, 13, -3), 7, 1000), ((-4, -5, 15), 5, 2000)]
POSES = np.array([[0, 0, 0, 0, 0, 0], [25, -40, 70, 4, -30, -3], [-100, 10, 15, -5, 20, 2.5]])
CAMERA = ["--source-to-axis", 200, "--source-to-detector", 300, "--detector", "44,40", "--pixel", 2.2]
VOXEL = (0.4, 0.45, 0.55)
JOB = ["drr", "ct.npy", "--voxel", ",".join(map(str, VOXEL))]


def parabola(distance, radius):
    return np.maximum(1 - (distance / radius) ** 2, 0)


@pytest.fixture(autouse=True)
def _ct(_work_in_an_empty_folder):
    z, y, x = np.meshgrid(*map(positions, (84, 100, 124), VOXEL[::-1]), indexing="ij")
    volume = np.full(x.shape, -1000.0)
    for (cx, cy, cz), radius, units in BALLS:
        distance = np.sqrt((x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2)
        volume += (units + 1000) * parabola(distance, radius)
    volume[volume == -1000] = -3024  # as scanners pad their slices
    np.save("ct.npy", volume.round().astype(np.int16))
    np.savetxt("poses.txt", POSES)


def matrix(pose):
    (cx, cy, cz), (sx, sy, sz) = np.cos(np.radians(pose[:3])), np.sin(np.radians(pose[:3]))
    about_x = np.array([[1, 0, 0], [0, cx, -sx], [0, sx, cx]])
    about_y = np.array([[cy, 0, sy], [0, 1, 0], [-sy, 0, cy]])
    about_z = np.array([[cz, -sz, 0], [sz, cz, 0], [0, 0, 1]])
    return np.column_stack([about_z @ about_y @ about_x, pose[3:]])


def misses(pose, centre):
    """How far each ray of CAMERA passes from a point of the moved volume."""
    z, x = np.meshgrid(positions(40, 2.2), positions(44, 2.2), indexing="ij")
    rays = np.stack([x, np.full_like(x, 300), z], axis=-1)
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    return np.linalg.norm(np.cross(rays, matrix(pose) @ [*centre, 1] - [0, -200, 0]), axis=-1)


def line_integrals(pose, water=0.02):
    return sum(
        water * (1 + units / 1000) * 4 / 3 * radius * parabola(misses(pose, centre), radius) ** 1.5
        for centre, radius, units in BALLS
    )


def radiographs(*flags, poses="poses.txt", camera=CAMERA):
    run(*JOB, *camera, "--poses", poses, "-o", "out.npy", "--force", *flags)
    return np.load("out.npy")


@pytest.mark.parametrize(("model", "tolerance"), [("joseph", 0.01), ("sampled", 0.01), ("siddon", 0.06)])
def test_poses_match_the_closed_form(device, model, tolerance):
    for image, pose in zip(radiographs("--device", device, "--model", model), POSES, strict=True):
        assert relative_error(image, line_integrals(pose)) < tolerance


def test_intensities_and_the_attenuation_of_water(device):
    intensities = radiographs("--device", device, "--as", "intensities", "--water", 0.03)
    assert np.allclose(intensities, np.exp(-1.5 * radiographs("--device", device)), atol=1e-5)
    assert intensities[0, 0, 0] == 1


def test_the_maximum_is_in_hounsfield_units(device):
    for image, pose in zip(radiographs("--device", device, "--as", "maximum"), POSES, strict=True):
        peaks = [(units + 1000) * parabola(misses(pose, centre), radius) for centre, radius, units in BALLS]
        assert relative_error(image + 1000, np.max(peaks, axis=0)) < 0.02
        assert image[0, 0] == -1000


def lines(rows, separator=" ", end="\n", style="{:g}"):
    return "".join(separator.join(map(style.format, row)) + end for row in rows)


MATRICES = np.array([matrix(pose) for pose in POSES])
SQUARES = np.array([[*rows, [0, 0, 0, 1]] for rows in MATRICES])
LISTS = {
    "csv": "\ufeffrx,ry,rz,tx,ty,tz\r\n" + lines(POSES, ",", "\r\n"),
    "decimal commas": "Winkel 1;Winkel 2\n" + lines(POSES, ";").replace(".", ","),
    "tabs and comments": "# poses\n\n" + lines(POSES, "\t", " # next\n"),
    "matrices in a line": lines(MATRICES.reshape(-1, 12), ", "),
    "matrices in rows": "\n".join(lines(rows) for rows in MATRICES),
    "square matrices": str(SQUARES),
    "angles.npy": POSES.astype(np.float32),
    "matrices.npy": MATRICES,
    "squares.npy": SQUARES,
}


@pytest.mark.parametrize("name", LISTS)
def test_poses_as_people_save_them(name):
    if name.endswith(".npy"):
        np.save(name, LISTS[name])
    else:
        Path(name).write_bytes(LISTS[name].encode())
    assert relative_error(radiographs(poses=name), radiographs()) < 1e-4


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rx,ry\n", "no poses"),
        ("0 1 2 3 4 5 6", "line 1: the count of numbers is 7"),
        ("0 0 0 0 0 0\n0 0 0 0 0", "line 2: the count of numbers is 5"),
        ("0 0 0 0 0 0\n0 0 nan 0 0 0", 'line 2: "nan"'),
        ("1 0 0 0\n0 1 0 0", "whole 3 x 4"),
        ("2 0 0 0 0 2 0 0 0 0 2 0", "not rigid"),
        ("-1 0 0 0 0 1 0 0 0 0 1 0", "mirrors"),
        ("0 0 0 0 0 0\n0 0 0 0 -195 0", "view 1 the source is inside"),
    ],
)
def test_bad_poses(text, words):
    Path("bad.csv").write_text(text)
    refused(*JOB, *CAMERA, "--poses", "bad.csv", "-o", "out.npy", words=["bad.csv", words])


def test_the_camera_may_be_a_scan_file():
    """A camera that has gone round by 30 degrees sees what the front one sees of a volume turned back."""
    top = 'beam = "cone"\nsource_to_axis = 200\nsource_to_detector = 300'
    scan = Path(write_scan(top=top, detector="columns = 44\nrows = 40", angles="list = [30, 77]"))
    scan.write_text(scan.read_text().replace("pixel = 1.0", "pixel = 2.2"))
    run(*JOB, "--scan", scan, "-o", "out.npy")
    expected = [line_integrals(np.array([0, 0, -degrees, 0, 0, 0])) for degrees in (30, 77)]
    assert relative_error(np.load("out.npy"), np.array(expected)) < 0.01


def test_pictures_have_z_up_and_share_one_window():
    values = radiographs()
    summary = report(*JOB, *CAMERA, "--poses", "poses.txt", "-o", "drr_##.png")
    assert summary["window"] == pytest.approx([0, values.max()])
    assert summary["model"] == "joseph"
    greys = np.array([np.array(Image.open(f"drr_{index:02}.png")) for index in range(3)])
    assert np.abs(greys - values[:, ::-1] / values.max() * 255).max() < 0.501
    run(*JOB, *CAMERA, "-o", "one.png", "--window", "0.25,0")
    assert (
        np.abs(np.array(Image.open("one.png")) - np.clip(255 - 1020 * values[0, ::-1], 0, 255)).max() < 0.501
    )
    assert report("info", "one.png")["array"]["shape"] == [1, 40, 44]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("ct.npy -o out.npy", ["ct.npy", "--voxel"]),
        ("nan.npy --voxel 1 -o out_##.png", ["nan.npy", "not finite"]),
        ("ct.npy --voxel 1 --poses poses.txt -o out.png", ["out.png", "####"]),
        ("ct.npy --voxel 1 --poses nan.npy -o out.npy", ["nan.npy", "not finite"]),
        ("ct.npy --voxel 1 --poses ct.npy -o out.npy", ["ct.npy", "last axis has length 124"]),
        ("ct.npy --voxel 1 --poses poses.npy -o poses.npy --force", ["is an input"]),
        ("ct.npy --as maximum --model joseph -o out.npy", ["--model sampled"]),
        ("ct.npy --scan s.toml --pixel 2 -o out.npy", ["--scan"]),
        ("ct.npy --window 0,1 -o out.npy", [".png"]),
    ],
)
def test_refusals(line, words):
    np.save("nan.npy", np.full((2, 2, 6), np.nan))
    np.save("poses.npy", POSES)
    refused("drr", *line.split(), words=words)
