"""Times installed packages beside tomolith, and appends a line of JSON to a file for each route."""

import argparse
import importlib
import json
import multiprocessing
import sys
from pathlib import Path

from .measure import measure
from .problem import WORKLOADS, Problem

PACKAGES = {"cuda": ["tomolith", "ASTRA", "LEAP", "TIGRE"], "cpu": ["tomolith", "RTK", "TomoPy"]}
USUAL = {"cuda": ["cone-512", "cone-odd"], "cpu": ["cpu-cone", "cpu-parallel"]}
TASKS = ["fbp", "forward", "sirt"]


def time_package(package: str, problems: dict[str, Problem], options: argparse.Namespace) -> None:
    module = importlib.import_module(f".with_{package.lower()}", __package__)
    for name, problem in problems.items():
        cone = problem.workload.cone
        small = WORKLOADS["small-cone" if cone else "small-parallel"]
        warm_up = Problem(small, options.device, options.threads)
        for task in options.tasks:
            if task != "fbp" and not (cone and options.device == "cuda"):
                continue
            routes = getattr(module, task)
            for route in routes(warm_up):
                route.run()
            for route in routes(problem):
                row = {"workload": name, "task": task, "package": package, "version": module.VERSION}
                row |= {"device": options.device, "threads": options.threads}
                line = json.dumps(row | measure(route, task, problem))
                with options.results.open("a") as file:
                    print(line, file=file)
                print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.peers", description=__doc__)
    parser.add_argument("device", choices=PACKAGES)
    parser.add_argument("results", type=Path)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--packages", nargs="+", choices=sorted({*PACKAGES["cuda"], *PACKAGES["cpu"]}))
    parser.add_argument("--threads", type=int, default=multiprocessing.cpu_count())
    options = parser.parse_args()
    problems = {
        name: Problem(WORKLOADS[name], options.device, options.threads)
        for name in options.workloads or USUAL[options.device]
    }

    # A process each, so that no package inherits another's GPU memory or threads, or ends with it.
    failed = []
    for package in options.packages or PACKAGES[options.device]:
        process = multiprocessing.get_context("fork").Process(
            target=time_package, args=(package, problems, options)
        )
        process.start()
        process.join()
        if process.exitcode:
            failed.append(package)
    if failed:
        sys.exit(f"these did not finish: {', '.join(failed)}")


if __name__ == "__main__":
    main()
