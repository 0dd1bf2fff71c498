"""An isolated build environment, like pip's, that leaves whatever it installs in the wheel folder."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import pip as pip_package

from python_commands import WHEELS, SetupError, is_offline, pip

# No backend writes in these, and they can be large.
NOT_SEARCHED = {".git", ".venv", "node_modules"}


class BackendError(SetupError):
    """The project's own code or settings made its backend fail."""


class BuildEnvironment:
    def __init__(self, constraints: list[str]) -> None:
        self.temporary = tempfile.TemporaryDirectory(prefix="build-environment-")
        self.folder = Path(self.temporary.name)
        self.python = self.folder / "bin/python"
        self.requirements: list[str] = []
        self.constraints = self.folder / "constraints.txt"
        self.constraints.write_text("\n".join(constraints), encoding="utf-8")
        venv.create(self.folder, symlinks=True)
        # Installing pip would take seconds, and would bring a setuptools that the project did not ask for.
        packages = sysconfig.get_path("purelib", "posix_prefix", {"base": str(self.folder)})
        Path(packages, "pip").symlink_to(Path(pip_package.__file__).parent)

    def add(self, requirements: list[str]) -> None:
        if set(requirements) <= set(self.requirements):
            return
        self.requirements += requirements
        WHEELS.mkdir(parents=True, exist_ok=True)
        wanted = ["--quiet", "--constraint", str(self.constraints), *self.requirements]
        if not is_offline():
            pip(self.python, "wheel", "--wheel-dir", WHEELS, *wanted)
        self.install(*wanted)

    def install(self, *arguments: str | Path) -> None:
        options = ["--no-index", "--no-compile", "--no-warn-script-location", "--find-links", str(WHEELS)]
        pip(self.python, "install", *options, *arguments)

    def ask(self, project: Path, question: str, *arguments: str) -> list[str]:
        """The questions are those of `python_backend.py`."""
        answer = self.folder / "answer.json"
        script = Path(__file__).absolute().with_name("python_backend.py")
        environment = {**os.environ, "PATH": f"{self.python.parent}{os.pathsep}{os.environ['PATH']}"}
        with leaving_no_files(project):
            ended = subprocess.run(
                [str(self.python), "-I", "-B", str(script), str(answer), question, *arguments],
                cwd=project,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                check=False,
            )
        if ended.returncode != 0 or not answer.exists():
            sys.stdout.flush()
            sys.stdout.buffer.write(ended.stdout)
            raise BackendError(f"The build backend of {project} failed.")
        strings: list[str] = json.loads(answer.read_text(encoding="utf-8"))
        answer.unlink()
        return strings


@contextmanager
def leaving_no_files(project: Path) -> Iterator[None]:
    """Backends write into the project, as `*.egg-info` or a version file, which would reach other trees' workspaces."""
    before = set(paths_in(project))
    try:
        yield
    finally:
        for path in sorted(set(paths_in(project)) - before):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def paths_in(project: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(project):
        folders[:] = [name for name in folders if name not in NOT_SEARCHED]
        for name in folders + files:
            yield Path(parent, name)
