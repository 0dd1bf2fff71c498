"""Asks a project's build backend one question, from inside the environment that has the backend.

Usage: python_backend.py ANSWER_FILE QUESTION ARGUMENT...
It runs in the project's folder, and writes the answer, a list of strings, as JSON.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any


def load_backend(name: str, *folders: str) -> Any:
    sys.path[:0] = [os.path.abspath(folder) for folder in folders]
    module, _, attributes = name.partition(":")
    backend = importlib.import_module(module)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)
    return backend


def core_metadata(backend: Any) -> str:
    with tempfile.TemporaryDirectory() as folder:
        if hasattr(backend, "prepare_metadata_for_build_wheel"):
            dist_info = backend.prepare_metadata_for_build_wheel(folder)
            return Path(folder, dist_info, "METADATA").read_text(encoding="utf-8")
        # The hook is optional, and a backend without it says what it needs only in a wheel.
        with zipfile.ZipFile(Path(folder, backend.build_wheel(folder))) as wheel:
            name = next(name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
            return wheel.read(name).decode("utf-8")


def poetry_groups(names: list[str]) -> list[str]:
    """Poetry has its own way to write requirements, which its library translates."""
    package = importlib.import_module("poetry.core.factory").Factory().create_poetry(Path.cwd()).package
    groups = [package.dependency_group(name) for name in names if package.has_dependency_group(name)]
    return [dependency.to_pep_508() for group in groups for dependency in group.dependencies]


def answer(question: str, arguments: list[str]) -> list[str]:
    if question == "poetry_groups":
        return poetry_groups(arguments)
    backend = load_backend(*arguments)
    if question == "metadata":
        return [core_metadata(backend)]
    if hasattr(backend, question):
        return list(getattr(backend, question)())
    return []


def main() -> None:
    answer_file, question, *arguments = sys.argv[1:]
    Path(answer_file).write_text(json.dumps(answer(question, arguments)), encoding="utf-8")


if __name__ == "__main__":
    main()
