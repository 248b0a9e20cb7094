import copy
import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
from cases import CONE, GRID

import tomolith as tl

SCANS = [
    CONE,
    CONE.replace(curved=True, clip_rays=True, feed=3, axis_column=7.25, pixel=(1, 2)),
    tl.Scan.parallel(radians=[0, 0.3, 2], columns=5, rows=2, roll=0.5, axis_tilt=30),
    tl.Scan.from_vectors(CONE.vectors, beam="cone", columns=22, rows=9),
]


def test_vectors_follow_the_conventions():
    scan = tl.Scan.cone(
        radians=[np.pi / 2],
        source_to_axis=100,
        source_to_detector=150,
        columns=9,
        pixel=(2, 3),
        axis_column=3,
    )
    assert scan.vectors[0] == pytest.approx([100, 0, 0, -50, 2, 0, 0, 2, 0, 0, 0, 3])
    assert (scan.shape, scan.degrees[0], scan.central_row) == ((1, 1, 9), 90, 0)


@pytest.mark.parametrize("scan", SCANS)
def test_a_scan_survives_pickle_and_its_file(scan):
    scan.save("a scan.toml", GRID)
    for again in (pickle.loads(pickle.dumps(scan)), copy.deepcopy(scan), tl.Scan.load(Path("a scan.toml"))):
        assert (again, hash(again), repr(again)) == (scan, hash(scan), repr(scan))
        assert np.array_equal(again.vectors, scan.vectors)
    assert tl.Grid.load("a scan.toml") == GRID
    assert SCANS.count(scan) == 1


def test_all_lists_every_public_name():
    names = {name for name, value in vars(tl).items() if name[0] != "_" and not inspect.ismodule(value)}
    assert names == set(tl.__all__) - {"__version__"}
    with pytest.raises(TypeError, match=r"Scan\.cone"):
        tl.Scan(degrees=[0], columns=4)


def test_keywords_are_the_scan_files_keys():
    Path("scan.toml").write_text(
        'beam = "cone"\nsource_to_axis = 90\nsource_to_detector = 135\n'
        "[detector]\ncolumns = 22\nrows = 9\npixel = 1.5\n[angles]\ncount = 20\n"
    )
    assert tl.Scan.load("scan.toml") == CONE


def test_a_scan_never_changes():
    degrees = np.arange(4.0)
    scan = tl.Scan.parallel(degrees=degrees, columns=3)
    degrees += 1
    assert scan.degrees[0] == 0
    with pytest.raises(ValueError, match="read-only"):
        scan.degrees[0] = 1
    with pytest.raises(AttributeError, match="replace"):
        scan.columns = 4


def test_replacing_the_detectors_size_keeps_a_central_ray_in_the_middle():
    assert (CONE.replace(columns=11).axis_column, CONE.replace(rows=1).central_row) == (5, 0)
    assert CONE.replace(axis_column=3).replace(columns=11).axis_column == 3


def test_grids():
    assert CONE.fit_grid() == tl.Grid((22, 22, 9), 1)
    assert CONE.fit_grid(voxel=2).shape == (5, 11, 11)
    assert tl.Grid(np.array([4, 5, 6]), (1, 1, 2), (0, 0, 10)).slab(4, 6) == tl.Grid(
        (4, 5, 2), (1, 1, 2), (0, 0, 14)
    )


@pytest.mark.parametrize(
    ("make", "kind", "words"),
    [
        (lambda: tl.Scan.parallel(columns=4), TypeError, "degrees= or radians="),
        (lambda: tl.Scan.parallel(degrees=[0], radians=[0], columns=4), TypeError, "degrees= or radians="),
        (lambda: tl.Scan.parallel(degrees=[0, np.nan], columns=4), ValueError, "angle of view 1"),
        (lambda: tl.Scan.parallel(degrees=[], columns=4), ValueError, "0 x 1 x 4"),
        (lambda: tl.Scan.parallel(degrees=[0], columns=4.5), TypeError, "columns cannot be 4.5"),
        (lambda: tl.Scan.parallel(degrees=[0], columns=4, pixel=(1, 2, 3)), ValueError, "pixel has 3"),
        (lambda: tl.Scan.parallel(degrees=[0], columns=4, axis_column="auto"), TypeError, "reconstruct"),
        (lambda: tl.Scan.from_vectors(np.ones((3, 6)), beam="cone", columns=4), ValueError, r"\(3, 6\)"),
        (lambda: CONE.replace(colums=3), TypeError, "no colums"),
        (lambda: CONE.at_poses([[1, 2, 3]]), ValueError, "6 numbers"),
        (lambda: tl.Scan.load("absent.toml"), FileNotFoundError, "absent.toml"),
        (lambda: tl.Scan.load("a\0b"), ValueError, "null"),
        (lambda: tl.Grid((4, 4)), ValueError, "size has 2"),
        (lambda: tl.Grid(-1), ValueError, "positive"),
    ],
)
def test_faults_are_named(make, kind, words):
    with pytest.raises(kind, match=words):
        make()
