"""Ranks under mpirun, all on this machine."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from large import CONE, assert_same, noisy_scan
from support import COMMAND, command_line, reconstruct, run

# Shared memory and loopback only. Open MPI also needs leave to run as root, and on few cores.
ONE_MACHINE = {
    "HYDRA_IFACE": "lo",
    "HYDRA_LAUNCHER": "fork",
    "UCX_TLS": "self,sm",
    "FI_PROVIDER": "shm",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "ASAN_OPTIONS": "detect_leaks=0",  # MPI's own
}
JOB = ["reconstruct", "scan.toml", "--device", "cpu"]


def mpirun(*groups):
    """Each group is a number of ranks, and then their arguments."""
    if not shutil.which("mpirun") or not COMMAND.with_name("tomolith-mpi.so").exists():
        pytest.skip("this build has no MPI")
    line = [word for ranks, *rest in groups for word in (":", "-n", str(ranks), *command_line(*rest))]
    environment = {**os.environ, **ONE_MACHINE}
    return subprocess.run(
        ["mpirun", *line[1:]],
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )


@pytest.mark.parametrize(
    ("ranks", "name"), [(1, "v.npy"), (2, "v.h5"), (3, "v.tif"), (3, "s_###.tif"), (2, "v.zarr")]
)
def test_ranks_give_the_whole(ranks, name):
    noisy_scan(top=CONE, size=(32, 32, 190))
    os.mkdir("out")
    result = mpirun([ranks, *JOB, "-o", f"out/{name}", "--json", "--preview", "a.png"])
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["slabs"] == ranks
    assert not [name for name in os.listdir("out") if name.startswith(".")]
    run("convert", "out" if "#" in name else f"out/{name}", "-o", "v.npy")
    assert_same(np.load("v.npy"), reconstruct(*JOB[1:]))


def test_more_ranks_than_slabs():
    noisy_scan(rows=4, size=(32, 32, 4))
    assert mpirun([3, *JOB, "-o", "v.npy"]).returncode == 0
    assert np.array_equal(np.load("v.npy"), reconstruct(*JOB[1:]))


def test_a_failed_rank_ends_the_job_with_its_message():
    noisy_scan()
    result = mpirun([2, *JOB, "-o", "v.npy"], [1, *JOB, "-o", "v.npy", "--filter", "hann"])
    assert result.returncode != 0
    assert "rank 2: the processes that write v.npy have different options" in result.stderr
    assert not os.path.exists("v.npy")
    assert mpirun([3, *JOB, "-o", "v.npy", "--resume"]).returncode == 0
    assert_same(np.load("v.npy"), reconstruct(*JOB[1:]))


@pytest.mark.parametrize(
    ("flags", "words"),
    [(["-o", "v.nii.gz"], "one process"), (["-o", "v.npy", "--method", "sirt"], "only --method fbp")],
)
def test_what_cannot_be_shared_is_refused(flags, words):
    noisy_scan()
    before = sorted(os.listdir())
    result = mpirun([2, *JOB, *flags])
    assert result.returncode != 0
    assert words in result.stderr
    assert sorted(os.listdir()) == before


def test_ranks_without_mpi_do_not_each_do_the_whole_job(tmp_path_factory):
    alone = shutil.copy(COMMAND, tmp_path_factory.mktemp("bin"))
    noisy_scan()
    environment = {**os.environ, "PMI_SIZE": "2"}
    result = subprocess.run([alone, *JOB, "-o", "v.npy"], env=environment, capture_output=True, text=True)
    assert (result.returncode, "without MPI" in result.stderr) == (2, True)


def test_ranks_refuse_several_inputs():
    result = mpirun((2, *JOB, "other.toml", "-o", "{name}.npy"))
    assert result.returncode != 0
    assert "ranks share the work of one INPUT" in result.stderr
