"""What a script can rely on: commands, flags, the words that they take, and keys."""

import re
import subprocess

from support import ROOT, command_line, report, run

FLAG = re.compile(r"^ +(?:(-\w), )?(--[\w-]+)(?:=(\S+))?", re.MULTILINE)

SMALL_JOBS = {
    "phantom": "shepp-logan --size 32 --as counts -o scan",
    "info": "scan/scan.toml",
    "reconstruct": "scan/scan.toml -o volume.nrrd",
    "reconstruct --method cgls": "scan/scan.toml --iterations 2 -o solved.nrrd",
    "info volume.nrrd": "",
    "centre": "scan/scan.toml",
    "sweep": "scan/scan.toml --vary roll=0:1:2 -o sweep.png",
    "project": "volume.nrrd --scan scan/scan.toml -o views.npy",
    "backproject": "views.npy --scan scan/scan.toml -o back.npy",
    "drr": "volume.nrrd --detector 8,8 -o drr.npy",
    "resample": "volume.nrrd --size 4 -o small.nrrd",
    "sample": "volume.nrrd --points points.txt -o values.npy",
    "lerp": "volume.nrrd solved.nrrd --at 0.5 -o mixed.nrrd",
    "register": "volume.nrrd --to solved.nrrd -o motion.tfm",
    "convert": "volume.nrrd -o volume.npy",
    "devices": "",
    "bench": "tiny --device cpu",
    "bench --map": "small-cone --shrink 16 --device cpu",
}


def words_taken(command, flag):
    """A flag with a fixed set of words lists them when it is given another."""
    refusal = subprocess.run(command_line(command, "x", flag, "?"), capture_output=True, text=True).stderr
    listed = re.search(rf"{flag} takes ((?:[\w-]+, )*[\w-]+ or [\w-]+), not", refusal)
    return re.split(", | or ", listed[1]) if listed else []


def flag_facts(command):
    for short, flag, value in FLAG.findall(run(command, "--help").stdout):
        yield f"{command} {flag} takes {'a value' if value else 'no value'}"
        if short:
            yield f"{command} {short} is {flag}"
        if value:
            yield from (f"{command} {flag} takes the word {word}" for word in words_taken(command, flag))


def key_paths(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield f"{path}.{key}"
            yield from key_paths(inner, f"{path}.{key}")
    elif isinstance(value, list) and value:
        yield from key_paths(value[0], f"{path}[]")


def command_facts():
    for command in re.findall(r"^  (\w+)   ", run("--help").stdout, re.MULTILINE):
        yield from flag_facts(command)
    with open("points.txt", "w") as points:
        points.write("1 2 3\n")
    for job, arguments in SMALL_JOBS.items():
        yield from (f"{job} reports {path}" for path in key_paths(report(*job.split(), *arguments.split())))
    rules = (ROOT / "src/io/scan/settings.c").read_text()
    for table, key in re.findall(r'\[TL_KEY_\w+\] = \{"(\w*)", "(\w+)"', rules):
        yield f"a scan file has {table}.{key}"
