"""seeds.py FOLDER: writes each fuzz target's dictionary and a few sound inputs. It needs no package."""

import gzip
import json
import struct
import sys
import zlib
from pathlib import Path

SAMPLES = bytes(range(48))  # 2 x 3 x 4 of uint16
ANNOTATIONS = "tomolith_value_slope{0}2\ntomolith_value_unit{0}HU\ntomolith_recipe{0}a%0Ab\n"


def join(*parts):
    return b"\n====\n".join(part.encode() if isinstance(part, str) else part for part in parts)


def npy(shape, descr="<u2", fortran=False, samples=SAMPLES, version=1):
    text = repr({"descr": descr, "fortran_order": fortran, "shape": shape}).encode()
    length = struct.pack("<H" if version == 1 else "<I", len(text))
    return b"\x93NUMPY" + bytes([version, 0]) + length + text + samples


def nrrd(fields, sizes="4 3 2", encoding="raw"):
    array = f"type: unsigned short\ndimension: {len(sizes.split())}\nsizes: {sizes}\n"
    return f"NRRD0004\n{array}endian: little\nencoding: {encoding}\n{fields}\n".encode()


def metaimage(fields, sizes="4 3 2", file="LOCAL"):
    array = f"NDims = {len(sizes.split())}\nDimSize = {sizes}\nElementType = MET_USHORT\n"
    return f"{array}{fields}ElementDataFile = {file}\n".encode()


def text_headers():
    space = "space: RAS\nspace directions: (1,0,0) (0,2,0) (0,1,3)\nspace origin: (1,2,3)\n"
    checkpoint = "tomolith_recipe:=tomolith checkpoint 1, iterations 3, inputs a, options b\n"
    placed = "Offset = 1 2 3\nElementSpacing = 1 1 2\nTransformMatrix = 0 1 0 1 0 0 0 0 1\n"
    return [
        b"\0" + nrrd(space + checkpoint) + SAMPLES,
        b"\0" + nrrd('kinds: vector domain domain\nspacings: nan 1 2\nunits: "" "um" "mm"\n') + SAMPLES,
        b"\0" + join(nrrd("data file: a.data\nline skip: 1\nbyte skip: -1\n"), b"title\n" + SAMPLES),
        b"\6" + join(nrrd(ANNOTATIONS.format(":="), encoding="gzip"), SAMPLES),
        b"\1" + metaimage(placed + ANNOTATIONS.format(" = ")) + SAMPLES,
        b"\1" + join(metaimage("ElementNumberOfChannels = 2\nHeaderSize = -1\n", "4 3", "a.data"), SAMPLES),
        b"\3" + join(metaimage("CompressedData = True\n"), SAMPLES),
    ]


def tiff(piece, tags, pages=1, description="", order="<"):
    """Every page has the same one strip or tile. `tags` are 32-bit numbers."""
    text = description.encode() + b"\0" * 5
    body = piece + text + struct.pack(order + "2I", 3, 2)
    body += b"\0" * (len(body) % 2)
    place = {324: 8, 325: len(piece)} if 322 in tags else {273: 8, 279: len(piece)}
    fields = {tag: (4, 1, value) for tag, value in ({256: 4, 257: 3, 258: 16, 262: 1} | place | tags).items()}
    fields[270] = (2, len(text), 8 + len(piece))
    fields[282] = fields[283] = (5, 1, 8 + len(piece) + len(text))
    directory = struct.pack(order + "H", len(fields))
    directory += b"".join(struct.pack(order + "2H2I", tag, *fields[tag]) for tag in sorted(fields))
    file = struct.pack(order + "2sHI", b"II" if order == "<" else b"MM", 42, 8 + len(body)) + body
    for left in reversed(range(pages)):
        file += directory + struct.pack(order + "I", left and len(file) + len(directory) + 4)
    return file


def tiffs():
    pixels = 'SizeX="4" SizeY="3" SizeZ="2" PhysicalSizeX="0.5" PhysicalSizeZ="2" PhysicalSizeZUnit="nm"'
    imagej = "ImageJ=1.5\nimages=2\nunit=um\nspacing=2\nxorigin=1\ncf=0\nc0=1\nc1=2\n"
    ours = "ImageJ=1.5\ntomolith_placement=0 1 0 0 1 0 0 0 0 0 1 0\n" + ANNOTATIONS.format("=")
    return [
        tiff(SAMPLES, {}, description=imagej),
        tiff(SAMPLES, {296: 3, 339: 2}, 2, ours, ">"),
        tiff(zlib.compress(SAMPLES[:24]), {259: 8, 317: 2}, 2),
        tiff(SAMPLES, {274: 3}, description='{"shape": [2, 3, 4], "truncated": false}'),
        tiff(b"\xe9\1", {259: 32773, 278: 3}),
        tiff(zlib.compress(bytes(512)), {259: 8, 322: 16, 323: 16}),
        tiff(bytes(72), {262: 2, 277: 3}),
        tiff(SAMPLES, {}, 2, f"<OME><Image><Pixels {pixels}/></Image></OME>"),
    ]


def png_chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(rows, width=4, height=3, bits=8, colour=0, interlaced=0, chunks=b""):
    """Each row starts with its filter's byte."""
    header = png_chunk(b"IHDR", struct.pack(">2I5B", width, height, bits, colour, 0, 0, interlaced))
    pixels = png_chunk(b"IDAT", zlib.compress(rows, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunks + pixels + png_chunk(b"IEND", b"")


def pngs():
    return [
        png(b"\0\1\2\3\4" * 3),
        png(bytes(99), bits=16, colour=6),
        png(b"\0\x11" * 3, bits=2, colour=3, chunks=png_chunk(b"PLTE", b"\0\0\0\7\7\7")),
        png(bytes(30), colour=4, interlaced=1),
    ]


def bmp(pixels, width=4, height=3, bits=8, coding=0, table=b"\0\0\0\0\7\7\7\0"):
    """`table` is the palette or the masks."""
    header = struct.pack("<I2i2H6I", 40, width, height, 1, bits, coding, 0, 0, 0, len(table) // 4, 0)
    start = 14 + len(header) + len(table)
    return struct.pack("<2s3I", b"BM", start + len(pixels), 0, start) + header + table + pixels


def bmps():
    masks = struct.pack("<3I", 0xFF0000, 0xFF00, 0xFF)
    return [
        bmp(b"\0\1" * 6),
        bmp(b"\x50\0\0\0" * 3, height=-3, bits=1),
        bmp(bytes(36), bits=24, table=b""),
        bmp(bytes(48), bits=32, coding=3, table=masks),
    ]


def nifti(dim=(3, 4, 3, 2, 1, 1, 1, 1), codes=(1, 0), comment=b"", order="<"):
    header = bytearray(352)
    extension = struct.pack(order + "2i", 8 + len(comment), 6) + comment if comment else b""
    struct.pack_into(order + "i", header, 0, 348)
    struct.pack_into(order + "8h", header, 40, *dim)
    struct.pack_into(order + "2h", header, 70, 512, 16)
    struct.pack_into(order + "11f", header, 76, 1, 1, 2, 3, 1, 1, 1, 1, 352 + len(extension), 2, 1)
    struct.pack_into(order + "2h6f", header, 252, *codes, 0.5, 0, 0, 1, 2, 3)
    struct.pack_into(order + "12f5s", header, 280, 1, 0, 0, 1, 0, 2, 0, 2, 0, 1, 3, 3, b"")
    header[344:349] = b"n+1\0" + bytes([bool(comment)])
    return bytes(header) + extension


def nifti_2(dim=(3, 4, 3, 2, 1, 1, 1, 1)):
    start = struct.pack("<i8s2h8q", 540, b"n+2\0\r\n\x1a\n", 512, 16, *dim)
    return (start + struct.pack("<11dq", 0, 0, 0, 1, 1, 2, 3, 1, 1, 1, 1, 544)).ljust(544, b"\0")


def element(tag, kind, value):
    """Explicit and little endian. A list is the items of a sequence, or the fragments of the pixels."""
    head = struct.pack("<2H", tag >> 16, tag & 0xFFFF) + kind.encode()
    if isinstance(value, list):
        items = b"".join(b"\xfe\xff\0\xe0" + struct.pack("<I", len(item)) + item for item in value)
        return head + b"\0\0\xff\xff\xff\xff" + items + b"\xfe\xff\xdd\xe0\0\0\0\0"
    if kind == "OW":
        return head + struct.pack("<HI", 0, len(value)) + value
    value = struct.pack("<H", value) if kind == "US" else (value + " " * (len(value) % 2)).encode()
    return head + struct.pack("<H", len(value)) + value


def position(z):
    return element(0x00200032, "DS", f"0\\0\\{z}")


def dicom(pixels=SAMPLES[:24], syntax="1", z=0, rows=3, columns=4, frames=1, groups=b""):
    shorts = {0x10: rows, 0x11: columns, 0x100: 16, 0x101: 12, 0x103: 1}
    elements = [
        element(0x00020010, "UI", "1.2.840.10008.1.2." + syntax),
        element(0x00080060, "CS", "CT"),
        element(0x0020000E, "UI", "1.2"),
        position(z),
        element(0x00200037, "DS", "1\\0\\0\\0\\1\\0"),
        element(0x00280008, "IS", str(frames)),
        *(element(0x00280000 + tag, "US", value) for tag, value in shorts.items()),
        element(0x00280030, "DS", "1\\2"),
        element(0x00281052, "DS", "-1024"),
        element(0x00281053, "DS", "1"),
        groups,
        element(0x7FE00010, "OW", pixels),
    ]
    return bytes(128) + b"DICM" + b"".join(elements)


RUNS = struct.pack("<16I", 2, 64, 66, *[0] * 13) + b"\xf5\1" + b"\1\2\3\xf7\4\0"


def segment(marker, layout, *fields):
    return struct.pack(f">2BH{layout}", 0xFF, marker, 2 + struct.calcsize(">" + layout), *fields)


def constant_jpegs():
    """Lossless JPEG, JPEG-LS and JPEG 2000, by the end of their transfer syntax."""
    frame = ("B2H4B", 12, 3, 4, 1, 1, 17, 0)
    lossless = segment(0xC3, *frame) + segment(0xC4, "2B16x", 0, 1) + segment(0xDA, "6B", 1, 1, 0, 1, 0, 0)
    jpeg_ls = segment(0xF7, *frame) + segment(0xDA, "6B", 1, 1, 0, 0, 0, 0)
    jpeg_2000 = segment(0x51, "H8IH3B", 0, 4, 3, 0, 0, 4, 3, 0, 0, 1, 11, 1, 1)
    jpeg_2000 += segment(0x52, "2BH6B", 0, 0, 1, 0, 0, 4, 4, 0, 1) + segment(0x5C, "2B", 0x40, 0x60)
    return {
        "4.70": b"\xff\xd8" + lossless + b"\0\x0f",
        "4.80": b"\xff\xd8" + jpeg_ls + b"\xff\0",
        "4.90": b"\xff\x4f" + jpeg_2000 + segment(0x90, "HI2B", 0, 15, 0, 1) + b"\xff\x93\0",
    }


def jpeg(width=4, height=3, channels=1, scans=0):
    """One even block, whose every Huffman code is a 0. With `scans` it is progressive."""
    tables = segment(0xDB, "65B", 0, *[1] * 64) + segment(0xC4, "2B16x2B16x", 0, 1, 16, 1)
    parts = [number for part in range(channels) for number in (part + 1, 17, 0)]
    frame = segment(0xC2 if scans else 0xC0, f"B2HB{len(parts)}B", 8, height, width, channels, *parts)
    chosen = [number for part in range(channels) for number in (part + 1, 0)]
    scan = segment(0xDA, f"{len(chosen) + 4}B", channels, *chosen, 0, 0 if scans else 63, 0) + b"\x03"
    return b"\xff\xd8" + tables + frame + scan * (scans or 1) + b"\xff\xd9"


def dicoms():
    groups = element(0x52009230, "SQ", [element(0x00209113, "SQ", [position(z)]) for z in (0, 2)])
    return [
        join(dicom(z=2), dicom(z=0), dicom(z=1)),
        dicom(SAMPLES, frames=2, groups=groups),
        dicom([b"", RUNS, RUNS], "5", frames=2, groups=groups),
        *(dicom([b"", stream, b"\xff\xd9"], syntax) for syntax, stream in constant_jpegs().items()),
    ]


def angiogram(increments="30", frames=2, pixels=SAMPLES, modality="XA"):
    """A C-arm's run, with no positions."""
    texts = {0x1110: "150", 0x1111: "60", 0x1164: "1\\2", 0x1510: "-20", 0x1511: "0", 0x1520: increments}
    shorts = {0x10: 3, 0x11: 4, 0x100: 16, 0x101: 16}
    elements = [
        element(0x00020010, "UI", "1.2.840.10008.1.2.1"),
        element(0x00080060, "CS", modality),
        *(element(0x00180000 + tag, "DS", text) for tag, text in texts.items()),
        element(0x00200020, "CS", "L\\F"),
        element(0x00280008, "IS", str(frames)),
        *(element(0x00280000 + tag, "US", value) for tag, value in shorts.items()),
        element(0x7FE00010, "OW", pixels),
    ]
    return bytes(128) + b"DICM" + b"".join(elements)


def mrc(size=(4, 3, 2), mode=6, order="<", extended=0):
    start = struct.pack(f"{order}10i6f3i", *size, mode, 0, 0, 0, *size, 8, 6, 4, 90, 90, 90, 1, 2, 3)
    return (start + struct.pack(f"{order}3f2i", 0, 0, 0, 0, extended)).ljust(1024, b"\0")


def ole(streams, sector=512, scatter=False):
    """A compound file, from its streams by their paths. With `scatter`, no chain is in rising order."""
    end, none, words = 0xFFFFFFFE, 0xFFFFFFFF, sector // 4

    def store(pieces, table, data, size):
        count = -(-len(data) // size)
        places = list(range(len(table), len(table) + count))[:: -1 if scatter else 1]
        pieces += [b""] * count
        table += [end] * count
        for i, place in enumerate(places):
            pieces[place] = data[i * size : (i + 1) * size].ljust(size, b"\0")
            table[place] = places[i + 1] if i + 1 < count else end
        return places[0] if count else end

    def pack(numbers, count):
        return struct.pack(f"<{count}I", *numbers, *[none] * (count - len(numbers)))

    large, table, small, small_table = [], [], [], []
    entries = {"": {"kind": 5}}
    for path, data in streams.items():
        for folder in (path[:at] for at, letter in enumerate(path) if letter == "/"):
            entries.setdefault(folder, {"kind": 1})
        room = (small, small_table, data, 64) if len(data) < 4096 else (large, table, data, sector)
        entries[path] = {"kind": 2, "first": store(*room), "size": len(data)}
    entries[""] |= {"first": store(large, table, b"".join(small), sector), "size": 64 * len(small)}
    for number, (path, entry) in list(enumerate(entries.items()))[:0:-1]:
        parent = entries[path.rpartition("/")[0]]
        entry["right"], parent["child"] = parent.get("child", none), number
    directory = b""
    for path, entry in entries.items():
        name = (path.rpartition("/")[2] or "Root Entry").encode("utf-16-le")
        links = (none, entry.get("right", none), entry.get("child", none))
        place = (entry.get("first", 0), entry.get("size", 0))
        directory += struct.pack("<64sH2B3I36xIQ", name, len(name) + 2, entry["kind"], 1, *links, *place)
    small_parts = -(-len(small_table) // words)
    small_first = store(large, table, pack(small_table, small_parts * words), sector)
    directory_first = store(large, table, directory, sector)
    parts = len(table) // (words - 2) + 1
    lists = max(0, -(-(parts - 109) // (words - 1)))
    listed, first_list = list(range(len(table), len(table) + parts)), len(table) + parts
    large.append(pack(table + [0xFFFFFFFD] * parts + [0xFFFFFFFC] * lists, parts * words))
    for i in range(lists):
        following = first_list + i + 1 if i + 1 < lists else end
        large.append(pack(listed[109 + i * (words - 1) :][: words - 1], words - 1) + pack([following], 1))
    version = (0x3E, 3 if sector == 512 else 4, 0xFFFE, sector.bit_length() - 1, 6)
    places = (parts, directory_first, 0, 4096, small_first, small_parts, first_list if lists else end, lists)
    header = struct.pack("<8s16x5H10x8I", bytes.fromhex("D0CF11E0A1B11AE1"), *version, *places)
    return (header + pack(listed[:109], 109)).ljust(sector, b"\0") + b"".join(large)


def zeiss_streams(images, rows, columns, code=5, **info):
    """`images` are bytes. A whole number under ImageInfo is stored as one, and a list as floats."""
    info = {"ImageWidth": columns, "ImageHeight": rows, "NoOfImages": len(images), "DataType": code} | info
    streams = {
        f"ImageInfo/{name}": struct.pack("<I", value)
        if isinstance(value, int)
        else struct.pack(f"<{len(value)}f", *value)
        for name, value in info.items()
    }
    return streams | {f"ImageData{i // 100 + 1}/Image{i + 1}": image for i, image in enumerate(images)}


def txrm(**changes):
    distances = {"StoRADistance": [-10, -10], "DtoRADistance": [20, 20]}
    info = {"Angles": [0, 90], "PixelSize": [2], **distances} | changes
    streams = zeiss_streams([SAMPLES[:24], SAMPLES[24:]], 3, 4, **info)
    return ole(
        streams | {"ReferenceData/Image": SAMPLES[:24], "Alignment/X-Shifts": struct.pack("<2f", 1, -1)}
    )


TESCAN = """VC : 1.2
SDD : 150
SOD : 60
Voxel size : 500
Binning value : 2
ROI (LTRB) : 0,4,9,9
scan type:
smooth scan
# projections: 4
Start angle : 0
Last angle : 360
"""


def zarr_array(**changes):
    array = {"zarr_format": 2, "shape": [2, 3, 6], "chunks": [2, 3, 4], "dtype": "<u2", "order": "C"}
    return json.dumps(array | {"compressor": None, "filters": None, "fill_value": 1} | changes)


def zarrs():
    steps = [{"type": kind, kind: [1, 2, 3]} for kind in ("scale", "translation")]
    image = {"axes": [{"unit": "mm"}] * 3, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    placement = [[0, 1, 0, 0], [1, 0, 0, 0], [0, 0, 1, 0]]
    ours = {"value_slope": 2, "value_unit": "HU", "recipe": "a", "placement_lps_mm": placement}
    codecs = [{"name": "transpose", "configuration": {"order": [1, 2, 0]}}, "bytes", "gzip"]
    inner = {"chunk_shape": [2, 3, 4], "codecs": codecs, "index_codecs": ["bytes"]}
    sharded = {"zarr_format": 3, "shape": [2, 3, 6], "data_type": "uint16", "chunk_key_encoding": "v2"}
    sharded["chunk_grid"] = {"name": "regular", "configuration": {"chunk_shape": [2, 3, 8]}}
    sharded["codecs"] = [{"name": "sharding_indexed", "configuration": inner}]
    packed = gzip.compress(SAMPLES, mtime=0)
    return [
        join(zarr_array(), "", SAMPLES),
        join(zarr_array(), json.dumps({"ome": {"multiscales": [image]}}), SAMPLES),
        join(zarr_array(order="F", compressor={"id": "zlib"}), "", zlib.compress(SAMPLES)),
        join(zarr_array(compressor={"id": "zstd"}), "", b"\x28\xb5\x2f\xfd\x20\x30\x81\1\0" + SAMPLES),
        join(
            zarr_array(compressor={"id": "blosc"}), "", struct.pack("<4B3I", 2, 1, 2, 2, 48, 48, 64) + SAMPLES
        ),
        join(json.dumps(sharded), "", packed + struct.pack("<4q", 0, len(packed), -1, -1)),
        join(zarr_array(dtype=">i2"), json.dumps({"multiscales": [image], "tomolith": ours}), SAMPLES),
    ]


def dataset(name, form=0, shape=(2, 3, 4), attributes=(), samples=SAMPLES, kind=4):
    """In the layout that hdf5.c reads. Names, attributes and types are indices into its tables."""
    lengths = [number for length in shape for number in (length, 1)]
    described = b"".join(bytes([key, text, len(value)]) + value for key, text, value in attributes)
    return bytes([name, kind, form, len(shape), *lengths, len(attributes)]) + described + samples


def hdf5s():
    notes = [(6, 0, struct.pack("<3d", 1, 2, 3)), (9, 0, struct.pack("<d", 2)), (5, 1, b"recipe")]
    angles = {"shape": (2,), "attributes": [(0, 2, b"rad")], "samples": struct.pack("<2f", 0, 1), "kind": 0}
    size = dataset(8, shape=(), attributes=[(0, 1, b"um")], samples=b"\5")
    nexus = dataset(5), dataset(6, shape=(2,), samples=b"\0")
    rotation = [(11, 1, b"rotation"), (12, 0, struct.pack("<3d", 0, -1, 0))]
    flip = {"shape": (), "samples": b"\xb4"}
    text, virtual, linked = 11, 12, 13
    return [
        b"\0" + dataset(0, attributes=notes),
        *(b"\1" + dataset(0, form) for form in (1, 7, 33)),
        b"\0" + dataset(0, 69, samples=zlib.compress(SAMPLES[:16])),
        b"\0" + join(dataset(1), dataset(2), dataset(4, **angles)),
        b"\0" + join(dataset(5), dataset(6, shape=(2,), samples=b"\1"), size, dataset(11, **angles)),
        b"\0" + join(*nexus, dataset(21, **flip), dataset(22, attributes=rotation, **flip)),
        b"\0"
        + join(
            *nexus,
            bytes([20, text]) + b"transformations/t",
            dataset(22, attributes=[*rotation, (13, 1, b"rx")], **flip),
            dataset(21, **flip),
        ),
        b"\0" + join(*nexus, bytes([23, text]) + b"t", dataset(24, shape=(2,), attributes=rotation)),
        b"\0" + join(dataset(1), dataset(2, samples=b""), *(dataset(name, **flip) for name in (25, 26, 27))),
        b"\1"
        + join(
            dataset(18, 5),
            bytes([2, linked, 18]),
            bytes([1, virtual, 3, 2, 1, 3, 1, 4, 1, 2, 18, 0, 0, 2, 1, 0, 0]),
        ),
    ]


def hdf5_filters():
    """A filter, its chunk's bytes less one, three parameters, and the chunk."""
    block = b"\x1f\7\1\0\7" + b"\x50" + bytes(5)  # 32 bytes in LZ4
    frame = b"\x28\xb5\x2f\xfd\x20\x20\3\1\0\7"  # and in Zstandard
    lz4, zstd = (struct.pack(">I", len(packed)) + packed for packed in (block, frame))
    return [
        bytes([0, 8, 9, 0, 0]) + b"\1ab\xa0\1",
        bytes([1, 34, 0, 0, 0]) + struct.pack(">QI", 35, 32) + lz4 + b"\0\0\0\3end",
        bytes([2, 47, 2, 16, 0]) + SAMPLES,
        bytes([2, 65, 2, 0, 2]) + struct.pack(">QI", 66, 32) + lz4 * 2 + b"no",
        bytes([2, 31, 4, 0, 3]) + struct.pack(">QI", 32, 8192) + zstd,
        bytes([3, 47, 0, 0, 0]) + struct.pack("<4B3I", 2, 1, 2, 2, 48, 48, 64) + SAMPLES,
        bytes([4, 31, 0, 0, 0]) + frame,
    ]


CONE = 'beam = "cone"\nsource_to_axis = 60\nsource_to_detector = 150.0\n'
VIEW = "[0, -9, 0, 0, 9, 0, 1, 0, 0, 0, 0, 1]"
SCAN_FILES = [
    CONE + "feed = 1\n[detector]\ncolumns = 5\nrows = 3\npixel = [1, 2.0]\ncurved = true\nroll = 1\n"
    "[angles]\ncount = 4\nrange = 360\n[volume]\nsize = [4, 4, 2]\nvoxel = 0.5\ncentre = [0, 0, 1]\n",
    '[angles]\nfile = "a.npy"\n[data]\nprojections = "p.npy"\nflats = "f.npy"\nflip_rows = true\n',
    'detector = {columns = 5, rows = 3, axis_column = "auto"}\nangles.list = [0, 45.5]\n'
    '[data]\nprojections = "p.raw"\nraw_type = "uint16"\nraw_header = 0\nframes = [1, 3]\nair = 9\n',
    f'beam = "cone"\nvectors = [{VIEW},\n{VIEW}]\n[detector]\ncolumns = 5\nrows = 3\n',
    "matrices = [[[18, 2, 0, 18], [0, 1, 18, 9], [0, 1, 0, 9]],\n"
    "[[2, -18, 0, -18], [1, 0, -18, -9], [1, 0, 0, -9]]]\n"
    "[detector]\ncolumns = 5\nrows = 3\npixel = 0.5\n",
    'beam = "parallel"\nmatrices = [[1, 0, 0, 2, 0, 0, 1, 1, 0, 0, 0, 1]]\n'
    "[detector]\ncolumns = 5\nrows = 3\n",
    'matrices = "v.npy"\n[data]\nprojections = "p.npy"\n',
]

NIKON = """[XTekCT]\nName=b\nSrcToObject=60\nSrcToDetector=150\nDetectorPixelsX=5\nDetectorPixelsY=3
DetectorPixelSizeX=1,25\nDetectorPixelSizeY=1.25\nObjectOffsetX=0.3\nWhiteLevel=9\nProjections=4\nAngularStep=90
"""
SKYSCAN = """[Acquisition]\nFilename Prefix=b_\nNumber Of Files=4\nNumber Of Rows=3\nNumber Of Columns=5
Optical Axis (line)=1\nCamera to Source (mm)=150\nObject to Source (mm)=60\nImage Pixel Size (um)=500
Rotation Step (deg)=90\nRotation Direction=CC\n[Reconstruction]\nPostalignment=1
"""
WAYGATE = """[Geometry]\nFDD=150\nFOD=60\nVoxelSizeX=0.5\nVoxelSizeY=0.5\nCalibValue=-1\ncx=2\ncy=1
[CT]\nNumberImages=4\nRotationSector=360\n[Image]\nDimX=5\nDimY=3\nFreeRay=9
"""


def rtk(projections, doctype="<!DOCTYPE RTKGEOMETRY>"):
    return (
        f'<?xml version="1.0"?>\n{doctype}\n<RTKThreeDCircularGeometry version="3">\n'
        "<SourceToIsocenterDistance>60</SourceToIsocenterDistance>\n"
        f"<SourceToDetectorDistance>150</SourceToDetectorDistance>\n{projections}</RTKThreeDCircularGeometry>\n"
    )


def transforms():
    affine = (
        "Transform: AffineTransform_double_3_3\nParameters: 1 0 0 0 1 0 0 0 1 1 2 3\nFixedParameters: 1 2 3\n"
    )
    euler = "Transform: Euler3DTransform_double_3_3\nParameters: 1 2 3 4 5 6\nFixedParameters: 0 0 0 1\n"
    grid = "FixedParameters: 4 4 -1 -1 1 1 1 0 0 1\nParameters:" + " 0.5" * 32 + "\n"
    deformations = "".join(
        f"Transform: {kind}Transform_double_2_2\n{grid}" for kind in ("BSpline", "DisplacementField")
    )
    variables = [(b"Similarity3DTransform_double_3_3\0", [0.1, 0, 0, 1, 2, 3, 2]), (b"fixed\0", [1, 2, 3])]
    matlab = b"".join(
        struct.pack(f"<5i{len(name)}s{len(numbers)}d", 0, len(numbers), 1, 0, len(name), name, *numbers)
        for name, numbers in variables
    )
    return [
        f"\0#Insight Transform File V1.0\nTransform: CompositeTransform_double_3_3\n{affine}{euler}",
        f"\0Transform: CompositeTransform_double_2_2\n{deformations}",
        "\0matrix\n1 0 0 1,5\n0 1 0 2\n0 0 1 3\n0 0 0 1\n",
        b"\1" + matlab,
    ]


def journal():
    header = struct.pack("<8s5q2dq", b"TLJOURN\n", 1, 2, 3, 1, 16, 0, 1, 2)
    return b"\1" + header + b"{}" + struct.pack("<6q", 1, 2, 3, 0, 0, 0) + bytes(48)


SEEDS = {
    "npy": [npy((2, 3, 4)), npy((4, 3), ">f4", True, version=2), npy((1, 3, 4, 2))],
    "text_header": text_headers(),
    "tiff": tiffs(),
    "png": pngs(),
    "jpeg": [jpeg(), jpeg(channels=3), jpeg(scans=1)],
    "bmp": bmps(),
    "names": [
        "\0*\np_9.tif\np_10.tif\nP_11.tif",
        "\1*\nt_-0.5_1\nt_0_2\nt_1_4\nt_1.5_5",
        "\0*\n23-59-58_id#7\n23-59-59_id#9\n00-00-01_id#11",
        "\1*_####.*\n235958_1.a\n000003_2.a\n000007_4.a",
        "\0*\ns1.9\ns1.10\ns1.11",
    ],
    "nifti": [
        b"\0" + nifti(comment=ANNOTATIONS.format("=").encode()) + SAMPLES,
        b"\1" + nifti((5, 4, 3, 1, 1, 2, 1, 1), (0, 1), order=">") + SAMPLES,
        b"\0" + nifti_2() + SAMPLES,
        b"\0" + nifti((4, 2, 3, 2, 2, 1, 1, 1)) + SAMPLES,
    ],
    "dicom": dicoms(),
    "zarr": zarrs(),
    "hdf5": hdf5s(),
    "hdf5_filter": hdf5_filters(),
    "scan_file": SCAN_FILES,
    "ini": [
        join("\0" + NIKON, "Proj Angle\n1: 0\n2: 91\n3: 180\n4: 270\n"),
        join("\1" + SKYSCAN, "Image, X, Y\n0, 1.5, 2\n1, 0, 0\n2, 0, -1\n3, 1, 1\n"),
        f"\1{SKYSCAN}[Acquisition]\nNumber of connected scans=2\nCurrent scan number=1\n"
        "Scanning position=4.5 mm\n",
        "\2" + WAYGATE,
    ],
    "tescan": [TESCAN],
    "zeiss": [txrm(), ole(zeiss_streams([bytes(4096)], 32, 32, 10), scatter=True)],
    "mrc": [
        join(mrc() + SAMPLES, "-30\n30\n", "0 1 -1 0 2 3\n0.1 1 -1 0.1 0 0\n"),
        join(mrc(order=">", extended=4) + b"more" + SAMPLES, "-30\n30\n"),
    ],
    "c_arm": [angiogram(), angiogram("0\\45")],
    "rtk": [
        rtk("".join(f"<Projection><GantryAngle>{angle}</GantryAngle></Projection>\n" for angle in (0, 90))),
        rtk("<Projection><SourceOffsetX>1</SourceOffsetX><Matrix>1 2</Matrix></Projection>\n"),
    ],
    "table": [
        "angle\r\n0,5\r\n1,5 # two\r\n",
        "rx;ry\n1;2;3;4;5;6\n",
        "[[1,0,0,1],\n[0,1,0,2],\n[0,0,1,3.5]]",
        "Scan 7\nname;Z (cm);y;x\n;mm;mm;mm\n---\nnose;1,5;2;3\n",
        "# rz tx\n30 2\n",
        'index,theta [rad]\n0,"0,5"\n1,2\n',
        "r11,r12,r13,r21,r22,r23,r31,r32,r33,tx,ty,tz\n1,0,0,0,1,0,0,0,1,4,5,6",
    ],
    "transform": transforms(),
    "journal": [journal()],
    "tuning_cache": [join("H100; 2^4", "H100; 2^3\tlinear\nH100; 2^4\ttiles\r\n")],
    "arguments": [
        "1,2,3",
        "1.5GiB",
        "3:9",
        "hann",
        join("p_##*", "p_01.tif\np_02.tif\nP_3.tif"),
    ],
}


def write(folder):
    lines = [line.split() for line in Path(__file__).with_name("words.txt").read_text().splitlines()]
    for target, seeds in SEEDS.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"seed-{number}").write_bytes(join(seed))
        words = [word for line in lines if line[0] in (target, "all") for word in line[1:]]
        (folder / f"{target}.words").write_text("".join(f'"{word}"\n' for word in words))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
