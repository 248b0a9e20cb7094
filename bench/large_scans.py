"""Times `tomolith reconstruct` from file to file, beside a plain read and write of the same bytes.

    python bench/large_scans.py /dev/shm parallel-2048 cone-1024 --flags="--memory 4G"

A workload is parallel-N or cone-N, for N³ voxels. Its uint16 views are one frame of noise, shifted along.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

COMMAND = os.environ.get("TOMOLITH", str(Path(__file__).resolve().parents[1] / "build/tomolith"))
THREADS = len(os.sched_getaffinity(0))
PIECE = 8 << 20


def on_all_cores(work: Callable[[int], None]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
    return time.perf_counter() - started


def write_scan(folder: Path, beam: str, size: int) -> int:
    """Returns the number of views. The sizes in docs/performance.md are these at 2048 and 1024."""
    if beam == "cone":
        views, side, turn, voxel, pixel = 1440 * size // 1024, size * 3 // 2, 360, 512 / size, 768 / size
        distances = "source_to_axis = 1024.0\nsource_to_detector = 1536.0"
    else:
        views, side, turn, voxel, pixel, distances = 1800 * size // 2048, size, 180, 1, 1, ""
    (folder / "scan.toml").write_text(
        f'beam = "{beam}"\n{distances}\n[detector]\npixel = {pixel}\n[angles]\nrange = {turn}\n'
        f"[volume]\nsize = [{size}, {size}, {size}]\nvoxel = {voxel}\n"
        '[data]\nprojections = "p.npy"\nflats = "f.npy"\n'
    )
    np.save(folder / "f.npy", np.full((1, side, side), 40000, np.uint16))
    noise = np.random.default_rng(0).integers(10000, 30000, side * side + views, np.uint16)
    with open(folder / "p.npy", "wb") as file:
        header = {"descr": "<u2", "fortran_order": False, "shape": (views, side, side)}
        np.lib.format.write_array_header_1_0(file, header)
        for view in range(views):
            file.write(noise[view : view + side * side].data)
    return views


def plain_read(path: Path) -> float:
    def read(thread: int) -> None:
        piece = bytearray(PIECE)
        with open(path, "rb", buffering=0) as file:
            for offset in range(thread * PIECE, path.stat().st_size, THREADS * PIECE):
                os.preadv(file.fileno(), [piece], offset)

    return on_all_cores(read)


def plain_write(folder: Path, length: int, files: int) -> float:
    """Into one file or many, as the output is."""
    piece = b"\1" * min(PIECE, length // files)

    def write(thread: int) -> None:
        for offset in range(thread * len(piece), length, THREADS * len(piece)):
            number, within = divmod(offset, length // files)
            descriptor = os.open(folder / f"{number}.bin", os.O_WRONLY | os.O_CREAT)
            os.pwrite(descriptor, piece, within)
            os.close(descriptor)

    return on_all_cores(write)


def reconstruct(scan: Path, output: Path, flags: str) -> tuple[float, int, dict[str, float]]:
    """The time by the clock, the peak of resident memory, and the command's own figures."""
    started = time.perf_counter()
    command = [COMMAND, "reconstruct", str(scan), "-o", str(output), "--json", *shlex.split(flags)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        summary = json.loads(process.communicate()[0])
    figures = {"slabs": summary["slabs"], **summary["seconds"]}
    return time.perf_counter() - started, summary["peak_memory"], figures


def emptied(folder: Path) -> Path:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def measure(folder: Path, workload: str, options: argparse.Namespace) -> None:
    beam, size = workload.split("-")[0], int(workload.split("-")[1])
    views, out = write_scan(folder, beam, size), folder / "out"
    for name in options.output or ["volume.npy"]:
        for flags in options.flags or [""]:
            seconds, peak, figures = reconstruct(folder / "scan.toml", emptied(out) / name, flags)
            rate = size**3 * views / figures["backproject"] / 1e9
            stages = ", ".join(f"{key} {value:.3g}" for key, value in figures.items() if value)
            print(
                f"{workload} {name} {flags}: {seconds:.2f} s, {peak >> 20} MiB, {rate:.0f} GUPS; {stages}",
                flush=True,
            )
        if not options.no_plain:
            read, write = (
                plain_read(folder / "p.npy"),
                plain_write(emptied(out), 4 * size**3, size if "#" in name else 1),
            )
            print(
                f"{workload} {name}: a plain read takes {read:.2f} s, and a write {write:.2f} s", flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", help="where the files go for a while")
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--output", action="append", help="such as slice_####.tif; repeat it for more runs")
    parser.add_argument("--flags", action="append", help="for the command; repeat it for more runs")
    parser.add_argument("--no-plain", action="store_true", help="leave out the plain read and write")
    options = parser.parse_args()
    for workload in options.workloads:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            measure(Path(folder), workload, options)


if __name__ == "__main__":
    main()
