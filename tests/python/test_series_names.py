"""However a series is named, it is read in its true order or refused."""

import datetime
import io
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile

import tomolith as tl

TRIALS = 60
STAND_IN = 0x5A5B5C5D
_buffer = io.BytesIO()
tifffile.imwrite(_buffer, np.full((1, 1), STAND_IN, "<u4"))
TIFF = _buffer.getvalue()


def write(names):
    """Each file holds its own place in the scan, unless it is a stray one."""
    shutil.rmtree("in", ignore_errors=True)
    Path("in").mkdir()
    for place, name in names.items() if isinstance(names, dict) else enumerate(names):
        contents = TIFF.replace(STAND_IN.to_bytes(4, "little"), place.to_bytes(4, "little"))
        Path("in", name + ".tif").write_bytes(contents)


def places(path="in", **options):
    return tl.read(path, **options).ravel().tolist()


def outcome(**options):
    try:
        return places(**options)
    except ValueError as refusal:
        if ".tif" not in str(refusal):  # it must name a file
            raise
        return None


def counter(rng, count):
    first, step = rng.choice([0, 1, 97, 995, 4321]), rng.choice([1, 1, 1, 2, 5])
    width = rng.choice([0, 3, 4, 6])
    return [f"{first + step * k:0{width}}" for k in range(count)]


def clock(rng, count):
    start = datetime.datetime(
        2025, 12, 31, *rng.choice([(23, 59), (9, 59), (12, 59), (14, 7)]), rng.randrange(60)
    )
    period = rng.choice([0.13, 0.5, 1, 1.6, 7, 61])
    form = rng.choice(
        [
            "%H%M%S",
            "%Y%m%d_%H%M%S",
            "%Y%m%d%H%M%S",
            "%Y-%m-%dT%H-%M-%S",
            "%d.%m.%Y %H.%M.%S",
            "%Y_%m_%d_%Hh%Mm%Ss",
            "%H%M%S.%f",
            "%H-%M-%S_%f",
            "%I%M%S%p",
            "%s",
        ]
    )
    moments = (start + datetime.timedelta(seconds=period * (k + rng.uniform(0, 0.05))) for k in range(count))
    return [moment.strftime(form) for moment in moments]


def angle(rng, count, rising):
    """Where it is not `rising`, it may run backwards, wrap, or leap by the golden angle."""
    step = rng.choice([0.25, 0.5, 360 / 700, 1, 1.8, 3, *([] if rising else [-0.75, -2, 111.24612])])
    first = rng.choice([0, 0, -step * (count // 2), 30.5])
    degrees = [first + step * k for k in range(count)]
    if not rising and rng.random() < 0.5:
        degrees = [(value + 350) % 360 for value in degrees]
    form, point = rng.choice(["g", ".2f", "07.2f", "+.3f", ".4f"]), rng.choice("..,")
    return [format(value + 0.0, form).replace(".", point) for value in degrees]


def series(rng, count, parts):
    times = clock(rng, count)
    # Unless something else tells the files apart, only rising angles can be put in order.
    is_told = "counter" in parts or ("clock" in parts and len(set(times)) == count)
    makers = {
        "counter": lambda: counter(rng, count),
        "clock": lambda: times,
        "angle": lambda: angle(rng, count, rising=not is_told),
        "noise": lambda: [str(rng.randrange(10**5, 10**7)) for _ in range(count)],
    }
    columns = [makers[part]() for part in rng.sample(parts, len(parts))]
    joints = [rng.choice(["", "p_", "Scan 7 ", "s2-b_", "80kV_1.5mm_", "sample#3_", "x"])]
    joints += [rng.choice(["_", "_", " ", "_id#", "_n", "__"]) for _ in parts[1:]]
    ending = rng.choice(["", "", "_raw", "deg", "_v2"])
    return ["".join(j + c[k] for j, c in zip(joints, columns, strict=True)) + ending for k in range(count)]


def stray(rng, name):
    return rng.choice(
        [f"{name} - Copy", f"{name} (1)", f"Copy of {name}", f"{name}_dark", f"{name}-1", "flat"]
    )


KINDS = [
    ["counter"],
    ["angle"],
    ["clock"],
    ["counter", "clock"],
    ["counter", "angle"],
    ["counter", "noise"],
    ["clock", "angle"],
    ["counter", "clock", "angle"],
]


@pytest.mark.parametrize("parts", KINDS, ids="+".join)
def test_any_names_give_the_true_order_or_a_refusal(parts):
    read = 0
    for seed in range(TRIALS):
        rng = random.Random(f"{parts} {seed}")
        count = rng.choice([3, 5, 9, 24, 60, 70])
        names = series(rng, count, parts)
        if len(set(names)) < count:
            continue
        write(names)
        whole = outcome()
        assert whole in (None, list(range(count))), names
        read += whole is not None
        if whole is None:
            continue

        extra = Path("in", stray(rng, rng.choice(names)) + ".tif")
        extra.write_bytes(TIFF)
        assert [outcome(), outcome(allow_missing=True)] == [None, None], extra
        extra.unlink()

        dropped = rng.sample(range(1, count - 1), rng.choice([1, 1 + count // 5]))
        for place in dropped:
            Path("in", names[place] + ".tif").unlink()
        kept = [place for place in range(count) if place not in dropped]
        assert outcome(allow_missing=True) in (None, kept), (names, dropped)
        if count > 5 and "counter" in parts:
            assert outcome() is None, (names, dropped)
        else:  # so few may be an even series, and a coarse clock can hide a gap
            assert outcome() in (None, kept), (names, dropped)
    # Refusing everything would pass the rest.
    assert read >= TRIALS * (0.7 if "counter" in parts or parts == ["angle"] else 0.2)


@pytest.mark.parametrize(
    "names",
    [
        [f"a{k * 137.50776 % 360:.3f}_{k + 1}" for k in range(55)],
        [f"rot_{k * 0.4:g}" for k in range(30)],
        [f"rot_{k * 0.1}" for k in range(30)],
        [f"rot{2 * k - 24:+}deg" for k in range(25)],
        [f"p-{k - 7}" for k in range(20)],
        [f"run-3-{k:03}" for k in range(20)],
        [f"10h{58 + k // 10}_{k}" for k in range(20)],
        [f"core2.{k}" for k in range(1, 25)],
        [
            f"{(86390 + k) % 86400 // 3600:02}-{(3590 + k) % 3600 // 60:02}-{(50 + k) % 60:02}_{k}"
            for k in range(60)
        ],
        [f"Pic_{time}" for time in ("235940", "235950", "000000", "000011", "000020")],
        [f"20250101120000123456{k:04}" for k in range(12)],
    ],
    ids=lambda names: names[-1],
)
def test_ordinary_names_are_read(names):
    write(names)
    assert places() == list(range(len(names)))


@pytest.mark.parametrize(
    ("names", "words", "pattern", "chosen"),
    [
        ([f"p_{k}_{40 - k}" for k in range(12)], "two different orders", "p_####_*.tif", range(12)),
        ([f"t_{k - 12}" for k in range(10)], "minus sign", "t_####.tif", range(10)),
        ([f"t_-{k + 1}" for k in range(10)], "minus sign", "t_-####.tif", range(10)),
        ([f"s{1 + k // 6}_{k % 6}" for k in range(12)], "such as s1_####.tif", "s2_####.tif", range(6, 12)),
        ([f"run_{1 + k // 6}_{k}" for k in range(12)], "such as run_1_####.tif", "run_1_####.tif", range(6)),
        (
            [f"b_{k:02}_proj" for k in range(9)] + ["b_00_dark", "b_01_dark"],
            "b_00_dark.tif are not of one numbered series; choose one with a pattern such as b_####_proj.tif",
            "b_####_proj.tif",
            range(9),
        ),
        (
            [f"{k * 2654435761 % 2**32:x}_id#{k}" for k in range(1, 13)],
            "not of one",
            "*id####.tif",
            range(12),
        ),
        (["dark", "flat", "scan"], "not of one", "s*.tif", [2]),
    ],
)
def test_a_pattern_settles_what_a_folder_leaves_open(names, words, pattern, chosen):
    write(names)
    with pytest.raises(ValueError, match=words):
        places()
    assert places(f"in/{pattern}") == list(chosen)


def test_uneven_numbers_are_taken_in_rising_order_only_on_request():
    write(["p_0.0", "p_1.0", "p_2.6", "p_3.1", "p_7.9"])
    for options in ({}, {"allow_missing": True}):
        with pytest.raises(ValueError, match=r"p_####\.tif and allow_missing"):
            places(**options)
    assert places("in/p_####.tif", allow_missing=True) == [0, 1, 2, 3, 4]


def test_a_far_number_is_no_gap():
    write([f"p_{k}" for k in (*range(8), 9999)])
    with pytest.raises(ValueError, match=r"p_7\.tif to p_9999\.tif"):
        places(allow_missing=True)


def test_the_limits_on_names():
    write(["_".join([str(k)] * 17) for k in range(3)])
    with pytest.raises(ValueError, match="past the limit of 16 numbers"):
        places()
    assert places("in/####_*.tif") == [0, 1, 2]
    write(["p_0", "p_1", "p_2", f"p_{2**20}"])
    with pytest.raises(ValueError, match="past the limit of 1048576 files"):
        places("in/p_####.tif", allow_missing=True)


def test_a_scan_file_that_was_saved_with_one_number_sign_opens():
    write([f"part_{k:04}" for k in range(1, 6)])
    Path("scan.toml").write_text('[data]\nprojections = "in/part_#.tif"\n')
    assert tl.Dataset("scan.toml").projections.read().ravel().tolist() == [0, 1, 2, 3, 4]


def test_one_number_sign_is_a_character():
    frames = np.arange(24, dtype="u2").reshape(2, 3, 4)
    tl.write("rock#7.tif", frames)
    tl.write("rock#8_###.tif", frames)
    assert sorted(path.name for path in Path().iterdir()) == [
        "rock#7.tif",
        "rock#8_000.tif",
        "rock#8_001.tif",
    ]
    for path in ("rock#7.tif", "rock#8_*.tif", "rock#8_##.tif"):
        assert np.array_equal(tl.read(path), frames)
    with pytest.raises(FileNotFoundError):
        tl.read("rock#8_#.tif")
