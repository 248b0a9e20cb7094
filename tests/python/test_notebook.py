"""What a notebook shows."""

import base64
import io
import sys
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from cases import ball_sinograms, blobs
from PIL import Image

import tomolith as tl

GRID = tl.Grid((20, 16, 12), 0.5, (1, 2, 3))
SCAN = tl.Scan.cone(
    degrees=np.arange(30) * 12, source_to_axis=200, source_to_detector=300, columns=48, rows=4
)
MARKUP = '<script>alert("&amp;")<b>'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts, self.pictures = set(), [], []
        self.feed(shown._repr_html_().encode().decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(base64.b64decode(dict(attributes)["src"].partition(",")[2]))

    def handle_data(self, data):
        self.texts.append(data)

    def __getitem__(self, label):
        return self.texts[self.texts.index(label) + 1]


def test_a_grid_and_a_scan_show_their_numbers():
    assert (Page(GRID)["Extent (mm)"], Page(GRID)["Centre (mm)"]) == ("10, 8, 6", "1, 2, 3")
    page = Page(SCAN)
    assert (page["source_to_axis"], page["degrees"], page["pixel"]) == ("200", "0 to 348", "1, 1")
    SCAN.write_plot("plot.png")
    assert page.pictures == [Path("plot.png").read_bytes()]
    assert Page(tl.Scan.from_vectors(SCAN.vectors, beam="cone", columns=48, rows=4))["columns"] == "48"


def test_users_text_stays_text():
    name = f"{MARKUP}.nrrd"
    tl.write(name, np.ones(SCAN.shape, np.float32), tl.Grid(SCAN.shape[::-1]), unit="<i>")
    SCAN.save("scan.toml")
    with tl.Reader(name) as reader, tl.Dataset(name, "scan.toml") as dataset:
        for page in Page(reader), Page(dataset):
            assert page["File"] == name
            assert page.tags <= {"table", "caption", "tr", "th", "td", "br", "img"}
        assert (Page(reader)["Unit"], Page(reader)["Shape"]) == ("<i>", "30, 4, 48")


def test_a_name_that_is_not_utf8_is_shown():
    np.save("\udcff.npy", np.ones((2, 2)))
    assert Page(tl.Reader("\udcff.npy"))["File"] == "\\udcff.npy"


def test_show_draws_the_preview_of_an_array_or_a_file():
    volume, keywords = blobs(GRID), {"window": (0, 0.5), "through": (3, 4, 5)}
    tl.write_preview("preview.png", volume, GRID, **keywords)
    tl.write("volume.nrrd", volume, GRID)
    picture = tl.show(volume, GRID, **keywords)
    assert picture._repr_png_() == Path("preview.png").read_bytes() != tl.show(volume, GRID).png
    for source in "volume.nrrd", tl.Reader("volume.nrrd"):
        assert tl.show(source, **keywords).png == picture.png
    assert Image.open(io.BytesIO(tl.show(volume[5]).png)).format == "PNG"
    with pytest.raises(TypeError, match="its own grid"):
        tl.show("volume.nrrd", GRID)
    tl.write("series.nii", np.stack([volume, volume]), GRID, time_step=1)
    with pytest.raises(ValueError, match="one time or channel"):
        tl.show("series.nii")


def test_progress_is_tqdms_bar_where_that_is_installed(capsys, monkeypatch):
    pytest.importorskip("tqdm")
    scan = tl.Scan.parallel(degrees=np.arange(30) * 6, columns=48)
    sinogram = ball_sinograms(scan.degrees, 1, 48)
    tl.reconstruct(sinogram, scan, method="sirt", iterations=3, progress=True)
    last = capsys.readouterr().err.split("\r")[-1]
    assert last.startswith("Reconstructing: 100%|")
    assert "residual" in last
    assert last.endswith("\n")
    monkeypatch.setitem(sys.modules, "tqdm.auto", None)
    tl.reconstruct(sinogram, scan, progress=True)
    assert capsys.readouterr().err.endswith("Reconstructing 100%\n")
