"""The command, Python and C are one job: the same requests give the same volumes, warnings and recipes."""

import json
import os
import re
import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import pytest

import tomolith as tl
from tomolith import _job, _reconstruct

ROOT = Path(__file__).resolve().parents[2]
COMMAND = Path(os.environ.get("TOMOLITH", ROOT / "build/tomolith")).resolve()
LIBRARY = Path(os.environ.get("TOMOLITH_LIBRARY", ROOT / "build/libtomolith.so")).resolve()
pytestmark = pytest.mark.skipif(
    not (COMMAND.exists() and LIBRARY.exists() and shutil.which("cc")), reason="it needs a build, and cc"
)
SCAN_FILE = '[angles]\nrange = 180\n[data]\nprojections = "p.npy"\nflats = 5000\n'


def counts(degrees):
    """Of a ball, with the axis at column 16.25."""
    across = np.arange(32) - 16.25 - 8 * np.cos(np.radians(degrees))[:, None, None]
    chords = 2 * np.sqrt(np.maximum(25 - across**2 - (np.arange(4)[:, None] - 1.5) ** 2, 0))
    return np.round(5000 * np.exp(-0.03 * chords)).astype(np.uint16)


@pytest.fixture(autouse=True)
def _scans(_work_in_an_empty_folder):
    np.save("p.npy", counts(np.arange(60) * 3.0))
    np.save("support.npy", np.pad(np.ones((28, 28), "u1"), 2))
    Path("scan.toml").write_text(SCAN_FILE)
    np.save("turn.npy", counts(np.arange(120) * 3.0))
    Path("turn.toml").write_text(SCAN_FILE.replace("180", "360").replace("p.npy", "turn.npy"))
    Path("whole.toml").write_text(
        SCAN_FILE + '[reconstruct]\nmethod = "sirt"\niterations = 3\nlower = 0\nsupport = "support.npy"\n'
        'size = [32, 32, 2]\ncrop-rows = "1:"\ntype = "int16"\nhounsfield = true\n'
    )
    tl.write("like.nrrd", np.zeros((2, 9, 8), "f4"), grid=tl.Grid((8, 9, 2), 1.5))
    with pytest.importorskip("h5py").File("narrow.h5", "w") as file:
        file["exchange/theta"] = np.arange(40) * 3.0
        file["exchange/data"] = counts(np.arange(40) * 3.0)
        file["exchange/data_white"] = np.full((1, 4, 32), 5000, "u2")


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    path = tmp_path_factory.mktemp("c") / "job"
    linking = [LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-Wl,--allow-shlib-undefined"]
    subprocess.run(["cc", f"-I{ROOT}/include", ROOT / "examples/job.c", *linking, "-o", path], check=True)
    return path


def typed(name, value):
    return name if value is True else f"{name}={','.join(map(str, np.ravel(value)))}"


def in_a_process(*words):
    done = subprocess.run(words, capture_output=True, text=True)
    lines = [line.removeprefix("tomolith: ") for line in done.stderr.splitlines()]
    assert done.returncode in (0, 2), done.stderr
    said = [line.removeprefix("warning: ") for line in lines if line.startswith("warning: ")]
    return (lines[-1] if done.returncode else None), said


def in_the_command(source, options, output="v.tif"):
    flags = [typed("--" + name.replace("_", "-"), value) for name, value in options.items()]
    return in_a_process(COMMAND, "reconstruct", source, "-o", output, "--quiet", *flags)


def in_python(source, options):
    keywords = {"dtype" if name == "type" else name: value for name, value in options.items()}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            tl.reconstruct_to_file(source, "v.tif", **keywords)
        except (ValueError, FileNotFoundError) as failure:
            return str(failure), []
    return None, [str(warning.message) for warning in caught]


def take(path="v.tif"):
    with tl.Reader(path) as reader:
        volume, recipe = reader.read(), json.loads(reader.recipe)
    os.remove(path)
    del recipe["command"], recipe["output"]
    return volume.tobytes(), recipe


def outcomes(program, source, options):
    for send in (
        in_the_command,
        in_python,
        lambda *_: in_a_process(program, source, "v.tif", *(typed(*item) for item in options.items())),
    ):
        refusal, said = send(source, options)
        assert Path("v.tif").exists() == (refusal is None), refusal
        # Each spells an option in its own way.
        spelt = refusal and re.sub(r"--|one of ", "", refusal).replace("-", "_")
        yield spelt, [line for line in said if "GPU" not in line], None if refusal else take()


GOOD = [
    ("scan.toml", {}, None),
    (
        "turn.toml",
        {"filter": "hann", "cutoff": 0.8, "mask": True, "axis_column": "auto", "slices": (1, 3)},
        None,
    ),
    ("scan.toml", {"rings": True, "ring_widths": (5, 9), "bin": 2, "hardening": (1, 0.125)}, None),
    ("scan.toml", {"paganin": 50, "energy": 20, "propagation": 1e5, "type": "uint16"}, None),
    ("scan.toml", {"like": "like.nrrd", "rotate": (0, 0, 30), "type": "uint8", "window": (0, 0.04)}, None),
    ("scan.toml", {"method": "tv", "iterations": 2, "start": "blank", "voxel": 2}, None),
    ("p.npy", {"pixel": 1 / 3, "range": -180, "flats": 5001.5, "darks": 2, "flip_columns": True}, None),
    ("whole.toml", {}, None),
    ("whole.toml", {"method": "fbp"}, None),
    ("narrow.h5", {}, "the axis stays in the middle"),
]


@pytest.mark.parametrize(("source", "options", "warning"), GOOD)
def test_a_request_gives_the_same_everywhere(program, source, options, warning):
    command, python, c = outcomes(program, source, options)
    assert command[0] is None
    assert command == python == c
    assert warning is None or warning in command[1][0]


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("scan.toml", {"filter": "han"}, "hann or parzen"),
        ("scan.toml", {"cutoff": 2}, "at most 1"),
        ("scan.toml", {"ring_snr": 2}, "ring_snr needs rings"),
        ("scan.toml", {"paganin": 5}, "needs energy"),
        ("scan.toml", {"iterations": 2}, "only iterative methods"),
        ("scan.toml", {"method": "sirt", "mask": True}, "only fbp"),
        ("scan.toml", {"method": "cgls", "lower": 0}, "no bounds"),
        ("scan.toml", {"method": "sirt", "support": "p.npy"}, "support is p.npy"),
        ("scan.toml", {"slices": (3, 9)}, "past the grid"),
        ("scan.toml", {"crop_rows": (2, 9)}, "2:9"),
        ("scan.toml", {"type": "int16"}, "needs hounsfield"),
        ("scan.toml", {"preview": "v.jpg"}, "must end in .png"),
        ("scan.toml", {"like": "p.npy"}, "no voxel size"),
        ("narrow.h5", {"axis_column": "auto"}, "cannot find the axis"),
        ("absent.toml", {}, "absent.toml"),
    ],
)
def test_a_bad_request_is_refused_alike(program, source, options, cause):
    command, python, c = outcomes(program, source, options)
    assert cause in command[0]
    assert command[0] == python[0] == c[0]


def test_a_scan_of_120_degrees_warns_of_its_axis_and_its_angles():
    refusal, said = in_python("narrow.h5", {})
    assert refusal is None
    assert "the axis stays in the middle" in said[0]
    assert "cover only 120 degrees" in said[1]


def test_a_dataset_searches_in_vain_only_once():
    with pytest.warns(UserWarning, match="the axis stays in the middle"):
        dataset = tl.Dataset("narrow.h5")
    with pytest.warns(UserWarning, match="cover only 120 degrees") as said:
        tl.reconstruct(dataset)
    assert not any("axis stays" in str(each.message) for each in said)
    dataset.save("narrow.toml")
    assert 'axis_column = "auto"' in Path("narrow.toml").read_text()


def test_a_scan_file_holds_a_whole_recipe():
    flags = {"method": "sirt", "iterations": 3, "lower": 0, "support": "support.npy", "size": (32, 32, 2)}
    expected = tl.reconstruct("scan.toml", crop_rows=(1, 0), **flags)
    os.mkdir("elsewhere")
    os.chdir("elsewhere")
    assert np.array_equal(tl.reconstruct("../whole.toml"), expected)
    assert tl.reconstruct_to_file("../whole.toml", "v.npy", iterations=2)["iterations"] == 2
    assert np.load("v.npy").dtype == np.int16
    assert tl.Scan.load("../whole.toml") == tl.Scan.load("../scan.toml")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("filtre = 1", 'line 7: unknown key "filtre"; the nearest known one is "filter"'),
        ("cutoff = 3", "line 7: cutoff is 3"),
        ("bin = true", "bin takes N"),
        ("overwrite = true", "overwrite cannot stand under"),
        ("pixel = 2", "pixel cannot stand under"),
    ],
)
def test_a_bad_key_of_a_recipe_is_named(line, cause):
    Path("scan.toml").write_text(f"{SCAN_FILE}[reconstruct]\n{line}\n")
    with pytest.raises(ValueError, match=cause):
        tl.reconstruct("scan.toml")


@pytest.mark.parametrize(("source", "options", "warning"), GOOD)
def test_a_volume_repeats_its_run(source, options, warning):
    _, said = in_python(source, options)
    assert in_the_command("v.tif", {}, "again.tif") == (None, said)
    assert take("again.tif") == take()


def test_a_volume_is_repeated_from_any_folder_and_with_changes():
    os.makedirs("out/deep")
    with tl.Dataset("p.npy", pixel=2, flats=5000) as data:
        tl.reconstruct_to_file(data, "out/v.nrrd", filter="hann", rings=True, ring_width=5)
        plain = tl.reconstruct(data, filter="hann")
    os.chdir("out/deep")
    np.save("p.npy", np.ones((60, 4, 32)))
    assert np.array_equal(tl.reconstruct("../v.nrrd"), tl.read("../v.nrrd"))
    assert np.array_equal(tl.reconstruct("../v.nrrd", rings=False), plain)
    with pytest.raises(ValueError, match="is an input"):
        tl.reconstruct_to_file("../v.nrrd", "../v.nrrd", overwrite=True)


def test_a_repeat_says_if_its_scan_has_changed_or_is_gone():
    tl.reconstruct_to_file("scan.toml", "v.tif")
    Path("scan.toml").write_text(SCAN_FILE.replace("180", "-180"))
    with pytest.warns(UserWarning, match="another scan or grid"):
        tl.reconstruct("v.tif")
    os.remove("scan.toml")
    with pytest.raises(ValueError, match=r"v\.tif cannot be repeated: scan\.toml"):
        tl.reconstruct("v.tif")


def test_a_recipe_that_has_only_its_command_is_repeated():
    """As version 0.1.0 first wrote them."""
    words = (
        "tomolith reconstruct --device cpu -o old.tif --filter=hann p.npy --force --scan scan.toml --rings"
    )
    command = [*words.split(), "--ring-widths", "5,9", "--centre", "-1,0,0", "--preview", "old.png", "--json"]
    recipe = {"version": "0.1.0", "command": command, "input": "p.npy", "method": "fbp", "output": "old.tif"}
    tl.write("old.tif", np.zeros((4, 32, 32), "f4"), recipe=json.dumps(recipe))
    in_the_command("old.tif", {}, "again.tif")
    expected = tl.reconstruct("scan.toml", filter="hann", rings=True, ring_widths=(5, 9), centre=(-1, 0, 0))
    assert np.array_equal(tl.read("again.tif"), expected)
    assert not Path("old.png").exists()


def test_each_type_hint_is_an_option():
    assert _reconstruct.Keywords.__annotations__.keys() - _job.GROUPS.keys() == {"callback", "denoiser"}
