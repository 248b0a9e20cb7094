"""The voxel size in an OME-TIFF's description."""

import numpy as np
import pytest
import tifffile
from support import report

FRAMES = np.zeros((5, 6, 7), np.uint16)


def voxel():
    grid = report("info", "a.ome.tif")["grid"]
    return grid and grid["voxel"]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ({"X": 0.65, "Y": 1.3, "Z": 2}, [0.00065, 0.0013, 0.002]),
        ({"X": 40, "XUnit": "nm", "Y": 0.5, "YUnit": "µm", "Z": 3, "ZUnit": "mm"}, [4e-5, 5e-4, 3]),
        ({"X": 8, "XUnit": "Å", "Y": 900, "YUnit": "pm"}, [8e-7, 9e-7, 8e-7]),
        ({"X": 1, "XUnit": "pixel"}, None),
        ({}, None),
    ],
)
def test_as_tifffile_writes_it(sizes, expected):
    metadata = {"axes": "ZYX", **{f"PhysicalSize{key}": value for key, value in sizes.items()}}
    tifffile.imwrite("a.ome.tif", FRAMES, metadata=metadata)
    assert voxel() == pytest.approx(expected)


PIXELS = "<o:Pixels\nSizeX='7' SizeY='6' PhysicalSizeX = '2E3' PhysicalSizeXUnit='&#181;m'/>"
SOUND = f"<o:OME xmlns:o='x'><!-- <Pixels PhysicalSizeX='9'/> --><o:Image>{PIXELS}</o:Image></o:OME>"


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        (SOUND, [2, 2, 2]),
        (SOUND.replace("SizeX='7'", "SizeX='14'"), None),
        (SOUND.replace("2E3", "-1"), None),
        (SOUND[:90], None),
        ("<!DOCTYPE a [<!ENTITY b 'c'>]>" + SOUND, None),
        (SOUND.replace("<o:Image>", "<a>" * 32 + "</a>" * 32 + "<o:Image>"), None),
    ],
)
def test_other_spellings_and_descriptions_that_do_not_count(description, expected):
    tifffile.imwrite("a.ome.tif", FRAMES, description=description, metadata=None, ome=False)
    assert voxel() == expected
