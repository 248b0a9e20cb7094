"""A scanner's settings that are not applied, as the package gives them."""

from pathlib import Path

import numpy as np

import tomolith as tl


def test_a_dataset_lists_them():
    np.save("p.npy", np.ones((4, 3, 5), np.uint16))
    lines = ["[XTekCT]", "SrcToObject=60", "SrcToDetector=150", "ObjectOffsetX=0.3", "Projections=4"]
    lines += ["AngularStep=90", "DetectorPixelsX=5", "DetectorPixelsY=3", "CoefX1=1", "Scattering=0.04"]
    Path("a.xtekct").write_text("\n".join([*lines, "DetectorPixelSizeX=1", "DetectorPixelSizeY=1"]))
    assert tl.Dataset("p.npy", "a.xtekct").unapplied == ["Scattering = 0.04: a correction for scatter"]
