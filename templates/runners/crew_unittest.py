"""Reports each test that a unittest suite runs, whichever runner calls it, and leaves out those that are not wanted."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from typing import Any, Callable

from crew_report import Report, Selection, in_repository, is_outermost

# The methods of a TestResult that take a test first, and what each says about it.
STATUSES = {
    "startTest": "running",
    "addSuccess": "passed",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
}


def file_of_class(test_class: type) -> str | None:
    path = getattr(sys.modules.get(test_class.__module__), "__file__", None)
    return in_repository(path) if path else None


def file_of_unloaded_module(name: str) -> str | None:
    for folder in sys.path:
        for ending in (".py", "/__init__.py"):
            path = os.path.join(folder, name.replace(".", "/") + ending)
            if os.path.isfile(path):
                return in_repository(os.path.abspath(path))
    return None


def stands_for_a_module(test: Any) -> bool:
    """The loader makes up a test for a module that it cannot import, or that skips itself."""
    return type(test).__module__ == "unittest.loader"


def names(test: Any) -> tuple[str, str, str | None]:
    """A test's name, function and file."""
    method = getattr(test, "_testMethodName", "")
    if stands_for_a_module(test):
        return method, method, file_of_unloaded_module(method)
    defining_class = next((it for it in type(test).__mro__ if method in vars(it)), type(test))
    file = file_of_class(type(test))
    name = str(test.id())
    # Several files may each be run as a script.
    if name.startswith("__main__.") and file:
        name = os.path.splitext(file)[0].replace("/", ".") + name[len("__main__") :]
    return name, re.split(r"[ \[(]", name)[0] if method else name, file_of_class(defining_class) or file


def tests_of(suite: Any) -> Iterator[Any]:
    for test in suite:
        if hasattr(test, "_tests"):
            yield from tests_of(test)
        elif hasattr(test, "id"):
            yield test


def keep_wanted(suite: Any, selection: Selection) -> None:
    def is_kept(test: Any) -> bool:
        if hasattr(test, "_tests"):
            keep_wanted(test, selection)
            return True
        if stands_for_a_module(test) or not hasattr(test, "id"):
            return True
        _, function, file = names(test)
        return selection.includes(function, function.split(".")[-1], [file, file_of_class(type(test))])

    suite._tests = [test for test in suite._tests if is_kept(test)]


class Run:
    def __init__(self) -> None:
        self.report = Report("unittest")
        self.untried: dict[str, tuple[str, str, str | None]] = {}
        self.is_complete = False

    def record(self, test: Any, status: str, error: Any) -> None:
        reason = ""
        if status == "failed" and isinstance(error, tuple):
            reason = "".join(sys.modules["traceback"].format_exception_only(error[0], error[1]))
        if status == "failed" and stands_for_a_module(test):
            status = "not_loaded"
        # A subtest that is skipped is reported in place of its test, which may get no other result.
        named = names(getattr(test, "test_case", test) if type(test).__name__ == "_SubTest" else test)
        # The failure or skip of a class's or module's set-up is that of all its tests.
        set_up = re.fullmatch(r"setUp(?:Class|Module) \((.+)\)", named[0])
        held_up = [name for name in self.untried if name.startswith(set_up[1] + ".")] if set_up else []
        for case in [self.untried[name] for name in held_up] or [named]:
            self.untried.pop(case[0], None)
            self.report.case(*case, status, reason)

    def listen(self, result: Any, method: str) -> None:
        original = getattr(result, method)

        def listener(test: Any, *details: Any, **options: Any) -> Any:
            error = details[-1] if details else None
            if method != "addSubTest" or error is not None:
                self.record(test, STATUSES[method], error)
            return original(test, *details, **options)

        setattr(result, method, listener)

    def run_suite(self, call: Callable[..., Any], suite: Any, result: Any) -> Any:
        selection = Selection()
        if selection.wanted:
            keep_wanted(suite, selection)
            vars(sys.modules["unittest.main"])["_NO_TESTS_EXITCODE"] = 0
        self.untried = {case[0]: case for case in map(names, tests_of(suite))}
        methods = [method for method in STATUSES if hasattr(result, method)]
        for method in methods:
            self.listen(result, method)
        try:
            returned = call(suite, result)
        finally:
            for method in methods:
                delattr(result, method)
        self.is_complete = not self.untried
        return returned


def attach(unittest: Any) -> None:
    start_program = unittest.TestProgram.__init__
    call_suite = unittest.BaseTestSuite.__call__
    # The run of a `unittest.main` that is still loading its tests.
    loading: list[Run] = []

    def start_program_with_report(*arguments: Any, **options: Any) -> None:
        if not is_outermost():
            start_program(*arguments, **options)
            return
        run = Run()
        loading.append(run)
        try:
            start_program(*arguments, **options)
        finally:
            loading.clear()
            run.report.end(run.is_complete)

    def call_suite_with_report(suite: Any, result: Any, *arguments: Any, **options: Any) -> Any:
        if loading:
            return loading.pop().run_suite(call_suite, suite, result)
        if not is_outermost():
            return call_suite(suite, result, *arguments, **options)
        run = Run()
        try:
            return run.run_suite(call_suite, suite, result)
        finally:
            run.report.end(run.is_complete)

    unittest.TestProgram.__init__ = start_program_with_report
    unittest.BaseTestSuite.__call__ = call_suite_with_report
