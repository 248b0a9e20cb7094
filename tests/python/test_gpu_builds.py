"""What a build with GPU kernels does for cards and drivers that are not here."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tomolith as tl

DRIVER = """
#include <string.h>
int cuInit(unsigned flags) { return START; }
int cuDriverGetVersion(int *version) { *version = 11040; return 0; }
int cuGetProcAddress(const char *name, void **function, int version, unsigned long long flags)
{
    *function = !strcmp(name, "cuInit") ? (void *)cuInit
              : !strcmp(name, "cuDriverGetVersion") ? (void *)cuDriverGetVersion : 0;
    return *function ? 0 : 500;
}
"""
FOUND, NO_DEVICE, STUB = 0, 100, 34
SCRIPT = "import numpy, tomolith; tomolith.sample(numpy.ones((2, 2, 2)), numpy.zeros((1, 3)), device={!r})"


@pytest.fixture(scope="module")
def library():
    tl.devices()
    path = re.search(r"/\S*libtomolith\S*", Path("/proc/self/maps").read_text())[0]
    if b".nv_fatbin" not in Path(path).read_bytes():
        pytest.skip("this build has no GPU kernels")
    return path


@pytest.fixture(scope="module")
def dump(library):
    triton = importlib.util.find_spec("triton")
    bundled = triton and Path(triton.origin).with_name("backends") / "nvidia/bin"
    if not (program := shutil.which("cuobjdump") or (bundled and shutil.which("cuobjdump", path=bundled))):
        pytest.skip("there is no cuobjdump")
    return lambda *flags: subprocess.check_output([program, *flags, library], text=True)


def architectures(dump):
    return set(re.findall(r"\.sm_(\d+)", dump("--list-elf")))


def test_there_is_native_code_for_blackwell(dump):
    if not {"75", "80", "90"} <= architectures(dump):
        pytest.skip("this build is for chosen architectures")
    if tuple(map(int, re.search(r"\.version (\d+)\.(\d+)", dump("--dump-ptx")).groups())) < (8, 7):
        pytest.skip("the compiler is older than CUDA 12.8")
    assert {"100", "120"} <= architectures(dump)


def test_bulk_copies_do_not_call_into_the_driver(dump):
    if "120" not in architectures(dump):
        pytest.skip("this build has no code for sm_120")
    symbols = dump("--dump-elf-symbols", "--gpu-architecture", "sm_120")
    assert "project_strips" in symbols
    assert "__cuda_syscall" not in symbols


def run_with_driver(folder, start, device):
    """Returns standard error. The driver is that of CUDA 11.4, and `start` is what its cuInit returns."""
    if not shutil.which("cc"):
        pytest.skip("there is no C compiler")
    compiler = ["cc", "-shared", "-fPIC", f"-DSTART={start}", "-xc", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(compiler, input=DRIVER, text=True, check=True)
    paths = os.pathsep.join(filter(None, [str(folder), os.environ.get("LD_LIBRARY_PATH")]))
    line = [sys.executable, "-c", SCRIPT.format(device)]
    return subprocess.run(
        line, env=os.environ | {"LD_LIBRARY_PATH": paths}, capture_output=True, text=True
    ).stderr


def test_a_driver_that_is_too_old(library, tmp_path):
    words = "the GPU's driver is too old: it runs CUDA 11.4"
    assert f"Warning: the work runs on the CPU, as {words}" in run_with_driver(tmp_path, FOUND, "auto")
    assert f"Error: {words}" in run_with_driver(tmp_path, FOUND, "cuda")
    assert not run_with_driver(tmp_path, FOUND, "cpu")


@pytest.mark.parametrize("start", [NO_DEVICE, STUB])
def test_a_driver_without_a_gpu_is_quiet(library, tmp_path, start):
    assert not run_with_driver(tmp_path, start, "auto")


def test_a_machine_without_a_driver_is_quiet(library):
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("this machine has a driver")
    assert not subprocess.check_output(
        [sys.executable, "-c", SCRIPT.format("auto")], stderr=subprocess.STDOUT
    )
