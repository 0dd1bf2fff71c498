//! pytest and unittest. The Python of `FORGECREW_TEST_PYTHON`, or else the one on PATH, has to have pytest and
//! pytest-xdist.

use super::*;

const PYTEST_SUITE: &str = r#"
import os, subprocess, sys
import pytest
from calc import add
from shared import Laws

@pytest.mark.parametrize("text", ["a b", os.path.abspath("data")])
def test_text(text): print("ok 1 - printed\n1..1")
def test_wrong(): assert add(2, 2) == 5
def test_none(): None.real
def test_new(): from calc import triple
@pytest.mark.xfail
def test_expected(): assert False
class TestAdd(Laws): pass

def test_inner(tmp_path):
    assert not [value for value in os.environ.values() if "a project" in value and "crew-hooks" in value and not value.endswith("/python3")]
    (tmp_path / "test_in.py").write_text("def test_in(): assert False")
    assert subprocess.call([sys.executable, "-m", "pytest"], cwd=tmp_path) == 1
    assert pytest.main([str(tmp_path)]) == 1
"#;

const UNITTEST_SUITE: &str = r#"
import unittest
import calc
from shared import Laws

class Add(Laws, unittest.TestCase):
    def test_rows(self):
        "Has a description."
        for row in range(3):
            with self.subTest(row=row): self.assertLess(row, 1)
    def test_new(self): calc.triple(1)
    @unittest.skip("later")
    def test_later(self): pass
    def test_inner(self):
        class Inner(unittest.TestCase):
            def runTest(self): self.fail()
        self.assertFalse(unittest.TestSuite([Inner()])(unittest.TestResult()).wasSuccessful())

class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError
    def test_held_up(self): pass
"#;

fn project(suite: &str) -> Project {
    Project::new(&[
        ("src/calc.py", "def add(a, b): return a + b\n"),
        ("src/shared.py", "class Laws:\n    def test_law(self): pass\n"),
        ("tests/test_a.py", suite),
        ("tests/test_broken.py", "import nothing\n"),
        ("Makefile", "test:\n\tPYTHONPATH=src $(PYTHON) -m unittest discover -s tests\n"),
    ])
}

#[test]
#[ignore = "needs pytest and pytest-xdist"]
fn slow_pytest_names_every_test() {
    let expected = [
        "tests/test_a.py::TestAdd::test_law: Passed",
        "tests/test_a.py::test_expected: Skipped",
        "tests/test_a.py::test_inner: Passed",
        "tests/test_a.py::test_new: MissingName",
        "tests/test_a.py::test_none: Behaviour",
        "tests/test_a.py::test_text[a b]: Passed",
        "tests/test_a.py::test_text[data]: Passed",
        "tests/test_a.py::test_wrong: Behaviour",
        "tests/test_broken.py: NotLoaded",
    ];
    let mut project = project(PYTEST_SUITE);
    for (shell, command) in [
        ("sh", "PYTHONPATH=src python3 -m pytest --junitxml=own.xml | cat; test -s own.xml"),
        ("bash", "export PYTHONPATH=src; python3 -m pytest -n 2 || true"),
        ("bash", "export PYTHONPATH=src; python3 -m pytest -k text; python3 -m pytest -k 'not text'; true"),
    ] {
        project.shell = shell;
        let ran = project.run(command);
        assert_eq!(ran.shown(), expected, "{command}");
        assert!(ran.outcome.succeeded(), "{command}");
    }
}

#[test]
#[ignore = "needs pytest and pytest-xdist"]
fn pytest_runs_only_the_wanted_tests() {
    let only = [
        wanted("src/shared.py", "Laws::test_law"),
        wanted("", "tests/test_a.py::test_text"),
        wanted("tests/test_a.py", "test_gone"),
    ];
    let project = project(PYTEST_SUITE);
    let ran = project.run_only("PYTHONPATH=src python3 -m pytest -n 2 tests/test_a.py", &only);
    assert_eq!(ran.cases().len(), 3);
    assert_eq!(ran.matching(&only[0]), ["tests/test_a.py::TestAdd::test_law"]);
    assert_eq!(ran.matching(&only[1]), ["tests/test_a.py::test_text[a b]", "tests/test_a.py::test_text[data]"]);
    assert!(ran.is_selective);

    let ran = project.run_only("PYTHONPATH=src python3 -m pytest tests/test_a.py", &only[2..]);
    assert_eq!((ran.outcome.exit, ran.cases().len()), (Exit::Code(0), 0));
}

#[test]
#[ignore = "needs pytest"]
fn pytest_that_stops_early_is_incomplete() {
    let project = Project::new(&[
        ("test_a.py", "import os\ndef test_a(): assert 0\ndef test_b(): os._exit(0)\ndef test_c(): pass\n"),
        ("test_b.py", "import os\nos._exit(0)\n"),
        ("deep/conftest.py", "import nothing\n"),
    ]);
    let run = |options: &str| project.run(&format!("python3 -m pytest {options}")).shown();
    assert_eq!(run("-x test_a.py"), ["test_a.py::test_a: Behaviour", "incomplete"]);
    assert_eq!(run("test_a.py"), ["test_a.py::test_a: Behaviour", "test_a.py::test_b: Behaviour", "incomplete"]);
    assert_eq!(run("test_a.py::test_a && pytest"), ["test_a.py::test_a: Behaviour", "incomplete"]);
    assert_eq!(run("test_b.py"), [r#"Silent { runner: "pytest" }"#]);
    assert_eq!(run("deep"), ["deep/conftest.py: NotLoaded", "incomplete"]);
}

#[test]
#[ignore = "needs Python and make"]
fn unittest_names_every_test() {
    let expected = [
        "test_a.Add.test_inner: Passed",
        "test_a.Add.test_later: Skipped",
        "test_a.Add.test_law: Passed",
        "test_a.Add.test_new: MissingName",
        "test_a.Add.test_rows: Behaviour",
        "test_a.Unready.test_held_up: Behaviour",
        "test_broken: NotLoaded",
    ];
    let project = project(UNITTEST_SUITE);
    for command in [
        "PYTHONPATH=src python3 -B -m unittest discover -s tests 2>&1 | tee log",
        "make test PYTHON=python3",
        "make test PYTHON=.venv/bin/python",
    ] {
        assert_eq!(project.run(command).shown(), expected, "{command}");
        project.run("test -d .venv || python3 -m venv --without-pip .venv");
    }
    assert_eq!(project.run(".venv/bin/python -m pytest").reading, Reading::CannotStart { program: "pytest".into() });

    let only = [wanted("src/shared.py", "Laws::test_law"), wanted("tests/test_broken.py", "test_x")];
    let ran = project.run_only("make test PYTHON=python3", &only);
    assert_eq!(ran.shown(), ["test_a.Add.test_law: Passed", "test_broken: NotLoaded"]);
    assert_eq!(ran.matching(&only[0]), ["test_a.Add.test_law"]);
    assert_eq!(ran.matching(&only[1]), ["test_broken"]);
}

#[test]
#[ignore = "needs Python"]
fn unittest_that_exits_at_import_is_silent() {
    let project = Project::new(&[("test_a.py", "import os\nos._exit(0)\n"), ("test.sh", "python3 -m unittest\n")]);
    assert_eq!(project.run("sh test.sh").reading, Reading::Silent { runner: "unittest".into() });
}

#[test]
#[ignore = "needs Python"]
fn the_projects_own_sitecustomize_still_runs() {
    let project = Project::new(&[("src/sitecustomize.py", "print('own')\n")]);
    let ran = project.run("PYTHONPATH=src python3 -c 'import sys; print([it for it in sys.path if \".git\" in it])'");
    assert_eq!(ran.outcome.output.as_str(), "own\n[]\n");
}
