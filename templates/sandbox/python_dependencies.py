"""Installs what a Python project needs, and builds nothing of the project.

The projects that come from the tree are listed in `.venv/local-projects.txt`, and what it takes to build them is put
in the wheel folder, so that `build` can install them with no network.

    install        the dependencies of the project in this folder, with pip, into this Python's environment
    uv             the same with uv, at the locked versions; `python_uv_venv.py` has made the environment
    wheels DIR...  only fills the wheel folder, for the projects in these folders
"""

from __future__ import annotations

import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

from python_commands import VENV_PYTHON, SetupError, exit_with, is_offline, pip

# The first that installs any backend's project as editable. It also brings the TOML parser that is used here.
OLDEST_PIP = (21, 3)


def has_recent_pip() -> bool:
    try:
        major, minor = metadata.version("pip").split(".")[:2]
    except metadata.PackageNotFoundError:
        return False
    return (int(major), int(minor)) >= OLDEST_PIP


def fill_wheel_folder(folders: list[str]) -> None:
    if is_offline():
        return
    if VENV_PYTHON.exists() and Path(sys.prefix).resolve() != Path(".venv").resolve():
        sys.exit(subprocess.call([str(VENV_PYTHON), __file__, "wheels", *folders]))
    if not has_recent_pip():
        raise SetupError(f"{sys.executable} needs pip 21.3 or later to fetch what the project is built with.")

    from python_projects import Project

    for folder in folders:
        project = Project(Path(os.path.abspath(folder)))
        if project.is_package():
            project.fetch_build_requirements()


def main() -> None:
    # The other modules import parts of pip, so they are loaded once it is known to be recent enough.
    arguments = sys.argv[1:]
    if arguments == ["install"]:
        if not has_recent_pip():
            pip(sys.executable, "install", "pip>=21.3")
        import python_pip

        python_pip.install()
    elif arguments == ["uv"]:
        import python_uv

        python_uv.install()
    elif arguments[:1] == ["wheels"]:
        fill_wheel_folder(arguments[1:])
    else:
        raise SetupError(__doc__)


if __name__ == "__main__":
    exit_with(main)
