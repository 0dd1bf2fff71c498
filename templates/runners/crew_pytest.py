"""A pytest plugin that reports each test, and leaves out those that are not wanted."""

from __future__ import annotations

import inspect
import os
from collections.abc import Generator
from typing import Any

import pluggy

from crew_report import Report, Selection, in_repository, is_outermost

hook = pluggy.HookimplMarker("pytest")
NO_TESTS_COLLECTED = 5


def reason_of(report: Any) -> str:
    """The exception with which a test failed."""
    crash = getattr(report.longrepr, "reprcrash", None)
    return str(getattr(crash, "message", None) or getattr(report.longrepr, "errorstring", ""))


class Reporter:
    def __init__(self, config: Any) -> None:
        self.config = config
        self.report = Report("pytest")
        self.selection = Selection()
        self.method_names = {method for _, method in self.selection.methods}
        self.finished = 0
        self.is_complete = True
        config.add_cleanup(lambda: self.report.end(self.is_complete))

    def path(self, from_rootdir: str) -> str | None:
        rootdir = getattr(self.config, "rootpath", None) or self.config.rootdir
        return in_repository(os.path.join(str(rootdir), from_rootdir))

    def names(self, node_id: str, defined_in: str) -> tuple[str, str, str | None]:
        """A test's name, function and file."""
        module, separator, test = node_id.partition("::")
        collected_in = self.path(module) if module else None
        prefix = (collected_in or module) + separator
        return prefix + test, prefix + test.partition("[")[0], self.path(defined_in) or collected_in

    @hook(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        outcome = yield
        if outcome.excinfo and hasattr(outcome.excinfo[1], "path"):
            self.is_complete = False
            file = in_repository(str(outcome.excinfo[1].path)) or "conftest.py"
            self.report.case(file, file, file, "not_loaded")

    @hook(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Generator[None, Any, None]:
        config.option.continue_on_collection_errors = True
        if self.selection.wanted:
            # The workers of xdist would collect without this plugin.
            if hasattr(config.option, "numprocesses"):
                vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
            # A few tests cannot reach the coverage that is asked of all.
            coverage = config.pluginmanager.get_plugin("_cov")
            if coverage is not None:
                coverage.options.cov_fail_under = 0
        yield

    @hook(tryfirst=True)
    def pytest_pycollect_makeitem(self, name: str, obj: object) -> list[object] | None:
        """Spares the time that the parameters of unwanted functions take to collect."""
        if self.selection.wanted and not self.selection.whole_files:
            is_test_function = inspect.isfunction(obj) and name.startswith("test")
            if is_test_function and name not in self.method_names:
                return []
        return None

    @hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        if self.selection.wanted:
            items[:] = [item for item in items if self.is_wanted(item)]

    def is_wanted(self, item: Any) -> bool:
        _, function, file = self.names(item.nodeid, item.location[0])
        parts = function.split("::")
        return self.selection.includes(function, parts[-1], [file, parts[0]])

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            name, function, file = self.names(report.nodeid, report.nodeid.partition("::")[0])
            self.report.case(name or ".", function or ".", file, "not_loaded" if report.failed else "skipped")

    def pytest_runtest_logstart(self, nodeid: str, location: tuple[str, int, str]) -> None:
        self.report.case(*self.names(nodeid, location[0]), "running")

    def pytest_runtest_logreport(self, report: Any) -> None:
        names = self.names(report.nodeid, report.location[0])
        is_subtest = hasattr(report, "context")
        if report.failed:
            self.report.case(*names, "failed", reason_of(report))
        elif report.skipped and not is_subtest:
            self.report.case(*names, "skipped")
        elif report.passed and report.when == "call" and not is_subtest:
            self.report.case(*names, "passed")

    def pytest_runtest_logfinish(self) -> None:
        self.finished += 1

    def pytest_sessionstart(self) -> None:
        self.is_complete = False

    def pytest_sessionfinish(self, session: Any, exitstatus: int) -> None:
        has_tried_all = self.finished >= session.testscollected or self.config.option.collectonly
        self.is_complete = has_tried_all and exitstatus in (0, 1, NO_TESTS_COLLECTED)
        if self.selection.wanted and exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0


def attach(config_module: Any) -> None:
    """Adds the plugin to each configuration, as `-p` would, but with no variable that inner runs inherit."""
    get_config = config_module.get_config

    def get_config_with_reporter(*arguments: Any, **options: Any) -> Any:
        config = get_config(*arguments, **options)
        if is_outermost():
            config.pluginmanager.register(Reporter(config), "forgecrew")
        return config

    config_module.get_config = get_config_with_reporter
