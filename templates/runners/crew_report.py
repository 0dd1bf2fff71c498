"""Writes the report of one run of a Python test runner, in the format that crates/gates/src/runners/hooked.rs reads."""

from __future__ import annotations

import os
import re
from json import dumps

# By name, so that a test which replaces these in `os` does not stop the report.
from os import getpid, write

HOOKS = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
ROOT = os.path.realpath(os.path.join(HOOKS, "..", ".."))
KNOWN_PATHS: dict[str, str | None] = {}


def in_repository(path: str) -> str | None:
    """`path` from the repository's root, unless it lies outside or belongs to an installed package."""
    if path not in KNOWN_PATHS:
        relative = os.path.relpath(os.path.realpath(path), ROOT)
        is_foreign = relative.startswith("../") or "site-packages/" in relative
        KNOWN_PATHS[path] = None if is_foreign else relative
    return KNOWN_PATHS[path]


def is_outermost() -> bool:
    """False within the tests of another run, whose inner results do not count."""
    return "CREW_HOOKS" in os.environ


def hide_hooks() -> dict[str, str]:
    """Gives the tests the environment that they would have without us. Returns the variables as they were."""
    ours = {
        "CREW_HOOKS": (os.pathsep, HOOKS),
        "PATH": (os.pathsep, HOOKS + "/bin"),
        "PYTHONPATH": (os.pathsep, HOOKS + "/python"),
    }
    before = {name: os.environ[name] for name in [*ours, "NODE_OPTIONS"] if name in os.environ}
    for name, value in before.items():
        if name in ours:
            separator, entry = ours[name]
            rest = separator.join(part for part in value.split(separator) if part != entry)
        else:
            rest = value.replace(f'--require "{HOOKS}/node_hook.cjs"', "").strip()
        if rest:
            os.environ[name] = rest
        else:
            del os.environ[name]
    return before


class Selection:
    """The wanted tests. It picks at least all that `WantedTest::matches` does."""

    def __init__(self) -> None:
        with open(os.path.join(HOOKS, "wanted"), encoding="utf-8") as lines:
            self.wanted = [line.rstrip("\n").split("\t") for line in lines]
        self.functions = {function for _, function in self.wanted}
        self.whole_files = {file for file, function in self.wanted if not function}
        self.methods = {(file, re.split(r"::|\.", function)[-1]) for file, function in self.wanted if function}
        # A name as the runner gives it stands for that test alone.
        self.source_names = {
            (file, function.split("::")[-1]) for file, function in self.wanted if function and "." not in function
        }

    def includes(self, function: str, method: str, files: list[str | None]) -> bool:
        if not self.wanted or function in self.functions:
            return True
        return any(file in self.whole_files or (file, method) in self.source_names for file in [*files, ""])


class Report:
    """Each line is written at once, so that it outlives a crash."""

    def __init__(self, runner: str) -> None:
        self.process = getpid()
        self.hidden_variables = hide_hooks()
        path = os.path.join(HOOKS, "reports", "hook." + os.urandom(8).hex())
        self.descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        self.write({"event": "start", "runner": runner})

    def write(self, event: dict[str, object]) -> None:
        # A test may fork, and its child may find its way back into the runner.
        if getpid() == self.process:
            write(self.descriptor, dumps(event, ensure_ascii=False).encode("utf-8", "replace") + b"\n")

    def case(self, name: str, function: str, file: str | None, status: str, reason: str = "") -> None:
        names = {"name": name, "function": function, "file": file}
        self.write({"event": "case", **names, "status": status, "reason": reason[:300]})

    def end(self, is_complete: bool) -> None:
        self.write({"event": "end", "is_complete": is_complete})
        os.close(self.descriptor)
        os.environ.update(self.hidden_variables)
