"""Runs every check that needs a GPU, side by side and longest first. It builds and installs nothing."""

import argparse
import contextlib
import importlib.util
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
CORES = len(os.sched_getaffinity(0))
USUAL_CARDS = ["cuda", "cuda-oldest"]
OTHER_CARDS = ["cuda-8.0", "cuda-8.6", "cuda-12.0"]
KERNEL_CHECK = re.compile(r"test_(\w+_kernels|project_slices|registration|sample_layouts)")
SHARES = 4  # processes for each program that is slow


@dataclass
class Check:
    group: str
    name: str
    build: Path
    command: list[str]
    guess: float = 10  # seconds, until a run has timed it
    share: str = ""
    alone: bool = False
    lacks: str = ""
    seconds: float = 0
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return f"{self.group}: {self.name} {self.share}".strip()


def program(group: str, build: Path, name: str, *cards: str) -> Check:
    path = build / "tests" / name
    lacks = "" if path.exists() else f"{path} is not built"
    return Check(group, " ".join([path.name, *cards]), build, [str(path), *cards], lacks=lacks)


def in_shares(check: Check, guess: float) -> Iterator[Check]:
    for k in range(1 if check.lacks else SHARES):
        share = f"{k}/{SHARES}"
        yield Check(check.group, check.name, check.build, check.command, guess, share, lacks=check.lacks)


def c_checks(group: str, build: Path) -> Iterator[Check]:
    for source in sorted(ROOT.glob("tests/test_*.c")):
        text = source.read_text()
        if "run_on_devices" in text:
            yield from (program(group, build, source.stem, card) for card in USUAL_CARDS)
        elif "tl_context_create(" in text:
            yield program(group, build, source.stem)
    yield program(group, build, "robustness/test_threads", "cuda")


def kernel_checks(build: Path) -> Iterator[Check]:
    for name in filter(KERNEL_CHECK.fullmatch, sorted(path.stem for path in ROOT.glob("tests/test_*.c"))):
        yield from (program("other cards", build, name, card) for card in OTHER_CARDS)
        for card in USUAL_CARDS:
            check = program("compute-sanitizer", build, name, card)
            check.command[:0] = ["compute-sanitizer", "--error-exitcode", "1"]
            if not shutil.which("compute-sanitizer"):
                check.lacks = "there is no compute-sanitizer"
            yield from in_shares(check, 20)


def pytest_check(group: str, build: Path, folders: str, markers: str, workers: int) -> Check:
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *folders.split(), "-m", markers]
    if workers > 1 and importlib.util.find_spec("xdist"):
        command += ["-n", str(workers), "--dist", "worksteal"]
    lacks = "" if importlib.util.find_spec("pytest") else "there is no pytest"
    return Check(group, folders, build, command, guess=200, lacks=lacks)


def all_checks(build: Path, oldest: Path) -> Iterator[Check]:
    yield from c_checks("C", build)
    yield from kernel_checks(build)
    yield from in_shares(program("injected failures", build, "robustness/test_faults", "cuda"), 100)
    # The package's tests that name no device take the GPU too.
    yield pytest_check("Python", build, "tests/python", "not cpu and not alone", CORES * 3 // 8)
    yield pytest_check("command", build, "tests/cli", "gpu and not alone", CORES // 4)
    alone = pytest_check("alone", build, "tests/cli tests/python", "gpu and alone", 1)
    alone.alone = True
    yield alone
    if not (oldest / "tomolith").exists():
        yield Check("7.5 build", "", oldest, [], lacks=f"there is no build in {oldest}")
        return
    yield from c_checks("7.5 build", oldest)
    yield pytest_check("7.5 build", oldest, "tests/cli tests/python", "gpu and not alone", CORES // 4)


def environment(check: Check) -> dict[str, str]:
    def before(name: str, folder: Path) -> str:
        return os.pathsep.join(filter(None, [str(folder), os.environ.get(name)]))

    return os.environ | {
        "TOMOLITH": str(check.build / "tomolith"),
        "TOMOLITH_LIBRARY": str(check.build / "libtomolith.so"),
        "PYTHONPATH": before("PYTHONPATH", ROOT / "python"),
        "OPENBLAS_NUM_THREADS": "1",
        "OMP_NUM_THREADS": "2",
        "TEST_SHARE": check.share or "0/1",
    }


def read_cmocka(check: Check, output: str) -> None:
    absent = re.search(r"^\S+ is skipped: (.*)", output, re.MULTILINE)
    check.passed = len(re.findall(r"^\[ +OK \]", output, re.MULTILINE))
    for verdict, name in sorted(set(re.findall(r"^\[ +(FAILED|SKIPPED) +\] (\w+)$", output, re.MULTILINE))):
        if verdict == "FAILED":
            check.failed.append(name)
        else:
            check.skipped.append(absent[1] if absent else name)


def read_junit(check: Check, results: Path) -> None:
    for case in ElementTree.parse(results).iter("testcase"):
        if case.find("failure") is not None or case.find("error") is not None:
            check.failed.append(f"{case.get('classname')}::{case.get('name')}")
        elif (skip := case.find("skipped")) is not None:
            check.skipped.append((skip.text or "").split(": ", 1)[-1].strip("')\""))
        else:
            check.passed += 1


def log_of(check: Check, logs: Path) -> Path:
    return logs / (re.sub(r"\W+", "-", check.title) + ".log")


def run(check: Check, logs: Path, deadline: float) -> None:
    started, log = time.monotonic(), log_of(check, logs)
    if check.lacks:
        check.skipped.append(check.lacks)
        return
    if started > deadline:
        check.failed.append("no time was left to start it")
        return
    results = log.with_suffix(".xml")
    results.unlink(missing_ok=True)
    command = check.command + [f"--junitxml={results}"] * ("pytest" in check.command)
    with (
        log.open("w") as output,
        subprocess.Popen(
            command, cwd=ROOT, env=environment(check), stdout=output, stderr=output, start_new_session=True
        ) as process,
    ):
        # pytest writes its results after an interrupt.
        for seconds, stop in ((deadline - started, signal.SIGINT), (10, signal.SIGKILL)):
            try:
                process.wait(seconds)
            except subprocess.TimeoutExpired:
                check.failed = ["it ran out of time"]
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, stop)
    check.seconds = time.monotonic() - started
    if results.exists():
        read_junit(check, results)
    else:
        read_cmocka(check, log.read_text(errors="replace"))
    if process.returncode and not check.failed:
        check.failed.append(f"it ended with status {process.returncode}")
    if check.failed:
        print(f"FAILED {check.title}: {', '.join(check.failed[:8])}", flush=True)


def print_table(checks: list[Check], logs: Path) -> None:
    print(f"\n{'':20}{'passed':>8}{'failed':>8}{'skipped':>8}{'seconds':>9}  longest")
    for group in dict.fromkeys(check.group for check in checks):
        own = [check for check in checks if check.group == group]
        counts = [(check.passed, len(check.failed), len(check.skipped), check.seconds) for check in own]
        passed, failed, skipped, seconds = map(sum, zip(*counts, strict=True))
        longest = max(own, key=lambda check: check.seconds)
        figures = f"{passed:8}{failed:8}{skipped:8}{seconds:9.0f}"
        print(f"{group:20}{figures}  {longest.seconds:.0f} s {longest.name}")
    for reason, count in Counter(reason for check in checks for reason in check.skipped).most_common():
        print(f"skipped {count}: {reason[:110]}")
    for check in checks:
        if check.failed:
            print(f"failed: {log_of(check, logs)}")


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a finished build, with its tests")
    parser.add_argument("--oldest", type=Path, help="the same, for 75-virtual (default: BUILD-75)")
    parser.add_argument(
        "--only", default="", help="a pattern for the checks to run, such as 'sanitizer.*rebin'"
    )
    parser.add_argument(
        "--logs", type=Path, help="a folder for each check's output (default: BUILD/gpu-logs)"
    )
    parser.add_argument("--seconds", type=float, default=460, help="what runs longer than this has failed")
    given = parser.parse_args()
    build = given.build.resolve()
    devices = subprocess.check_output([build / "tomolith", "devices", "--json"], text=True)
    best = json.loads(devices)["auto"]
    if not best["name"].startswith("cuda") and not given.only:
        sys.exit(f"gpu_checks: there is no GPU, but only {best['description']}")

    logs, record = (given.logs or build / "gpu-logs").resolve(), build / "gpu-times.json"
    logs.mkdir(parents=True, exist_ok=True)
    times = json.loads(record.read_text()) if record.exists() else {}
    oldest = (given.oldest or build.with_name(f"{build.name}-75")).resolve()
    checks = [check for check in all_checks(build, oldest) if re.search(given.only, check.title)]
    started = time.monotonic()
    queue = sorted(checks, key=lambda check: -times.get(check.title, check.guess))
    for alone, workers, seconds in ((False, CORES, given.seconds * 0.9), (True, 1, given.seconds)):
        with ThreadPoolExecutor(workers) as pool:
            for done in [
                pool.submit(run, check, logs, started + seconds) for check in queue if check.alone == alone
            ]:
                done.result()
    record.write_text(json.dumps(times | {check.title: check.seconds for check in checks if check.seconds}))
    print_table(checks, logs)
    print(f"{time.monotonic() - started:.0f} s on {best['description']}, with {CORES} cores")
    return bool(checks) and not any(check.failed for check in checks)


if __name__ == "__main__":
    sys.exit(not main())
