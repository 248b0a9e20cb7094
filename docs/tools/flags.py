"""Prints docs/reference/flags.md, from the help of each command.

Usage: flags.py TOMOLITH
"""

import re
import subprocess
import sys

INTRODUCTION = """\
<!-- Written by "make interface", from the command's help. Do not edit. -->

# Every flag

This is what `tomolith COMMAND --help` prints. [The command](../command.md) explains the shared flags, the
exit statuses and the JSON. The axis column is the centre of rotation.
"""


def section(command: str, text: str) -> str:
    head, example = text.split("\nExample:\n")
    prose, usage, flags = re.split(r"^Usage: (.*)\n", head, flags=re.MULTILINE)
    rows = []
    for entry in re.split(r"\n(?= {2,6}-)", flags):
        flag, meaning = re.split(r"\s{2,}", entry.strip(), maxsplit=1)
        shown = flag.replace("=", " ").replace("|", " or ")
        rows.append(f"| `{shown}` | {' '.join(meaning.split())} |")
    table = "\n".join(["| Flag | Meaning |", "|---|---|", *rows])
    examples = "\n".join(line.strip() for line in example.splitlines())
    return f"## {command}\n\n`{usage}`\n\n{prose.strip()}\n\n{table}\n\n```sh\n{examples}\n```\n"


def page(program: str) -> str:
    def help_of(*words: str) -> str:
        return subprocess.check_output([program, *words, "--help"], text=True)

    commands = re.findall(r"^  (\w+)  +[A-Z]", help_of(), re.MULTILINE)
    return "\n".join([INTRODUCTION, *(section(command, help_of(command)) for command in commands)])


if __name__ == "__main__":
    sys.stdout.write(page(sys.argv[1]))
