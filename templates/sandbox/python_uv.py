"""Installs the dependencies of the uv project or workspace in the working folder, at the locked versions."""

from __future__ import annotations

import hashlib
import json
import subprocess
import sys
import tempfile
from importlib import invalidate_caches, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pip._vendor.packaging.specifiers import SpecifierSet
from pip._vendor.packaging.utils import canonicalize_name

from python_commands import LOCAL_PROJECTS, RECORD, WHEELS, confirm_record, is_replay, run
from python_isolation import BackendError, leaving_no_files
from python_projects import Project, read_toml, test_set_among
from python_requirements import LocalPath, local_path, read_lines, write_local_projects
from python_uv_venv import fetch_uv, mirror, uv_environment, uv_program

LOCK = Path("uv.lock")
# The kinds of source, in the lock file, that are folders of the tree.
FOLDER_SOURCES = ["editable", "directory", "virtual"]


def uv(*arguments: str | Path, with_mirror: bool = True) -> None:
    # Without a Python named, uv replaces an environment that is not of the version in `.python-version`.
    environment = {**uv_environment(with_mirror=with_mirror), "UV_PYTHON": sys.executable}
    run(uv_program() or "uv", *arguments, environment=environment)


def fetch_required_uv(root: Project) -> None:
    versions = read_toml(Path("uv.toml")).get("required-version") or root.setting("tool", "uv", "required-version")
    if not versions:
        return
    if versions[0].isdigit():
        versions = f"=={versions}"
    present = subprocess.check_output([uv_program() or "uv", "--version"], text=True).split()[1]
    if not SpecifierSet(versions).contains(present):
        fetch_uv(sys.executable, versions)


def selection(lock: dict[str, Any]) -> list[str]:
    """uv's options for every member, with the extras and groups that the tests need."""
    members = lock.get("manifest", {}).get("members", [])
    extras, groups = set(), set(test_set_among(lock.get("manifest", {}).get("dependency-groups", {})))
    for package in lock.get("package", []):
        if package["name"] in members or folder_of(package) == ".":
            extras.update(test_set_among(package.get("optional-dependencies", {})))
            groups.update(test_set_among(package.get("dev-dependencies", {})))

    options = ["--all-packages"]
    # A lone project's test group says what its tests need, and its default groups often hold large linters.
    if len(members) <= 1 and groups - {"dev"}:
        options.append("--no-default-groups")
    options += [f"--extra={name}" for name in sorted(extras)]
    options += [f"--group={name}" for name in sorted(groups)]
    return options


def folder_of(package: dict[str, Any]) -> str | None:
    source: dict[str, str] = package.get("source", {})
    return next((source[kind] for kind in FOLDER_SOURCES if kind in source), None)


def install_locked(scratch: Path) -> list[LocalPath]:
    """Gives the projects that it left out, as they come from the tree."""
    # To uv, a lock file that was made from PyPI is out of date as soon as another index is named.
    index = mirror()
    is_from_elsewhere = index is not None and LOCK.exists() and index.rstrip("/") not in LOCK.read_text("utf-8")
    # As under `uv run`, a lock file that is out of date gives way to the manifests, and its other versions stay.
    uv("lock", with_mirror=not is_from_elsewhere)
    lock = read_toml(LOCK)
    options = ["--frozen", *selection(lock)]

    exported = scratch / "exported.txt"
    uv("export", "--quiet", *options, "--output-file", exported)
    local, published = [], []
    for line in read_lines(exported):
        found = local_path(line)
        if found is None or not found.path.is_dir():
            published.append(line)
        elif found.applies:
            local.append(found)

    if is_from_elsewhere:
        # `uv sync` would go to the addresses in the lock file. The versions and hashes hold at the mirror too.
        exported.write_text("\n".join(published), encoding="utf-8")
        uv("pip", "install", "--no-deps", "--requirement", exported)
    else:
        names = [package["name"] for package in lock.get("package", []) if folder_of(package) is not None]
        uv("sync", "--inexact", *options, *[f"--no-install-package={name}" for name in names])
    return local


def add_pytest(local: list[LocalPath], scratch: Path) -> None:
    """What is installed stays at its version, and no published copy of a local project is left."""
    names = [name for name in (Project(it.path).setting("project", "name") for it in local) if name]
    invalidate_caches()
    if find_spec("pytest") is not None or "pytest" in names:
        return
    pins = scratch / "installed.txt"
    pins.write_text("".join(f"{it.metadata['Name']}=={it.version}\n" for it in metadata.distributions()), "utf-8")
    uv("pip", "install", "--no-sources", "--constraint", pins, "pytest")
    if names:
        uv("pip", "uninstall", "--quiet", *names)


def projects_of(root: Project, local: list[LocalPath]) -> list[Project]:
    """With what the workspace's settings add to their builds."""
    projects = [Project(it.path) for it in local]
    members: dict[str, Project] = {}
    for project in projects:
        members[canonicalize_name(project.setting("project", "name", default=project.folder.name))] = project
    additions = root.setting("tool", "uv", "extra-build-dependencies", default={})
    for name, project in members.items():
        project.members = members
        project.build_constraints = root.setting("tool", "uv", "build-constraint-dependencies", default=[])
        for entry in additions.get(name, []):
            project.extra_build_requirements.append(entry if isinstance(entry, str) else entry["requirement"])
    return projects


def record_of(root: Project, projects: list[Project]) -> str:
    """All that decides whether the lock file is up to date, and the archives in the tree that it names."""
    files = [LOCK, Path("uv.toml"), Path(".python-version")]
    files += [Path(it["source"]["path"]) for it in read_toml(LOCK).get("package", []) if "path" in it.get("source", {})]
    digests = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
    manifests = [project.pyproject for project in [root, *projects]]
    requirements = [project.metadata.requirements for project in projects]
    return json.dumps([digests, manifests, requirements], indent=1, default=str)


def replay(root: Project) -> None:
    local = [found for found in map(local_path, read_lines(LOCAL_PROJECTS)) if found is not None]
    projects = projects_of(root, local)
    try:
        confirm_record(record_of(root, projects))
    except BackendError as error:
        # The network would not mend this. `build` asks the same backend, and fails.
        print(f"{error} The dependencies stay as they were.")


def install() -> None:
    root = Project(Path.cwd())
    if is_replay():
        replay(root)
        return
    fetch_required_uv(root)
    committed_lock = LOCK.read_bytes() if LOCK.exists() else None
    # This also takes away a lock file that the repository does not have.
    with leaving_no_files(root.folder), tempfile.TemporaryDirectory() as scratch:
        local = install_locked(Path(scratch))
        add_pytest(local, Path(scratch))
    if committed_lock is not None:
        LOCK.write_bytes(committed_lock)
    projects = projects_of(root, local)
    for project in projects:
        project.fetch_build_requirements()
    # `build` names the folder, even if nothing is to be built.
    WHEELS.mkdir(parents=True, exist_ok=True)
    write_local_projects(local)
    RECORD.write_text(record_of(root, projects), encoding="utf-8")
