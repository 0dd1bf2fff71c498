"""What the Python scripts share: their folders, running a program, and telling a replay from a first run."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Callable

VENV_PYTHON = Path(".venv/bin/python")
WHEELS = Path.home() / ".cache/forgecrew/wheels"
# A requirements file, which `build` installs.
LOCAL_PROJECTS = Path(".venv/local-projects.txt")
# What the environment was made from.
RECORD = Path(".venv/installed-from.txt")


class SetupError(Exception):
    """Its message is all that a person needs to see."""


def exit_with(main: Callable[[], None]) -> None:
    try:
        main()
    except SetupError as error:
        sys.exit(str(error))


def run(*command: str | Path, environment: dict[str, str] | None = None) -> None:
    words = [str(word) for word in command]
    sys.stdout.flush()
    code = subprocess.call(words, env=environment)
    if code != 0:
        raise SetupError(f"`{shlex.join(words)}` failed with exit code {code}.")


def pip(python: str | Path, *arguments: str | Path) -> None:
    # The home folder is copied for each workspace, so nothing is cached in it.
    run(python, "-m", "pip", "--no-cache-dir", "--disable-pip-version-check", *arguments)


def is_offline() -> bool:
    return os.environ.get("PIP_NO_INDEX") == "1"


def is_replay() -> bool:
    """Whether this runs with no network, on the environment that an earlier run made."""
    return is_offline() and RECORD.exists()


def confirm_record(wanted: str) -> None:
    """An installer would keep what is no longer wanted, and would fetch a dependency that has a URL again."""
    if RECORD.read_text(encoding="utf-8") != wanted:
        raise SetupError("The dependencies have changed, and installing them takes the network.")
    print("The dependencies are as they were.")
