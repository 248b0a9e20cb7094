"""project, backproject, and the benchmark of matched pairs."""

import numpy as np
import pytest
import tifffile
from support import positions, refused, relative_error, report, run, write_scan

CONE = 'beam = "cone"\nsource_to_axis = 60\nsource_to_detector = 90'
PIXELS = "columns = 20\nrows = 14"
GRID = "[volume]\nsize = [12, 10, 8]\nvoxel = [1.0, 1.1, 0.9]\ncentre = [0.5, -1, 0.25]"
MODELS = ["joseph", "distance", "siddon", "sampled"]


def scan(top=CONE, detector=PIXELS, angles="count = 7", rest=GRID):
    return write_scan(top=top, detector=detector, angles=angles, rest=rest)


def noise(path, *shape):
    values = np.random.default_rng(sum(shape)).standard_normal(shape).astype(np.float32)
    np.save(path, values)
    return values.astype(float)


def apply(command, source, *flags):
    run(command, source, "--scan", "scan.toml", "-o", "out.npy", "--force", *flags)
    return np.load("out.npy").astype(float)


def check_transposes(x, y, flags, back_flags=()):
    forward = apply("project", "x.npy", *flags)
    back = apply("backproject", "y.npy", *flags, *back_flags)
    assert back.shape == x.shape
    typical = np.linalg.norm(forward) * np.linalg.norm(y) / np.sqrt(y.size)
    assert abs(np.vdot(forward, y) - np.vdot(x, back)) < 2e-4 * typical


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("curved", [False, True], ids=["flat", "curved"])
def test_a_ball_projects_to_its_closed_form(device, model, curved):
    """The ball is far enough out for the two detectors to see it two columns apart."""
    grid = "[volume]\nsize = 40\nvoxel = 0.5\ncentre = [24, 0, 1]"
    scan(detector=f"columns = 110\nrows = 32\ncurved = {str(curved).lower()}", angles="list = [0]", rest=grid)
    run("phantom", "ball", "--scan", "scan.toml", "-o", "ball.tif")
    fine = 4 if model == "distance" else 1  # it gives a pixel's mean, and the others its centre
    z, along = np.meshgrid(positions(32 * fine, 1 / fine), positions(110 * fine, 1 / fine), indexing="ij")
    x, y = (90 * np.sin(along / 90), 90 * np.cos(along / 90)) if curved else (along, np.full_like(z, 90))
    rays = np.stack([x, y, z], axis=-1)
    misses = np.linalg.norm(np.cross(rays, [24, 60, 1]), axis=-1) / np.linalg.norm(rays, axis=-1)
    exact = 0.04 * np.sqrt(np.maximum(64 - misses**2, 0)).reshape(32, fine, 110, fine).mean(axis=(1, 3))
    projections = apply("project", "ball.tif", "--model", model, "--device", device)
    assert relative_error(projections[0], exact) < 0.03


@pytest.mark.parametrize(
    "model", [*MODELS, "auto", "sampled --interpolation nearest --samples-per-voxel 1.5"]
)
def test_backproject_is_the_transpose(device, model):
    scan()
    x, y = noise("x.npy", 8, 10, 12), noise("y.npy", 7, 14, 20)
    check_transposes(x, y, ["--device", device, "--model", *model.split()])


def test_like_gives_the_transpose_where_the_scan_file_has_no_grid(device):
    scan(detector=f"{PIXELS}\ncentral_row = 5", rest="")
    x, y = noise("x.npy", 8, 10, 12), noise("y.npy", 7, 14, 20)
    check_transposes(x, y, ["--device", device], ["--like", "x.npy"])
    assert "--like x.npy" in run("project", "x.npy", "--scan", "scan.toml", "-o", "p.npy").stderr


def test_a_slice_and_its_sinogram_may_have_two_axes(device):
    scan(top=CONE.replace("cone", "fan"), detector="columns = 20", rest="[volume]\nsize = [12, 10, 1]")
    x, y = noise("x.npy", 10, 12), noise("y.npy", 7, 20)
    check_transposes(x[None], y, ["--device", device])


def test_views_that_take_several_subsets_all_count():
    """A large volume makes the subsets small, and one pixel keeps the work small."""
    grid = "[volume]\nsize = [100, 100, 100]\nvoxel = 0.1"
    scan(top='beam = "parallel"', detector="columns = 1\nrows = 1", angles="count = 4100", rest=grid)
    x, y = noise("x.npy", 100, 100, 100), noise("y.npy", 4100, 1, 1)
    check_transposes(x, y, ["--device", "reference", "--model", "joseph"])


def test_clip_rays_ends_them_at_the_detector(device):
    np.save("ones.npy", np.ones((4, 10, 4), np.uint8))
    for clip, length in [("false", 10), ("true", 5)]:
        scan(f'beam = "parallel"\nclip_rays = {clip}', "columns = 2\nrows = 2", "count = 1", "")
        assert np.allclose(apply("project", "ones.npy", "--device", device), length)
        assert report("info", "scan.toml")["scan"]["clip_rays"] == (clip == "true")


def save_with_voxels(size):
    options = {"resolution": (1 / size, 1 / size), "metadata": {"spacing": size, "unit": "mm", "axes": "ZYX"}}
    tifffile.imwrite("v.tif", np.ones((8, 10, 12), np.float32), imagej=True, **options)


@pytest.mark.parametrize(
    ("volume", "rest", "source", "voxel"),
    [
        ("v.npy", "[volume]\nvoxel = 0.25", "scan_file", 0.25),
        ("v.tif", "[volume]\nvoxel = 0.5\ncentre = [1, 0, 0]", "scan_file", 0.5),
        ("v.tif", "", "volume_file", 0.5),
        ("v.npy", "", "default", 60 / 90),
    ],
)
def test_where_the_grid_comes_from(volume, rest, source, voxel):
    noise("v.npy", 8, 10, 12)
    save_with_voxels(0.5)
    summary = report("project", volume, "--scan", scan(rest=rest), "-o", "p.npy")
    assert (summary["voxel_from"], summary["model"]) == (source, "distance")
    assert summary["grid"]["size"] == [12, 10, 8]
    assert summary["grid"]["voxel"] == pytest.approx([voxel] * 3)


def test_a_file_that_states_only_its_voxels_lands_on_the_scan_files_grid():
    save_with_voxels(0.5)
    scan(detector=f"{PIXELS}\ncentral_row = 5", rest="[volume]\nsize = [12, 10, 8]\nvoxel = 0.5")
    grid = report("project", "v.tif", "--scan", "scan.toml", "-o", "p.npy")["grid"]
    assert grid == report("backproject", "p.npy", "--scan", "scan.toml", "-o", "b.npy")["grid"]
    assert grid["centre"] == pytest.approx([0, 0, 1])


def test_grids_that_disagree():
    job = ["project", "v.tif", "--scan", "scan.toml", "-o", "p.npy"]
    save_with_voxels(0.5)
    scan(rest="[volume]\nsize = [8, 10, 12]")
    refused(*job, words=["v.tif has 12 x 10 x 8", "scan.toml gives 8 x 10 x 12"])
    scan(rest="[volume]\nvoxel = 0.6")
    refused(*job, words=["v.tif", "0.5", "scan.toml", "0.6"])
    run("phantom", "ball", "--scan", scan(), "-o", "v.tif", "--force")
    scan(rest="[volume]\ncentre = [0, 0, 0]")
    refused(*job, words=["v.tif is centred on [0.5, -1, 0.25]", "scan.toml"])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("project x.npy -o p.npy", ["--scan"]),
        ("backproject y.npy -o v.npy", ["--scan"]),
        ("project x.npy --scan scan.toml -o p.npy --model distance", ["scan.toml", "use joseph"]),
        ("project x.npy --scan scan.toml -o p.npy --interpolation nearest", ["--model sampled"]),
        ("project x.npy --scan scan.toml -o p.npy --model sampled --samples-per-voxel 99", ["99"]),
        ("project x.npy --scan scan.toml -o p.npy --model sampled --precision texture --device cpu", ["GPU"]),
        ("project x.npy --scan scan.toml -o p.png", ["p.png", "float32"]),
        ("project x.npy --scan scan.toml -o x.npy --force", ["is an input"]),
        ("backproject x.npy --scan scan.toml -o v.npy", ["x.npy has 8 views"]),
        ("backproject y.npy --scan scan.toml --like x.npy -o x.npy --force", ["is an input"]),
        ("bench tiny --angles", ["--model"]),
        ("bench drr --angles", ["poses"]),
    ],
)
def test_refusals(line, words):
    scan(detector=f"{PIXELS}\nroll = 2")
    noise("x.npy", 8, 10, 12)
    noise("y.npy", 7, 14, 20)
    refused(*line.split(), words=words)


@pytest.mark.parametrize("model", MODELS)
def test_bench_times_and_checks_both_directions(device, model):
    forward, back = report("bench", "tiny", "--model", model, "--angles", "--sweep", "--device", device)[
        "results"
    ]
    assert (forward["task"], back["task"]) == ("project", "project-transpose")
    assert forward["error"] < 1e-4
    assert back["error"] < 2e-4
    for result in forward, back:
        assert result["gups"] == pytest.approx(16**3 * 48 / result["seconds"] / 1e9)
        times = [part["seconds"] for part in result["angles"]]
        assert result["slowest_to_fastest"] == pytest.approx(max(times) / min(times))
        assert ("samples_per_second" in result) == (model == "sampled")


def test_bench_counts_only_the_samples_inside_the_volume():
    """The workload tiny in units of its pixel, where a volume of ones gives the length of each ray inside."""
    top = f'beam = "cone"\nsource_to_axis = {1024 / 48}\nsource_to_detector = 32'
    scan(top, "columns = 24\nrows = 24", "count = 48", "")
    np.save("ones.npy", np.ones((16, 16, 16), np.float32))
    voxels_crossed = apply("project", "ones.npy", "--model", "siddon").sum() / (32 / 48)
    forward = report("bench", "tiny", "--model", "sampled", "--samples-per-voxel", 1)["results"][0]
    assert forward["samples_per_second"] * forward["seconds"] == pytest.approx(voxels_crossed, rel=0.01)
