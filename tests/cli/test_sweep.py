"""Trials of one option: each picture is what reconstruct gives with its label."""

import os
import subprocess

import numpy as np
import pytest
import tifffile
from PIL import Image
from support import command_line, reconstruct, refused, report, run, write_scan
from test_centre import read_label, rolled_balls, saved_scan

GRID = "[volume]\nsize = [64, 64, 16]\nvoxel = 2.0\n"


@pytest.fixture
def scan():
    projections = rolled_balls(60.4, 0, views=60, rows=32)
    projections[:, :, 75] += 0.05
    return saved_scan(projections, angles="range = 360.0", detector='axis_column = "auto"', rest=GRID)


def pictures(path, count):
    """The label and the greys of each, for slices of 64 voxels."""
    sheet, across = np.asarray(Image.open(path)), int(np.ceil(np.sqrt(count)))
    for index in range(count):
        top, left = 8 + 286 * (index // across), 8 + 264 * (index % across)
        yield read_label(sheet[top:, left:]), sheet[top + 22 : top + 278 : 4, left : left + 256 : 4][::-1]


def greys_astray(picture, image):
    inside = (picture > 0) & (picture < 255)
    return np.abs(
        np.polyval(np.polyfit(image[inside], picture[inside], 1), image[inside]) - picture[inside]
    ).max()


@pytest.mark.parametrize(
    ("vary", "labels", "flag", "others"),
    [
        ("roll=-3:3:4", "-3 -1 1 3", "--roll {}", "--rings --axis-column 60.4"),
        ("axis-column=58:62:4", "58 59.33 60.67 62", "--axis-column {}", "--filter hann"),
        ("range=360,350", "360 350", "--range {}", "--axis-column 60.4"),
        ("cutoff=0.2,1", "0.2 1", "--cutoff {}", "--rings"),
        ("hardening[1]=0:2:2", "0 2", "--hardening 1,{}", "--hardening 1,0"),
        ("paganin=0,2e4", "0 20000", "--paganin {}", "--energy 1 --propagation 1e3"),
        ("iterations=1:3:2", "1 3", "--iterations {}", "--method cgls --slices 6:10"),
    ],
)
def test_each_label_reproduces_its_picture(scan, vary, labels, flag, others):
    summary = report("sweep", scan, "--vary", vary, *others.split(), "--slice", 3, "-o", "s.png")
    labels = labels.split()
    assert summary["trials"] == [float(label) for label in labels]
    slices = [reconstruct(scan, *others.split(), *flag.format(label).split())[3] for label in labels]
    for index, (label, picture) in enumerate(pictures("s.png", len(labels))):
        astray = [greys_astray(picture, image) for image in slices]
        assert float(label) == float(labels[index])
        assert astray.pop(index) < 0.6
        assert min(astray) > 3


def test_a_key_without_a_flag_and_the_scan_files_recipe(scan):
    def write(slant):
        detector, rest = f"axis_column = 60.4\nslant = {slant}", f"{GRID}[reconstruct]\nfilter = 'hann'\n"
        write_scan(angles="range = 360.0", detector=detector, rest=f'[data]\nprojections = "p.npy"\n{rest}')

    write(0)
    run("sweep", scan, "--vary", "slant=0,25", "-o", "s.png")
    for label, picture in pictures("s.png", 2):
        write(label)
        assert greys_astray(picture, reconstruct(scan)[8]) < 0.6


def test_coarser_voxels_are_drawn_larger(scan):
    run("sweep", scan, "--vary", "voxel=2,4", "-o", "s.png")
    (_, fine), (_, coarse) = pictures("s.png", 2)
    assert greys_astray(coarse[::2, ::2], reconstruct(scan, "--voxel", 4)[4]) < 0.6
    assert np.array_equal(coarse[::2, ::2], coarse[1::2, 1::2])
    assert greys_astray(fine, reconstruct(scan)[8]) < 0.6


def bytes_read(*arguments):
    process = subprocess.Popen(command_line(*arguments, "--quiet", "--force", "--device", "cpu"))
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    with open(f"/proc/{process.pid}/io") as counts:
        read = int(counts.readline().split()[1])
    assert process.wait() == 0
    return read


@pytest.mark.skipif(not os.path.exists("/proc/self/io"), reason="the system does not count what is read")
def test_the_rows_are_read_once():
    projections = np.random.default_rng(0).random((200, 8, 256), np.float32) / 10
    tifffile.imwrite("p.tif", projections, compression="zlib", photometric="minisblack")
    flags = "p.tif", "--range", 180, "--values", "line_integrals", "--size", "32,32,1", "-o", "s.png"
    one, nine = (bytes_read("sweep", *flags, "--vary", f"axis_column=120:130:{count}") for count in (1, 9))
    assert one > os.path.getsize("p.tif")
    assert nine - one < os.path.getsize("p.tif") / 2


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("", ["needs --vary"]),
        ("--vary roll", ["KEY=A:B:N"]),
        ("--vary roll=1:2", ["KEY=A:B:N"]),
        ("--vary roll=1,nan", ["KEY=A:B:N"]),
        ("--vary roll=1:2:0", ["from 1 to 100"]),
        ("--vary slnt=1:2:3", ["no key slnt", "slant"]),
        ("--vary filter=1:2:3", ["cannot be varied"]),
        ("--vary bin=1:2:3", ["whole number", "1.5"]),
        ("--vary cutoff=0.5:2:4", ["cutoff"]),
        ("--vary ring_snr=1:2:3", ["needs", "rings"]),
        ("--vary source_to_axis=1:2:3", ["parallel beam has no"]),
        ("--vary hardening[1]=1:2:3", ["given only 0"]),
        ("--vary hardening[x]=1:2:3", ["an index"]),
        ("--vary centre[0]=1:2:3", ["centre too"]),
        ("--vary roll=1:2:3 --slice 16", ["no slice 16"]),
        ("--vary roll=1:2:3 -o s.tif", [".png"]),
        ("--vary roll=1:2:3 -o there.png", ["--force"]),
        ("--vary roll=1:2:3 --method sirt --convergence c.png", ["neither a plot"]),
    ],
)
def test_refusals(scan, line, words):
    Image.new("L", (1, 1)).save("there.png")
    refused("sweep", scan, "-o", "s.png", *line.split(), words=words)
