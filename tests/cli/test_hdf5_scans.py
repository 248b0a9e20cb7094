"""Scans as beamlines leave them: stopped, without darks, flipped, and spread over many files."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from h5py import ExternalLink
from numpy.testing import assert_allclose
from support import ball_projections, reconstruct, refused, relative_error, report, run

FLAT, DARK, VIEWS = 21000, 1500, 60
DEGREES = np.arange(VIEWS) * 3.0
TRUTH = ball_projections(VIEWS, centre=(4, -3, 2))
COUNTS = np.rint(DARK + (FLAT - DARK) * np.exp(-TRUTH)).astype(np.uint16)
FLATS, DARKS = (np.full((2, 6, 48), level, np.uint16) for level in (FLAT, DARK))
FRAMES, KEYS = np.concatenate([DARKS, FLATS, COUNTS]), np.r_[2, 2, 1, 1, np.zeros(VIEWS, int)]
STATED = "process/acquisition/"


def write(path, fields):
    """A field is a value, a value with its attributes, a function that makes it, or None."""
    with h5py.File(path, "w") as file:
        for name, field in fields.items():
            value, attributes = field if isinstance(field, tuple) else (field, {})
            if callable(value):
                value(file, name)
            elif value is not None:
                file[name] = value
            for key, text in attributes.items():
                file[name].attrs[key] = text
    return path


def exchange(more=(), **changes):
    fields = {"data": COUNTS, "data_white": FLATS, "data_dark": DARKS, "theta": DEGREES, **changes}
    return write("a.h5", {f"exchange/{name}": value for name, value in fields.items()} | dict(more))


def nexus(more=(), path="a.nx", **changes):
    fields = {"data": FRAMES, "image_key": KEYS, **changes}
    usual = {"entry/sample/rotation_angle": (np.r_[0, 0, 0, 0, DEGREES], {"units": "degree"})}
    detector = {f"entry/instrument/detector/{name}": value for name, value in fields.items()}
    return write(path, detector | usual | dict(more))


def partly(values, written, **storage):
    def make(file, name):
        dataset = file.create_dataset(name, values.shape, values.dtype, **storage)
        for frame in written:
            dataset[frame] = values[frame]

    return make


def settings(text):
    Path("scan.toml").write_text(text)
    return "--scan", "scan.toml"


def assert_the_ball(*arguments, views=slice(None), method="fbp"):
    np.save("truth.npy", TRUTH[views])
    Path("truth.toml").write_text(f"[angles]\nlist = {DEGREES[views].tolist()}")
    flags = ["--axis-column", 23.5, "--method", method, *["--iterations", 3] * (method != "fbp")]
    expected = reconstruct("truth.npy", "--scan", "truth.toml", *flags)
    assert relative_error(reconstruct(*arguments, *flags), expected) < 1e-3


@pytest.mark.parametrize("method", ["fbp", "sirt"])
def test_a_half_turn_in_radians_needs_no_unit(method):
    assert_the_ball(exchange(theta=np.radians(DEGREES).astype(np.float32)), method=method)


def test_other_small_angles_need_their_unit():
    path = exchange(theta=np.radians(DEGREES[:50]), data=COUNTS[:50])
    refused("reconstruct", path, "--method", "sirt", "-o", "v.npy", words=["a.h5", 'unit = "radians"'])
    assert_the_ball(path, *settings('[angles]\nunit = "radians"'), views=slice(50))
    kept = report("info", path, *settings('[angles]\nunit = "degrees"'))["scan"]["degrees"]
    assert_allclose(kept, np.radians([0, 147]))
    assert report("info", exchange(theta=(DEGREES / 60, {"units": "deg"})))["scan"]["degrees"] == [0, 2.95]


def test_listed_angles_take_a_unit_too():
    np.save("p.npy", TRUTH[:50])
    np.savetxt("a.txt", np.radians(DEGREES[:50]))
    for angles in ('file = "a.txt"', f"list = {np.radians(DEGREES[:50]).tolist()}"):
        found = report("info", "p.npy", *settings(f'[angles]\nunit = "radians"\n{angles}'))
        assert_allclose(found["scan"]["degrees"], [0, 147])
    refused("info", "p.npy", *settings('[angles]\nunit = "radians"\nrange = 3'), words=["unit", "always"])
    np.save("p.npy", TRUTH)
    np.savetxt("a.txt", np.radians(DEGREES))
    assert_allclose(
        report("info", "p.npy", *settings('[angles]\nfile = "a.txt"'))["scan"]["degrees"], [0, 177]
    )


@pytest.mark.parametrize(
    ("theta", "word"),
    [
        (np.full(VIEWS, 45.0), "every view is 45"),
        ((90 + 1e-4 * np.sin(DEGREES), {"units": "degrees"}), "every view is 90"),
        (partly(DEGREES, []), "every view is 0"),
        (ExternalLink("motors.h5", "/omega"), "motors.h5"),
    ],
)
def test_angles_that_say_nothing(theta, word):
    path = exchange(theta=theta)
    refused("reconstruct", path, "--method", "cgls", "-o", "v.npy", words=[word, "range"])
    assert_the_ball(path, *settings("[angles]\nrange = 180"))


def test_a_motor_that_moves_wins_over_a_nearer_one_at_rest():
    motors = {"entry/sample/rotation_angle": None, "entry/stage/rot": DEGREES}
    assert_the_ball(nexus(motors, two_theta=np.full(VIEWS, 7.0)))


@pytest.mark.parametrize("theta", [None, np.zeros(VIEWS)])
def test_stated_angles(theta):
    stated = {f"{STATED}rotation/rotation_start": [10.0], f"{STATED}rotation/rotation_step": [-2.5]}
    assert report("info", exchange(stated, theta=theta))["scan"]["degrees"] == [-137.5, 10]
    assert report("info", exchange(stated))["scan"]["degrees"] == [0, 177]
    stated[f"{STATED}rotation/num_angles"] = [VIEWS + 2]
    refused("info", exchange(stated, theta=theta), words=["num_angles is 62", "range"])


NOT_TAKEN = [None, 0 * FLATS[:1], FLATS[:0], partly(FLATS, []), partly(FLATS, [], chunks=(1, 6, 48))]


@pytest.mark.parametrize("absent", NOT_TAKEN)
def test_stated_levels_stand_for_frames_that_were_not_taken(absent):
    levels = {f"{STATED}dark_fields/dark_field_value": [DARK], f"{STATED}flat_fields/flat_field_value": FLAT}
    assert_the_ball(exchange(levels, data_white=absent, data_dark=absent))
    assert report("info", exchange(data_white=absent, data_dark=absent))["flats"] is None


def test_frames_that_were_taken_win_over_stated_levels():
    levels = {f"{STATED}dark_fields/dark_field_value": [9], f"{STATED}flat_fields/flat_field_value": [99]}
    assert_the_ball(exchange(levels))


STORAGE = [{}, {"chunks": (1, 3, 48)}, {"chunks": (7, 6, 48), "compression": "lzf"}, {"fillvalue": 65535}]


@pytest.mark.parametrize("storage", STORAGE)
def test_a_scan_that_was_stopped(storage):
    for path in (
        exchange(data=partly(COUNTS, range(52), **storage)),
        nexus(data=partly(FRAMES, range(56), **storage)),
    ):
        words = ["8 of the 60", "never written", "from number 52", "frames", "--allow-missing"]
        refused("reconstruct", path, "--method", "sirt", "-o", "v.npy", words=words)
        assert_the_ball(path, *settings("[data]\nframes = [0, 52]"), views=slice(52))
        assert_the_ball(path, "--allow-missing", views=slice(52))


@pytest.mark.parametrize("storage", [{}, {"chunks": (1, 6, 48), "compression": "gzip"}])
def test_flats_and_darks_that_were_never_written_are_left_out(storage):
    assert_the_ball(
        exchange(data_white=partly(FLATS, [1], **storage), data_dark=partly(DARKS, [0], **storage))
    )
    assert_the_ball(nexus(data=partly(FRAMES, [1, 2, *range(4, 64)], **storage)))


@pytest.mark.parametrize("seed", range(6))
def test_dropped_frames_are_found_through_virtual_datasets(seed):
    """Writers take turns at blocks of frames. Some frames reach no file, and one has no mapping."""
    random = np.random.default_rng(seed)
    writers, block = random.choice([1, 2, 3]), random.choice([1, 2, 5])
    dropped = np.sort(random.choice(VIEWS - 1, random.integers(1, 5), replace=False))
    inner, outer = (h5py.VirtualLayout(COUNTS.shape, COUNTS.dtype) for _ in range(2))
    for writer in range(writers):
        frames = np.flatnonzero(np.arange(VIEWS) // block % writers == writer)
        kept = np.flatnonzero(~np.isin(frames, dropped[1:]))
        write(f"{writer}.h5", {"data": partly(COUNTS[frames], kept, chunks=(1, 3, 48), compression="gzip")})
        turns = h5py.MultiBlockSlice(writer * block, writers * block, len(frames) // block, block)
        inner[turns] = h5py.VirtualSource(f"{writer}.h5", "data", COUNTS[frames].shape)
    write("inner.h5", {"data": lambda file, name: file.create_virtual_dataset(name, inner)})
    for frame in np.setdiff1d(range(VIEWS), dropped[:1]):
        outer[frame] = h5py.VirtualSource("inner.h5", "data", COUNTS.shape)[frame]
    path = exchange(data=lambda file, name: file.create_virtual_dataset(name, outer))
    refused("info", path, words=[f"{len(dropped)} of the 60", f"from number {dropped[0]};"])
    assert_the_ball(path, "--allow-missing", views=np.setdiff1d(range(VIEWS), dropped))


def test_unwritten_frames_of_sinograms_and_of_a_plain_dataset():
    def sinograms(file, name):
        dataset = file.create_dataset(name, (6, VIEWS, 48), "u2", chunks=(6, 1, 48), compression="gzip")
        dataset[:, 1:] = COUNTS[1:].swapaxes(0, 1)

    refused("info", exchange(data=(sinograms, {"axes": "y:theta:x"})), words=["1 of the 60", "number 0"])
    write("b.h5", {"data": partly(TRUTH, range(57), chunks=(1, 6, 48))})
    refused("info", "b.h5", *settings('beam = "parallel"'), words=["3 of the 60"])
    assert report("info", "b.h5")["array"]["shape"] == [60, 6, 48]
    write("b.h5", {"data": TRUTH * (DEGREES < 90)[:, None, None]})
    assert report("info", "b.h5", *settings('beam = "parallel"'))["scan"]["views"] == VIEWS


def rotation(degrees, vector, **more):
    return degrees, {"transformation_type": "rotation", "vector": vector, "units": "degree", **more}


X, Y, Z = np.eye(3)
FLIPS = [
    ({"x_flipped": True, "y_flipped": False}, (2,)),
    ({"y_flipped": 1}, (1,)),
    ({"x_flipped": "True", "y_flipped": True}, (1, 2)),
    ({"transformations/ry": rotation(180, Y), "transformations/rx": rotation(0, X)}, (2,)),
    ({"transformations/rx": rotation(180, X), "y_flipped": True}, (1,)),
    ({"transformations/rz": rotation(-180, Z)}, (1, 2)),
    (
        {
            "depends_on": "t/first",
            "t/first": rotation(np.pi / 2, Z, units="rad", depends_on="shift"),
            "t/shift": (
                40.0,
                {
                    "transformation_type": "translation",
                    "vector": Z,
                    "depends_on": "/entry/instrument/detector/t/last",
                },
            ),
            "t/last": rotation(180, X + Y, depends_on="."),
            "transformations/unused": rotation(180, Y),
        },
        (1,),
    ),
]


@pytest.mark.parametrize(("fields", "axes"), FLIPS)
def test_a_flipped_detector(fields, axes):
    assert_the_ball(nexus(data=np.flip(FRAMES, axes), **fields))


@pytest.mark.parametrize(("vector", "axes"), [(Z, (2,)), (Y, (1,)), (X, (1, 2))])
def test_the_esrfs_older_frame_has_z_up(vector, axes):
    path = nexus(data=np.flip(FRAMES, axes), **{"transformations/flip": rotation(180, vector)})
    with h5py.File(path, "a") as file:
        file["entry"].attrs["version"] = 1.4
    assert_the_ball(path)


def test_a_scan_file_overrules_a_flip_and_saves_either():
    path = nexus(data=FRAMES[..., ::-1], x_flipped=True, y_flipped=True)
    for text in ("flip_rows = false", "flip_rows = false\nflip_columns = true"):
        assert_the_ball(path, *settings(f"[data]\n{text}"))
    run("info", path, "--scan", "scan.toml", "-o", "saved.toml")
    assert_the_ball("saved.toml")


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({"transformations/rz": rotation(90, Z)}, "on its side"),
        ({"depends_on": "a", "a": rotation(0, Z, depends_on="a")}, "loop"),
        ({"depends_on": "gone"}, "gone"),
        ({"transformations/a": rotation(180, [0, 0, 0])}, "vector"),
        ({"x_flipped": ExternalLink("camera.h5", "/flip")}, "camera.h5"),
    ],
)
def test_an_orientation_that_cannot_be_taken(fields, word):
    refused("info", nexus(**fields), words=[word, "flip_rows"])
    assert_the_ball("a.nx", *settings("[data]\nflip_rows = false"))


def test_a_small_roll_is_left_to_the_search():
    assert report("info", nexus(**{"transformations/rz": rotation(0.4, Z)}))["auto_roll"]
    assert not report("info", nexus(**{"transformations/rz": rotation(0, Z)}))["auto_roll"]


@pytest.mark.parametrize("sense", [1, -1])
def test_the_samples_chain_gives_the_angles(sense):
    chain = {
        "entry/sample/rotation_angle": None,
        "entry/sample/depends_on": "stage/chi",
        "entry/sample/stage/chi": rotation(np.zeros(VIEWS), Z, depends_on="omega"),
        "entry/sample/stage/omega": rotation(sense * DEGREES, sense * Y, depends_on="."),
    }
    assert_the_ball(nexus(chain))


def test_a_master_file_of_linked_entries():
    nexus(
        path="one.nx", data=FRAMES[..., ::-1], depends_on="/entry/instrument/detector/a", a=rotation(180, Y)
    )
    assert_the_ball(write("master.nx", {"scan1": ExternalLink("one.nx", "/entry")}))
    assert_the_ball(write("master.h5", {"scan1": ExternalLink(exchange(), "/")}))
    links = {"scan1": ExternalLink("one.nx", "/entry"), "scan2": ExternalLink(nexus(), "/entry")}
    refused("info", write("master.nx", links), words=["several scans", "master.nx:/scan1"])
    Path("one.nx").unlink()
    assert "/scan2, as /scan1 is a link to nothing" in run("info", "master.nx").stdout
    Path("a.nx").unlink()
    refused("info", "master.nx", words=["one.nx", "missing"])


def test_linked_fields_keep_their_attributes_and_are_guarded():
    fields = {"data": FRAMES, "image_key": KEYS, "x_pixel_size": (0.1, {"units": "cm"}), "x_flipped": False}
    links = {
        name: ExternalLink(write(f"{name}.h5", {"value": value}), "value") for name, value in fields.items()
    }
    write("motor.h5", {"value": (np.radians(DEGREES) * 1000, {"units": "mrad"})})
    write("stage.h5", {"sample/rotation_angle": ExternalLink("motor.h5", "value")})
    path = nexus(
        {"entry/sample/rotation_angle": None, "entry/sample": ExternalLink("stage.h5", "sample")}, **links
    )
    assert_the_ball(path)
    assert not any("pixel" in line for line in report("info", path)["assumptions"])
    for linked in Path().glob("*.h5"):
        refused("reconstruct", path, "--axis-column", 23.5, "-o", linked, "--force", words=["is an input"])
    Path("x_pixel_size.h5").unlink()
    refused("info", path, words=["x_pixel_size.h5", "give pixel"])


def test_linked_flats_and_levels_are_guarded():
    level = {
        f"{STATED}dark_fields/dark_field_value": ExternalLink(write("level.h5", {"value": DARK}), "value")
    }
    path = exchange(
        level, data_dark=None, data_white=ExternalLink(write("flats.h5", {"value": FLATS}), "value")
    )
    assert_the_ball(path)
    for linked in ("level.h5", "flats.h5"):
        refused("reconstruct", path, "--axis-column", 23.5, "-o", linked, "--force", words=["is an input"])
