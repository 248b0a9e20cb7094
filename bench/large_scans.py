"""Times a command from file to file, beside a plain read and write of the same bytes.

    python bench/large_scans.py /dev/shm parallel-2048 cone-1024 --flags="--memory 4G"

A workload is parallel-N or cone-N, for N³ voxels. Its uint16 views are one frame of noise, shifted along,
and so are the float32 slices that `project` and `resample` read.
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
ARGUMENTS = {
    "reconstruct": ["scan.toml"],
    "project": ["v.npy", "--scan", "scan.toml"],
    "backproject": ["p.npy", "--scan", "scan.toml"],
    "resample": ["v.npy"],
}


def on_all_cores(work: Callable[[int], None]) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(work, range(THREADS)))
    return time.perf_counter() - started


def write_noise(path: Path, frames: int, side: int, kind: str) -> None:
    noise = np.random.default_rng(0).integers(10000, 30000, side * side + frames).astype(kind)
    stack = np.lib.format.open_memmap(path, "w+", kind, (frames, side, side))

    def write(thread: int) -> None:
        for frame in range(thread, frames, THREADS):
            stack[frame] = noise[frame : frame + side * side].reshape(side, side)

    on_all_cores(write)


def write_scan(folder: Path, beam: str, size: int, fewer_views: int | None) -> tuple[int, int]:
    """Returns the views and their side. The sizes in docs/performance.md are these at 2048 and 1024."""
    if beam == "cone":
        views, side, turn, voxel, pixel = 1440 * size // 1024, size * 3 // 2, 360, 512 / size, 768 / size
        distances = "source_to_axis = 1024.0\nsource_to_detector = 1536.0"
    else:
        views, side, turn, voxel, pixel, distances = 1800 * size // 2048, size, 180, 1, 1, ""
    views = fewer_views or views
    (folder / "scan.toml").write_text(
        f'beam = "{beam}"\n{distances}\n[detector]\npixel = {pixel}\nrows = {side}\ncolumns = {side}\n'
        f"[angles]\ncount = {views}\nrange = {turn}\n"
        f"[volume]\nsize = [{size}, {size}, {size}]\nvoxel = {voxel}\n"
        '[data]\nprojections = "p.npy"\nflats = "f.npy"\n'
    )
    np.save(folder / "f.npy", np.full((1, side, side), 40000, np.uint16))
    return views, side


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


def run(folder: Path, line: list[str], updates: int = 0) -> str:
    """The time by the clock, the peak of resident memory, and the command's own figures."""
    started = time.perf_counter()
    with subprocess.Popen([COMMAND, *line, "--json"], cwd=folder, stdout=subprocess.PIPE) as process:
        summary = json.loads(process.communicate()[0])
    seconds = time.perf_counter() - started
    figures = {"slabs": summary.get("slabs"), "MiB": summary.get("peak_memory", 0) >> 20}
    figures |= summary["seconds"]
    if "start" in figures and figures["backproject"]:
        figures["GUPS of the stage"] = updates / figures["backproject"] / 1e9
        figures["GUPS of the job"] = updates / (figures["total"] - figures["start"]) / 1e9
    return f"{seconds:.2f} s; " + ", ".join(f"{key} {value:.4g}" for key, value in figures.items() if value)


def gpu_peak(folder: Path, line: list[str]) -> str:
    """It counts the driver's own memory too."""
    query = ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "5"]
    with subprocess.Popen(query, stdout=subprocess.PIPE) as watcher:
        assert watcher.stdout
        idle = int(watcher.stdout.readline())
        run(folder, line)
        watcher.terminate()
        return f"{max(map(int, watcher.stdout)) - idle} MiB on the GPU"


def emptied(folder: Path) -> Path:
    with ThreadPoolExecutor(THREADS) as pool:  # freeing a series takes longer than writing it
        list(pool.map(Path.unlink, filter(Path.is_file, folder.glob("*"))))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    return folder


def measure(folder: Path, workload: str, command: str, options: argparse.Namespace) -> None:
    beam, size = workload.split("-")[0], int(workload.split("-")[1])
    (views, side), out = write_scan(folder, beam, size, options.views), folder / "out"
    source = folder / ("v.npy" if "v.npy" in ARGUMENTS[command] else "p.npy")
    if not source.exists():
        write_noise(source, *((size, size, "<f4") if source.name == "v.npy" else (views, side, "<u2")))
    frames, width = (views, side) if command == "project" else (size, size)
    for name in options.output or ["volume.npy"]:
        for flags in options.flags or [""]:
            line = [command, *ARGUMENTS[command], "-o", str(out / name), *shlex.split(flags)]
            for _ in range(options.runs):
                emptied(out)
                found = gpu_peak(folder, line) if options.gpu_peak else run(folder, line, size**3 * views)
                print(f"{command} {workload} {name} {flags}: {found}", flush=True)
        if not options.no_plain:
            read = plain_read(source)
            write = plain_write(emptied(out), 4 * frames * width**2, frames if "#" in name else 1)
            print(f"{workload} {name}: a plain read takes {read:.2f} s, and a write {write:.2f} s")
    emptied(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", help="where the files go for a while")
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--output", action="append", help="such as slice_####.tif; repeat it for more runs")
    parser.add_argument("--flags", action="append", help="for the command; repeat it for more runs")
    parser.add_argument("--no-plain", action="store_true", help="leave out the plain read and write")
    parser.add_argument("--command", action="append", choices=ARGUMENTS, help="reconstruct by default")
    parser.add_argument("--views", type=int, help="in place of the workload's own number")
    parser.add_argument("--runs", type=int, default=1, help="of each")
    parser.add_argument("--gpu-peak", action="store_true", help="report the GPU's memory in place of times")
    options = parser.parse_args()
    for workload in options.workloads:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            for command in options.command or ["reconstruct"]:
                measure(Path(folder).resolve(), workload, command, options)


if __name__ == "__main__":
    main()
