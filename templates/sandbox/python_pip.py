"""Installs the dependencies of the project in the working folder with pip."""

from __future__ import annotations

import hashlib
import json
import shlex
import sys
import tempfile
from collections import Counter
from importlib import metadata
from pathlib import Path

from pip._vendor.packaging.requirements import InvalidRequirement, Requirement
from pip._vendor.packaging.utils import canonicalize_name

from python_commands import RECORD, SetupError, confirm_record, is_replay, pip
from python_isolation import BackendError
from python_projects import Project, read_toml, test_set_among
from python_requirements import LocalPath, local_path, read_lines, write_local_projects

# The first of these that is there is installed, after requirements.txt.
TEST_REQUIREMENTS = [
    "requirements-test.txt",
    "requirements-tests.txt",
    "requirements_test.txt",
    "test-requirements.txt",
    "test_requirements.txt",
    "requirements/test.txt",
    "requirements/tests.txt",
    "tests/requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements/dev.txt",
]
# A locked package with one of these keys does not come from the index.
ELSEWHERE = {"git", "path", "source", "url"}


class LocalProjects:
    """The projects that come from the tree. A requirement of one of them stands for what that project requires."""

    def __init__(self) -> None:
        self.paths: dict[Path, LocalPath] = {}
        self.projects: dict[Path, Project] = {}

    def add(self, local: LocalPath, project: Project | None = None) -> None:
        if local.path not in self.paths:
            self.paths[local.path] = local
            self.projects[local.path] = project or Project(local.path)

    def by_name(self) -> dict[str, Project]:
        return {project.metadata.name: project for project in self.projects.values()}

    def without_local_projects(self, lines: list[str]) -> list[str]:
        published, pending, seen = [], list(lines), set()
        while pending:
            line = pending.pop(0)
            if line in seen:
                continue
            seen.add(line)
            requirements = self.stands_for(line)
            if requirements is None:
                published.append(line)
            else:
                pending += requirements
        return published

    def stands_for(self, line: str) -> list[str] | None:
        """None if the line is for pip."""
        local = local_path(line)
        if local is not None and local.path.is_dir():
            if not local.applies:
                return []
            self.add(local)
            return self.projects[local.path].metadata.requirements_with(local.extras)
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            # It has options, such as hashes, or is one.
            return None
        project = self.by_name().get(canonicalize_name(requirement.name))
        if project is None:
            return None
        if requirement.marker is not None and not requirement.marker.evaluate({"extra": ""}):
            return []
        return project.metadata.requirements_with(requirement.extras)

    def check_versions(self) -> None:
        """pip does not see what one local project asks of another."""
        projects = self.by_name()
        for name, project in projects.items():
            for requirement in map(Requirement, project.metadata.requirements_with([])):
                other = projects.get(canonicalize_name(requirement.name))
                version = other.metadata.version if other else None
                if version and not requirement.specifier.contains(version, prereleases=True):
                    raise SetupError(f"{name} requires {requirement}, but the repository has version {version}.")


def plan(root: Project, local: LocalProjects) -> list[list[str]]:
    """The lines for each run of pip. A file has a run of its own, since its hashes and options bind the whole run."""
    files = [name for name in TEST_REQUIREMENTS if Path(name).exists()][:1]
    if Path("requirements.txt").exists():
        files.insert(0, "requirements.txt")
    runs = [read_lines(Path(name)) for name in files]

    own = root.group_requirements()
    extras = test_set_among(root.metadata.extras) if root.is_package() else []
    if not own and not extras and set(files) <= {"requirements.txt"}:
        own, extras = of_hatch_or_tox(root)
    own.append("pytest")
    if root.is_package():
        local.add(LocalPath(root.folder, [], is_editable=True), root)
        own += root.metadata.requirements_with(extras)
    runs.append(own)

    # A project may be required by name before the line that gives its path, so the first pass only finds the paths.
    for lines in runs:
        local.without_local_projects(lines)
    local.check_versions()
    return [local.without_local_projects(lines) for lines in runs]


def of_hatch_or_tox(root: Project) -> tuple[list[str], list[str]]:
    """The requirements and the extras of their environment for the tests."""
    hatch, tox = root.hatch_environment(), root.tox_environment()
    lines = [line for key in ["dependencies", "extra-dependencies"] for line in hatch.get(key, []) if "{" not in line]
    for line in tox["deps"]:
        is_a_file = line.startswith("-r")
        lines += read_lines(Path(line[2:].strip())) if is_a_file else [line]
    extras = [extra.strip() for line in tox["extras"] for extra in line.split(",")]
    return lines, [*hatch.get("features", []), *extras]


def locked_versions(lock_file: str) -> list[str]:
    """Of Poetry's or PDM's. A package that is there in two versions is left to its requirements' markers."""
    # PDM lists a package again for each set of its extras.
    packages = [it for it in read_toml(Path(lock_file)).get("package", []) if not isinstance(it.get("extras"), list)]
    counts = Counter(package["name"] for package in packages)
    pinned = [package for package in packages if counts[package["name"]] == 1 and not ELSEWHERE & set(package)]
    return [f"{package['name']}=={package['version']}" for package in pinned]


def check_the_lock_file(lock_file: str, lines: list[str], pins: list[str]) -> None:
    locked = {canonicalize_name(name): version for name, version in (pin.split("==") for pin in pins)}
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            continue
        version = locked.get(canonicalize_name(requirement.name))
        applies = requirement.marker is None or requirement.marker.evaluate({"extra": ""})
        if version and applies and not requirement.specifier.contains(version, prereleases=True):
            command = lock_file.replace(".", " ")
            raise SetupError(f"{lock_file} is out of date: it has version {version} for {line}. Run `{command}`.")


def record_of(runs: list[list[str]], pins: list[str], local: LocalProjects) -> str:
    """Covers the content of the archives and constraints files that the lines name."""
    digests = []
    for line in (line for lines in runs for line in lines):
        if line.startswith(("-c ", "--constraint ")) and "://" not in line:
            digests += read_lines(Path(shlex.split(line)[1]))
        archive = local_path(line)
        if archive is not None:
            digests.append(hashlib.sha256(archive.path.read_bytes()).hexdigest())
    folders = [repr(path) for path in local.paths.values()]
    return json.dumps([runs, pins, digests, folders], indent=1)


def install_lines(lines: list[str], pins: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        requirements, constraints = Path(folder, "requirements.txt"), Path(folder, "locked-versions.txt")
        requirements.write_text("\n".join(lines), encoding="utf-8")
        constraints.write_text("\n".join(pins), encoding="utf-8")
        pip(sys.executable, "install", "--requirement", requirements, "--constraint", constraints)


def install() -> None:
    root, local = Project(Path.cwd()), LocalProjects()
    try:
        runs = plan(root, local)
    except BackendError as error:
        if not is_replay():
            raise
        # The network would not mend this. `build` asks the same backend, and fails.
        print(f"{error} The dependencies stay as they were.")
        return
    lock_file = "poetry.lock" if root.uses_poetry() or Path("poetry.lock").exists() else "pdm.lock"
    pins = locked_versions(lock_file)
    record = record_of(runs, pins, local)

    if is_replay():
        confirm_record(record)
        return

    for lines in runs[:-1]:
        if lines:
            install_lines(lines, [])
    check_the_lock_file(lock_file, runs[-1], pins)
    install_lines(runs[-1], pins)
    # Another package may have brought in a published copy, as pytest does of pluggy. `build` needs pip itself.
    copies = [name for name in local.by_name() if name != "pip" and is_installed(name)]
    if copies:
        pip(sys.executable, "uninstall", "--yes", *copies)

    for project in local.projects.values():
        project.fetch_build_requirements()
    write_local_projects(list(local.paths.values()))
    RECORD.write_text(record, encoding="utf-8")


def is_installed(name: str) -> bool:
    return any(canonicalize_name(found.metadata["Name"] or "") == name for found in metadata.distributions())
