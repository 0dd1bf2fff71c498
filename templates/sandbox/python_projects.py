"""A Python project in the tree: what it needs to run, to be tested and to be built."""

from __future__ import annotations

import configparser
import email
import re
import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Collection

from pip._vendor.packaging.requirements import InvalidRequirement, Requirement
from pip._vendor.packaging.utils import canonicalize_name

from python_commands import SetupError
from python_isolation import BackendError, BuildEnvironment, leaving_no_files

if sys.version_info >= (3, 11):
    import tomllib
else:
    from pip._vendor import tomli as tomllib

# The usual names of the extra or the group that holds test dependencies, best first.
TEST_SETS = ["test", "tests", "testing", "dev"]
# A line of tox's that holds only for some environments, as `py39: mock` does, or that tox fills in.
TOX_CONDITION = re.compile(r"^[\w!,.{} -]+:\s|\{")
# What pip builds a project with that names no backend. Its later versions leave out `wheel`.
LEGACY_REQUIREMENTS = ["setuptools>=40.8.0", "wheel"]
LEGACY_BACKEND = "setuptools.build_meta:__legacy__"


def read_toml(file: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    if not file.exists():
        return {}
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise SetupError(f"{file} is not valid TOML: {error}") from error


def parse_requirement(text: str) -> Requirement:
    try:
        return Requirement(text)
    except InvalidRequirement as error:
        raise SetupError(f"`{text}` is not a valid requirement: {error}") from error


def test_set_among(names: Collection[str]) -> list[str]:
    """The best name, or none."""
    present = {canonicalize_name(name): name for name in names}
    return [present[name] for name in map(canonicalize_name, TEST_SETS) if name in present][:1]


@dataclass
class Metadata:
    name: str
    # None if only the backend knows it.
    version: str | None
    # Each is judged by its marker, which may name an extra.
    requirements: list[str]
    # The further requirements of each extra.
    extras: dict[str, list[str]]

    def requirements_with(self, extras: Collection[str]) -> list[str]:
        """Those that apply on this machine, without their markers."""
        wanted = {canonicalize_name(extra) for extra in extras}
        chosen = [extra for extra in self.extras if canonicalize_name(extra) in wanted]
        applying = []
        for text in self.requirements + [text for extra in chosen for text in self.extras[extra]]:
            requirement = parse_requirement(text)
            marker, requirement.marker = requirement.marker, None
            if marker is None or any(marker.evaluate({"extra": extra}) for extra in ["", *chosen]):
                applying.append(str(requirement))
        return applying


class Project:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.pyproject = read_toml(folder / "pyproject.toml")
        self.build_constraints: list[str] = []
        self.extra_build_requirements: list[str] = []
        # By name, the projects of the tree that stand in for build requirements, as a uv workspace's members do.
        self.members: dict[str, Project] = {}

    def setting(self, *keys: str, default: Any = None) -> Any:
        value = self.pyproject
        for key in keys:
            if not isinstance(value, dict) or key not in value:
                return default
            value = value[key]
        return value

    def uses_poetry(self) -> bool:
        return self.setting("tool", "poetry") is not None

    def is_package(self) -> bool:
        if self.setting("tool", "poetry", "package-mode") is False:
            return False
        has_table = "project" in self.pyproject or "build-system" in self.pyproject or self.uses_poetry()
        return has_table or (self.folder / "setup.py").exists()

    def has_static_dependencies(self) -> bool:
        if self.setting("project", "name") is None:
            return False
        if self.setting("tool", "poetry", "dependencies") and self.setting("project", "dependencies") is None:
            return False
        return not {"dependencies", "optional-dependencies"} & set(self.setting("project", "dynamic", default=[]))

    @cached_property
    def metadata(self) -> Metadata:
        if self.has_static_dependencies():
            table = self.pyproject["project"]
            return Metadata(
                name=canonicalize_name(table["name"]),
                version=table.get("version"),
                requirements=table.get("dependencies", []),
                extras=table.get("optional-dependencies", {}),
            )
        self.environment.add(self.ask_backend("get_requires_for_build_wheel"))
        fields = email.message_from_string(self.ask_backend("metadata")[0])
        return Metadata(
            name=canonicalize_name(fields["Name"]),
            version=fields["Version"],
            requirements=fields.get_all("Requires-Dist", []),
            extras={extra: [] for extra in fields.get_all("Provides-Extra", [])},
        )

    def group_requirements(self) -> list[str]:
        """Those of the dependency group, and of Poetry's groups, that the tests need."""
        requirements = []
        for name in test_set_among(self.setting("dependency-groups", default={})):
            requirements += self.dependency_group(name, ())
        if self.uses_poetry():
            # `poetry install` installs every group, so projects spread what their tests need over these.
            groups = TEST_SETS if self.is_package() else ["main", *TEST_SETS]
            self.environment.add(["poetry-core"])
            requirements += self.environment.ask(self.folder, "poetry_groups", *groups)
        of_pdm = self.setting("tool", "pdm", "dev-dependencies", default={})
        for name in test_set_among(of_pdm):
            requirements += [line.replace("file:///${PROJECT_ROOT}/", "./") for line in of_pdm[name]]
        return requirements

    def hatch_environment(self) -> dict[str, Any]:
        """The one for the tests. Empty if there is none."""
        environments = read_toml(self.folder / "hatch.toml").get("envs") or self.setting("tool", "hatch", "envs", default={})
        names = [name for name in ["hatch-test", *TEST_SETS, "default"] if name in environments]
        return environments[names[0]] if names else {}

    def tox_environment(self) -> dict[str, list[str]]:
        """`deps` and `extras` of the one that all others start from, without what holds only for some of them."""
        table = read_toml(self.folder / "tox.toml") or self.setting("tool", "tox", default={})
        settings = {key: table.get("env_run_base", {}).get(key, []) for key in ["deps", "extras"]}
        ini = configparser.ConfigParser(interpolation=None, strict=False, inline_comment_prefixes=["#"])
        try:
            ini.read_string(table.get("legacy_tox_ini", ""))
            ini.read(self.folder / "tox.ini", encoding="utf-8-sig")
        except configparser.Error as error:
            raise SetupError(f"tox.ini cannot be read: {error}") from error
        plain = {}
        for key, entries in settings.items():
            lines = [*entries, *ini.get("testenv", key, fallback="").splitlines()]
            lines = [line.replace("{toxinidir}/", "").strip() for line in lines if isinstance(line, str)]
            plain[key] = [line for line in lines if line and not TOX_CONDITION.search(line)]
        return plain

    def dependency_group(self, name: str, including: tuple[str, ...]) -> list[str]:
        name = canonicalize_name(name)
        groups: dict[str, Any] = {canonicalize_name(key): it for key, it in self.pyproject["dependency-groups"].items()}
        if name not in groups:
            raise SetupError(f"The dependency group `{name}` is included, but pyproject.toml does not have it.")
        if name in including:
            raise SetupError(f"The dependency group `{name}` in pyproject.toml includes itself.")
        requirements = []
        for entry in groups[name]:
            if isinstance(entry, str):
                requirements.append(entry)
            else:
                requirements += self.dependency_group(entry["include-group"], (*including, name))
        return requirements

    @cached_property
    def environment(self) -> BuildEnvironment:
        requirements = self.setting("build-system", "requires", default=LEGACY_REQUIREMENTS)
        if self.setting("build-system", "build-backend") is None:
            requirements = [*requirements, *LEGACY_REQUIREMENTS]
        published, members = [], []
        for text in [*requirements, *self.extra_build_requirements]:
            requirement = parse_requirement(text)
            member = self.members.get(canonicalize_name(requirement.name))
            if member is None or member is self:
                published.append(text)
            else:
                members.append(member)
                published += member.metadata.requirements_with(requirement.extras)
        environment = BuildEnvironment(self.build_constraints)
        environment.add(published)
        for member in members:
            member.fetch_build_requirements()
            with leaving_no_files(member.folder):
                environment.install("--quiet", "--no-deps", member.folder)
        return environment

    def ask_backend(self, question: str) -> list[str]:
        backend = self.setting("build-system", "build-backend", default=LEGACY_BACKEND)
        folders = self.setting("build-system", "backend-path", default=[])
        return self.environment.ask(self.folder, question, backend, *folders)

    def fetch_build_requirements(self) -> None:
        """Puts in the wheel folder all that an isolated build needs, editable or not."""
        for question in ["get_requires_for_build_wheel", "get_requires_for_build_editable"]:
            try:
                self.environment.add(self.ask_backend(question))
            except BackendError as error:
                # Mending that may be the task. `build` asks the same question, and fails for as long as it is broken.
                print(f"{error} What it would have asked for is not fetched.")
