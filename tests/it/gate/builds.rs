//! With no settings, the tests meet what was built from the commit, and the dependencies that it names.

use super::branch_off;
use crate::support::bot::Output;
use crate::support::desk::Desk;
use crate::support::project::Files;
use crate::support::util::holds;

const TEST_ADD: (&str, &str) = ("test_add.py", "from calc import add\n\ndef test_adds():\n    assert add(2, 3) == 5\n");

const EXTENSION: &str = r#"#include <Python.h>
static PyObject *add(PyObject *self, PyObject *arguments) {
    long a, b;
    if (!PyArg_ParseTuple(arguments, "ll", &a, &b)) return NULL;
    return PyLong_FromLong(a + b);
}
static PyMethodDef methods[] = {{"add", add, METH_VARARGS, NULL}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "calc", NULL, -1, methods};
PyMODINIT_FUNC PyInit_calc(void) { return PyModule_Create(&module); }
"#;

async fn with_registries(files: Files<'_>) -> Desk {
    let mut desk = branch_off(files).await;
    for name in ["PIP_CERT", "PIP_INDEX_URL", "SSL_CERT_FILE", "HTTPS_PROXY"] {
        if let Ok(value) = std::env::var(name) {
            desk.bot.env(name, &value);
        }
    }
    desk
}

async fn gate_in_a_sandbox(desk: &Desk, change: Files<'_>) -> Output {
    desk.project.commit(change);
    desk.gate(&["--json", "--sandbox", "bubblewrap"]).await
}

/// The same tests pass on a harmless change to `path`, and fail once its `a + b` is `a - b`.
async fn check_that_it_is_built_from_the_tree(desk: &Desk, path: &str, source: &str) {
    let harmless = gate_in_a_sandbox(desk, &[(path, &source.replace("a + b", "b + a"))]).await;
    assert_eq!(harmless.evidence("tests")["outcome"], "passed", "{}", harmless.evidence("tests"));

    desk.start_again();
    let broken = gate_in_a_sandbox(desk, &[(path, &source.replace("a + b", "a - b"))]).await;
    assert_eq!(broken.evidence("tests")["outcome"], "failed", "{}", broken.evidence("tests"));
}

#[tokio::test]
#[ignore = "needs bubblewrap, Python with its headers, and PyPI"]
async fn slow_a_c_extension_is_compiled_from_the_commit() {
    let setup = "from setuptools import Extension, setup\n\
                 setup(name='calc', py_modules=[], ext_modules=[Extension('calc', ['calc.c'])])\n";
    let desk = with_registries(&[("setup.py", setup), ("calc.c", EXTENSION), TEST_ADD]).await;

    check_that_it_is_built_from_the_tree(&desk, "calc.c", EXTENSION).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap and npm"]
async fn a_prepare_script_runs_on_the_commit() {
    let manifest = r#"{"scripts": {"prepare": "mkdir -p dist && cp src/add.js dist", "test": "node --test"}}"#;
    let source = "module.exports = (a, b) => a + b;\n";
    let test = "const add = require('../dist/add.js');\n\
                require('node:test')('adds', () => require('node:assert').equal(add(2, 3), 5));\n";
    let files = [("package.json", manifest), ("src/add.js", source), ("test/add.js", test), (".gitignore", "dist\n")];
    let desk = with_registries(&files).await;

    check_that_it_is_built_from_the_tree(&desk, "src/add.js", source).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap, Python and PyPI"]
async fn slow_a_member_of_a_uv_workspace_comes_from_the_commit() {
    // PyPI has a `calc` too. The member is installed as a copy, which would outlast a change to its source.
    let root = "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>=3.9'\ndependencies = ['calc']\n\
                [tool.uv.workspace]\nmembers = ['packages/*']\n\
                [tool.uv.sources]\ncalc = { workspace = true }\n";
    let member = "[project]\nname = 'calc'\nversion = '1'\n\
                  [build-system]\nrequires = ['hatchling']\nbuild-backend = 'hatchling.build'\n\
                  [tool.hatch.build.targets.wheel.force-include]\n'source.py' = 'calc.py'\n";
    let (path, source) = ("packages/calc/source.py", "def add(a, b):\n    return a + b\n");
    let desk = with_registries(&[
        ("pyproject.toml", root),
        ("packages/calc/pyproject.toml", member),
        (path, source),
        TEST_ADD,
    ])
    .await;

    check_that_it_is_built_from_the_tree(&desk, path, source).await;
}

#[tokio::test]
#[ignore = "needs bubblewrap, Python and PyPI"]
async fn slow_a_pin_to_a_version_that_does_not_exist_fails() {
    let source = ("calc.py", "def add(a, b):\n    return a + b\n");
    let desk = with_registries(&[("requirements.txt", "six==1.16.0\n"), source, TEST_ADD]).await;

    let output = gate_in_a_sandbox(&desk, &[("requirements.txt", "six==999.0\n")]).await;

    assert_eq!(output.verdict("tests"), "failed: install_failed");
}

#[tokio::test]
#[ignore = "needs bubblewrap, Python and PyPI"]
async fn slow_the_versions_in_a_lock_file_are_installed_and_a_stale_one_is_named() {
    let for_poetry = "[tool.poetry]\nname = 'app'\nversion = '1'\npackage-mode = false\n\
                      [tool.poetry.group.test.dependencies]\nsix = '>=1.10'\n";
    let for_pdm = "[tool.pdm]\ndistribution = false\n[tool.pdm.dev-dependencies]\ntest = ['six>=1.10']\n";
    let lock = "[[package]]\nname = 'six'\nversion = '1.15.0'\n";
    let test = ("test_six.py", "import six\n\ndef test_version():\n    assert six.__version__ == '1.15.0'\n");
    for (manifest, lock_file, remedy) in
        [(for_poetry, "poetry.lock", "`poetry lock`"), (for_pdm, "pdm.lock", "`pdm lock`")]
    {
        let desk = with_registries(&[("pyproject.toml", manifest), (lock_file, lock), test]).await;

        let locked = gate_in_a_sandbox(&desk, &[("app.py", "")]).await;
        assert_eq!(locked.evidence("tests")["outcome"], "passed", "{locked:?}");

        let stale = gate_in_a_sandbox(&desk, &[("pyproject.toml", &manifest.replace("1.10", "1.16"))]).await;
        holds(&stale.evidence("tests").to_string(), &["is out of date", remedy]);
    }
}
