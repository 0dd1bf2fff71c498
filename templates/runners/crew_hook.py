"""Waits for a test runner to be imported, and then attaches its reporter.

Every Python of the test command loads this, so it imports next to nothing.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

FOLDER = os.path.dirname(__file__)


def load(name: str) -> Any:
    """Imports one of our modules, which are not on the project's `sys.path`."""
    sys.path.insert(0, FOLDER)
    try:
        return __import__(name)
    finally:
        sys.path.remove(FOLDER)


def pass_hooks_on() -> None:
    """Puts the hooks into the environment that tox makes anew for each command."""
    import subprocess

    start_process = subprocess.Popen.__init__

    def start_with_hooks(*arguments: Any, **options: Any) -> None:
        environment = options.get("env")
        if environment is not None and "CREW_HOOKS" in os.environ:
            python_path = os.pathsep.join(filter(None, [FOLDER, environment.get("PYTHONPATH")]))
            options["env"] = {**environment, "CREW_HOOKS": os.environ["CREW_HOOKS"], "PYTHONPATH": python_path}
        start_process(*arguments, **options)

    subprocess.Popen.__init__ = start_with_hooks  # type: ignore[method-assign]


def attach(module: ModuleType) -> None:
    if "CREW_HOOKS" not in os.environ:
        return
    if module.__name__ == "_pytest.config":
        load("crew_pytest").attach(module)
    elif module.__name__ == "unittest" and hasattr(module, "TestProgram"):
        load("crew_unittest").attach(module)
    elif module.__name__ == "tox":
        pass_hooks_on()


class ImportWatcher:
    """A finder that leaves the finding to the others, and acts once the module has been executed."""

    def __init__(self) -> None:
        self.awaited = {"_pytest.config", "unittest", "tox"}

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self.awaited:
            return None
        finders = [finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in finders)), None)
        if spec is None or spec.loader is None or not hasattr(spec.loader, "exec_module"):
            return spec
        execute = spec.loader.exec_module

        def execute_and_attach(module: ModuleType) -> None:
            execute(module)
            if module.__name__ in self.awaited:
                self.awaited.remove(module.__name__)
                attach(module)

        spec.loader.exec_module = execute_and_attach  # type: ignore[method-assign]
        return spec


watcher = ImportWatcher()
sys.meta_path.insert(0, watcher)
for imported in watcher.awaited & set(sys.modules):
    attach(sys.modules[imported])
