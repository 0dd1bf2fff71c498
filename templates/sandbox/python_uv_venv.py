"""Makes `.venv` for a uv project, and fetches uv if the machine has none. It needs only the standard library."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from python_commands import VENV_PYTHON, exit_with, is_replay, pip, run

# The detected `build` looks here first too.
OWN_UV = Path.home() / ".local/bin/uv"
INDEX_VARIABLES = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"]


def uv_program() -> str | None:
    return str(OWN_UV) if OWN_UV.exists() else shutil.which("uv")


def fetch_uv(python: str | Path, versions: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        pip(python, "install", "--quiet", "--target", folder, f"uv{versions}")
        OWN_UV.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(os.path.join(folder, "bin/uv"), OWN_UV)


def mirror() -> str | None:
    """The index that stands in for PyPI here. uv does not read pip's setting."""
    return next((os.environ[name] for name in INDEX_VARIABLES if os.environ.get(name)), None)


def uv_environment(*, with_mirror: bool = True) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if name not in INDEX_VARIABLES}
    index = mirror()
    if index and with_mirror:
        environment["UV_DEFAULT_INDEX"] = index
    if "PIP_EXTRA_INDEX_URL" in environment and with_mirror:
        environment.setdefault("UV_EXTRA_INDEX_URL", environment["PIP_EXTRA_INDEX_URL"])
    if "PIP_CERT" in environment:
        environment.setdefault("SSL_CERT_FILE", environment["PIP_CERT"])
    # The home folder is copied for each workspace, so nothing is cached in it.
    environment["UV_NO_CACHE"] = "1"
    # Commands write no bytecode, so each of them would compile pytest and all the rest anew.
    environment["UV_COMPILE_BYTECODE"] = "1"
    return environment


def installed_python(uv: str) -> str | None:
    """The one that `.python-version` names if the machine has it, and else any that `requires-python` allows."""
    folders = [os.environ["PATH"]]
    if "PYENV_ROOT" in os.environ:
        # pyenv's shims start only the version that is selected.
        folders += map(str, sorted(Path(os.environ["PYENV_ROOT"]).glob("versions/3*/bin")))
    environment = {**uv_environment(), "PATH": os.pathsep.join(folders)}
    for options in [[], ["--no-config"]]:
        command = [uv, "python", "find", "--system", "--no-python-downloads", *options]
        found = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if found.returncode == 0:
            return found.stdout.strip()
    return None


def main() -> None:
    if is_replay():
        return
    if uv_program() is None:
        with tempfile.TemporaryDirectory() as folder:
            run(sys.executable, "-m", "venv", folder)
            fetch_uv(Path(folder, "bin/python"), "")
    uv = uv_program() or "uv"

    # Only where the machine has no Python that will do does uv try to download one.
    python = installed_python(uv)
    choice = ["--python", python] if python else []
    shutil.rmtree(".venv", ignore_errors=True)
    # The project's settings may ask for another version of uv, which the next step fetches.
    run(uv, "venv", "--no-config", *choice, ".venv", environment=uv_environment())
    run(uv, "pip", "install", "--no-config", "--python", VENV_PYTHON, "pip", environment=uv_environment())


if __name__ == "__main__":
    exit_with(main)
