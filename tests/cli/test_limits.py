"""A file that is past a limit of docs/limits.md, or promises far more than it holds, is refused cheaply."""

import functools
import resource
import struct
import zlib
from pathlib import Path

import h5py
import numpy as np
import pytest
import seeds
from support import is_sanitized, refused

MIB = 1 << 20
HUGE = (9000, 9000, 9000)
HUGE_TEXT = "9000 9000 9000"
ZLIB, GZIP = b"\x78\x9c", b"\x1f\x8b\x08" + bytes(7)


@functools.cache
def bomb(head=ZLIB, start=b""):
    """1 MB that inflates to `start` and then 1 GiB of zeros. It ends with zlib's checksum of the zeros."""
    packer = zlib.compressobj(9, wbits=-15)
    first, zeros = (packer.compress(part) + packer.flush(zlib.Z_FULL_FLUSH) for part in (start, bytes(MIB)))
    return head + first + zeros * 1024 + packer.flush() + struct.pack(">2H", (1024 * MIB) % 65521, 1)


def long_file(mebibytes):
    def write(path):
        with path.open("wb") as file:
            file.truncate(mebibytes * MIB + 1)

    return write


def hdf5(shape, chunk=None, **options):
    def write(path):
        with h5py.File(path, "w") as file:
            data = file.create_dataset("data", shape, "u2", **options)
            if chunk:
                data.id.write_direct_chunk((0, 0, 0), chunk())

    return write


def zarr(array, chunk=b"0"):
    def write(path):
        path.mkdir()
        (path / ".zarray").write_text(array)
        (path / "0.0.0").write_bytes(chunk() if callable(chunk) else chunk)

    return write


def square_tiff(piece, side, compression):
    return seeds.tiff(piece, {256: side, 257: side, 259: compression})


def tiff_chain(pages, last_link):
    """After one page, directories that have no entries."""
    start = seeds.tiff(seeds.SAMPLES, {})[:-4]
    links = np.zeros(pages, "<u4,<u2")
    links["f0"] = len(start) + 4 + 6 * np.arange(pages)
    links["f0"][-1] = links["f0"][last_link] if last_link else 0
    return start + links.tobytes()


def grown_hdf5(path):
    """Only the shape changes, and not the maximum that follows it."""
    hdf5((2, 3, 4), lambda: bytes(24), chunks=(1, 3, 4))(path)
    path.write_bytes(path.read_bytes().replace(struct.pack("<3q", 2, 3, 4), struct.pack("<3q", *HUGE), 1))


def dicom_frames(stated, items):
    return seeds.dicom(frames=stated, groups=seeds.element(0x52009230, "SQ", [b""] * items))


def scanner(text, key, count):
    return text.replace(f"{key}=4", f"{key}={count}")


def with_images(text):
    def write(path):
        path.write_text(text)
        Path("b_1.tif").write_bytes(seeds.tiff(bytes(30), {256: 5}))

    return write


ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(12))
LONG_KEY = "a." * 999 + "a"
PAST, SHORT = "past the limit", "cut short"

# Each file's name, its contents or what makes them, and words of the sentence that refuses it.
ARRAYS = [
    ("axis.npy", seeds.npy((1, 1, 2**24 + 1)), "16777216"),
    ("elements.npy", seeds.npy((2**20,) * 3), "limit"),
    ("header.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff", PAST),
    ("promise.npy", seeds.npy(HUGE), SHORT),
    ("axis.nrrd", seeds.nrrd("", f"{2**24 + 1} 1 1"), "16777216"),
    ("header.nrrd", lambda path: path.write_bytes(b"NRRD0004\n" + b"# words\n" * (2 * MIB)), PAST),
    ("promise.nrrd", seeds.nrrd("", HUGE_TEXT), SHORT),
    ("promise-gzip.nrrd", seeds.nrrd("", HUGE_TEXT, "gzip") + bomb(GZIP), SHORT),
    ("skip.nrrd", seeds.nrrd(f"byte skip: {2**50}\n", encoding="gzip") + bomb(GZIP), SHORT),
    ("bomb.nrrd", seeds.nrrd("", encoding="gzip") + bomb(GZIP), PAST),
    ("axis.mha", seeds.metaimage("", f"{2**24 + 1} 1 1"), "16777216"),
    ("header.mha", lambda path: path.write_bytes(b"Key = 1\n" * (2 * MIB + 1)), PAST),
    ("promise.mha", seeds.metaimage("", HUGE_TEXT), SHORT),
    ("promise-zlib.mha", seeds.metaimage("CompressedData = True\n", HUGE_TEXT) + bomb(), SHORT),
    ("bomb.mha", seeds.metaimage("CompressedData = True\n") + bomb(), PAST),
    ("axis.nii", seeds.nifti_2((3, 2**24 + 1, 1, 1, 1, 1, 1, 1)), "16777216"),
    ("promise.nii", seeds.nifti((3, *HUGE, 1, 1, 1, 1)), SHORT),
    ("promise.nii.gz", bomb(GZIP, seeds.nifti((3, *HUGE, 1, 1, 1, 1))), SHORT),
    ("bomb.nii.gz", bomb(GZIP, seeds.nifti()), PAST),
    ("axis.tif", square_tiff(b"00", 2**24 + 1, 1), "16777216"),
    ("promise.tif", square_tiff(b"00", 20000, 1), SHORT),
    ("promise-strips.tif", seeds.tiff(b"00", {256: 1, 257: 2**24, 278: 1}), SHORT),
    ("promise-deflate.tif", square_tiff(zlib.compress(bytes(9)), 20000, 8), SHORT),
    ("promise-fax.tif", square_tiff(b"00", 20000, 3), SHORT),
    ("promise-zstd.tif", square_tiff(b"00", 20000, 50000), SHORT),
    ("promise-tile.tif", seeds.tiff(zlib.compress(bytes(9)), {259: 8, 322: 16384, 323: 16384}), SHORT),
    ("promise-imagej.tif", seeds.tiff(seeds.SAMPLES, {}, description="ImageJ=1\nimages=9999999\n"), SHORT),
    ("pages.tif", lambda path: path.write_bytes(tiff_chain(MIB + 1, 0)), PAST),
    ("loop.tif", tiff_chain(9, 3), "loop"),
    ("bomb.tif", square_tiff(bomb(), 30000, 8), PAST),
    ("axis.png", seeds.png(b"", 2**24 + 1), "16777216"),
    ("large.png", seeds.png(b"", 20000, 20000, colour=2), PAST),
    ("promise.png", seeds.png(b"", 20000, 20000), SHORT),
    ("large.jpg", seeds.jpeg(65500, 65500), PAST),
    ("promise.jpg", seeds.jpeg(20000, 20000), SHORT),
    ("scans.jpg", seeds.jpeg(scans=257), PAST),
    ("axis.bmp", seeds.bmp(b"", 2**24 + 1), "16777216"),
    ("large.bmp", seeds.bmp(b"", 40000, -40000), PAST),
    ("promise.bmp", seeds.bmp(b"", 20000, 20000), SHORT),
    ("axis.h5", hdf5((1, 1, 2**24 + 1)), "16777216"),
    ("promise.h5", hdf5(HUGE), "no data"),
    (
        "promise-chunk.h5",
        hdf5((4, 64, 64), lambda: zlib.compress(b"0"), chunks=(4, 64, 64), compression=1),
        "damaged",
    ),
    ("promise-shape.h5", grown_hdf5, "damaged"),
    ("bomb.h5", hdf5((2, 3, 4), bomb, chunks=(2, 3, 4), compression=1), "damaged"),
    ("axis.zarr", zarr(seeds.zarr_array(shape=[1, 1, 2**24 + 1])), "16777216"),
    ("promise.zarr", zarr(seeds.zarr_array(chunks=HUGE)), SHORT),
    ("chunk.zarr", zarr(seeds.zarr_array(chunks=HUGE, compressor={"id": "zlib"})), PAST),
    ("promise-zstd.zarr", zarr(seeds.zarr_array(chunks=[800] * 3, compressor={"id": "zstd"})), SHORT),
    ("bomb.zarr", zarr(seeds.zarr_array(chunks=[99] * 3, compressor={"id": "zlib"}), bomb), "damaged"),
    ("nesting.zarr", zarr("[" * MIB), "depth"),
    ("promise.dcm", seeds.dicom(rows=65535, columns=65535), "promises"),
    ("promise-runs.dcm", seeds.dicom([b"", seeds.RUNS], "5", rows=20000, columns=20000), "promises"),
    ("promise-jpeg.dcm", seeds.dicom([b"", b"00"], "4.70", rows=20000, columns=20000), "promises"),
    ("bomb.dcm", seeds.dicom([b"", b"00"], "4.90", rows=65535, columns=65535), PAST),
    ("frames.dcm", lambda path: path.write_bytes(dicom_frames(MIB, MIB)), PAST),
    ("nesting.dcm", seeds.dicom(groups=b"\x09\0\1\0SQ\0\0\xff\xff\xff\xff" * 9999), PAST),
    ("run.dcm", seeds.angiogram(frames=2**16 + 1), PAST),
    ("promise-run.dcm", seeds.angiogram(frames=2**16), SHORT),
    ("axis.mrc", seeds.mrc((2**24 + 1, 1, 1)), "16777216"),
    ("promise.mrc", seeds.mrc(HUGE), SHORT),
    ("extended.mrc", seeds.mrc(extended=2**31 - 1) + seeds.SAMPLES, SHORT),
    ("axis.txrm", seeds.txrm(ImageWidth=2**24 + 1), "16777216"),
    ("promise.txrm", seeds.txrm(NoOfImages=2**24), SHORT),
    ("loop.txrm", seeds.txrm()[:-512] + bytes(512), "damaged"),
]
SCANS = [
    ("promise.txrm", seeds.txrm(NoOfImages=2**24), SHORT),
    ("scan settings.txt", seeds.TESCAN + "\n" * MIB, PAST),
    ("count scan settings.txt", seeds.TESCAN.replace("projections: 4", f"projections: {2**24}"), "1048576"),
    ("length.toml", long_file(64), PAST),
    ("count.toml", f"[angles]\ncount = {2**24 + 1}", "16777216"),
    ("promise.toml", f'[angles]\ncount = {2**24}\n[data]\nprojections = "p.npy"', "2 views"),
    ("lists.toml", "a = " + "[" * MIB, "nested"),
    ("tables.toml", "a = " + "{a = " * 9999, "nested"),
    ("key.toml", "a." * MIB + "a = 1", "nested"),
    ("quoted-key.toml", '",".' * MIB + "a = 1", "nested"),
    ("keys-in-lists.toml", f"{LONG_KEY} = [\n{{" * 120 + "}]" * 120, "nested"),
    ("length.xtekct", "[XTekCT]\n" + ";\n" * MIB, PAST),
    ("count.xtekct", scanner(seeds.NIKON, "Projections", 2**24), "1048576"),
    ("promise.xtekct", with_images(scanner(seeds.NIKON, "Projections", MIB)), "1 views"),
    ("count.log", scanner(seeds.SKYSCAN, "Files", 2**24), "1048576"),
    ("count.pca", scanner(seeds.WAYGATE, "NumberImages", 2**24), "1048576"),
    ("length.xml", long_file(64), PAST),
    ("count.xml", lambda path: path.write_text(seeds.rtk("<Projection/>" * (MIB + 1))), PAST),
    ("nesting.xml", seeds.rtk("<a>" * (3 * MIB)), PAST),
    ("bomb.xml", seeds.rtk("<a>&e12;</a>", f'<!DOCTYPE a [<!ENTITY e0 "0">{ENTITIES}]>'), "entities"),
]
# No line or comma of these may send the parser through the rest of the file.
LISTS = [
    ("length.txt", long_file(64), PAST),
    ("empty-lines.txt", "\n" * MIB, "numbers"),
    ("rules.txt", "-\n" * MIB, "numbers"),
    ("commas.txt", "0" * MIB + ",1" * (MIB // 8) + "x", "number"),
]
FIELD = (
    "Transform: DisplacementFieldTransform_double_2_2\nParameters: 1 2\nFixedParameters: {} 0 0 1 1 1 0 0 1\n"
)


def promised_parameters(path):
    with pytest.importorskip("h5py").File(path, "w") as file:
        file["TransformGroup/0/TransformType"] = "BSplineTransform_double_3_3"
        file.create_dataset("TransformGroup/0/TransformParameters", (2**40,), float, chunks=(64,))


TRANSFORMS = [
    *LISTS,
    ("promise.mat", struct.pack("<5i", 0, 2**31 - 1, 1, 0, 2) + bytes(99), SHORT),
    ("promise.tfm", FIELD.format("99999999 99999999"), "grid needs"),
    ("promise.h5", promised_parameters, "1 to 268435456"),
    ("steps.tfm", "Transform: CompositeTransform_double_2_2\n" + FIELD.format("1 1") * 9999, PAST),
]
CASES = [
    *((["convert", "{}", "-o", "out.npy"], *case) for case in ARRAYS),
    *((["info", "{}"], *case) for case in SCANS),
    *((["sample", "p.npy", "--points", "{}", "--device", "cpu", "-o", "out.npy"], *case) for case in LISTS),
    *(
        (["resample", "p.npy", "--transform", "{}", "--device", "cpu", "-o", "out.npy"], *case)
        for case in TRANSFORMS
    ),
]


def cap_memory_and_time():
    resource.setrlimit(resource.RLIMIT_DATA, (256 * MIB, 256 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (5, 5))


def cpu_seconds():
    """Of the commands that have ended. Wall time would count a busy machine's other work."""
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


@pytest.mark.parametrize(
    ("command", "name", "contents", "cause"),
    [pytest.param(*case, id=f"{case[0][0]} {case[1]}") for case in CASES],
)
def test_it_is_refused_within_a_second_and_256_mib(command, name, contents, cause):
    if is_sanitized():
        pytest.skip("a sanitizer needs more address space")
    np.save("p.npy", np.zeros((2, 3, 4), np.float32))
    if callable(contents):
        contents(Path(name))
    else:
        Path(name).write_bytes(seeds.join(contents))
    before = cpu_seconds()
    refused(*(word.format(name) for word in command), words=[name, cause], preexec_fn=cap_memory_and_time)
    print(f"{name}: {cpu_seconds() - before:.2f} s")
    assert cpu_seconds() - before < 1
