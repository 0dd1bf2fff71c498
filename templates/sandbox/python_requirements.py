"""Reads requirements files, as far as it takes to tell the paths in them from what is fetched."""

from __future__ import annotations

import codecs
import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from pip._vendor.packaging.markers import Marker

from python_commands import LOCAL_PROJECTS, SetupError

COMMENT = re.compile(r"(^|\s)#.*")
OPTION_WITH_PATH = re.compile(r"(?P<option>-[rcf]|--requirement|--constraint|--find-links)[\s=]*(?P<value>.+)")
PATH_REQUIREMENT = re.compile(
    r"""(?P<editable>(-e|--editable)[\s=]*)?
        (?P<name>[\w.-]+\s*(\[(?P<named_extras>[^]]*)\])?\s*@\s*)?
        (?P<path>[^;\[\#]+?)
        (\#[^;\[]*)?
        (\[(?P<extras>[^]]*)\])?
        (\s*;(?P<marker>.*?))?
        (?P<options>\s+--.*)?""",
    re.VERBOSE,
)


@dataclass
class LocalPath:
    path: Path
    extras: list[str]
    is_editable: bool
    applies: bool = True
    options: str = ""


def read_lines(file: Path, including: tuple[Path, ...] = ()) -> list[str]:
    """With the files that it includes, and with no path that is relative to the file."""
    if file.resolve() in including:
        raise SetupError(f"{file} includes itself.")
    try:
        content = file.read_bytes()
        # The format allows UTF-16, which is what `pip freeze >` writes in PowerShell.
        is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise SetupError(f"{file} cannot be read: {error}") from error

    lines = []
    for line in logical_lines(text):
        found = OPTION_WITH_PATH.fullmatch(line)
        if found is None or "://" in found["value"]:
            lines.append(line)
            continue
        path = file.parent / os.path.expandvars(found["value"].strip("\"'"))
        if found["option"] in ("-r", "--requirement"):
            lines += read_lines(path, (*including, file.resolve()))
        elif path.exists():
            lines.append(f"{found['option']} {shlex.quote(os.path.abspath(path))}")
        else:
            lines.append(line)
    return lines


def logical_lines(text: str) -> list[str]:
    uncommented = "\n".join(COMMENT.sub("", line).rstrip() for line in text.splitlines())
    return [line.strip() for line in uncommented.replace("\\\n", "").splitlines() if line.strip()]


def local_path(line: str) -> LocalPath | None:
    """The folder or archive that a requirement names. As for pip, a path starts at the working folder."""
    found = PATH_REQUIREMENT.fullmatch(os.path.expandvars(line))
    if found is None:
        return None
    written = found["path"].strip().strip("\"'")
    if written.startswith("file:"):
        written = unquote(re.sub(r"^file:(//(localhost)?)?", "", written))
    elif not (found["editable"] or written.startswith(".") or "/" in written or written.endswith((".whl", ".tar.gz"))):
        return None
    if not os.path.exists(written):
        return None
    extras = found["extras"] or found["named_extras"] or ""
    return LocalPath(
        path=Path(os.path.abspath(written)),
        extras=[extra.strip() for extra in extras.split(",") if extra.strip()],
        is_editable=bool(found["editable"]),
        applies=not found["marker"] or Marker(found["marker"].strip()).evaluate({"extra": ""}),
        options=found["options"] or "",
    )


def write_local_projects(projects: list[LocalPath]) -> None:
    lines = []
    for project in projects:
        relative = os.path.relpath(project.path)
        path = relative if relative == "." else f"./{relative}"
        if not re.fullmatch(r"[\w./-]+", path):
            path = project.path.as_uri()
        lines.append(f"{'-e ' if project.is_editable else ''}{path}{project.options}\n")
    LOCAL_PROJECTS.write_text("".join(lines), encoding="utf-8")
