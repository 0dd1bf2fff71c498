mod findings;
mod reading;

use super::*;
use crate::testing::{Files, GONE, SUBMODULE, Trees};
use forgecrew_domain::gate::{GateKind, built_in};

fn proof_gate() -> Gate {
    built_in().into_iter().find(|gate| gate.kind == GateKind::Proof).unwrap()
}

fn probe_of(trees: &Trees, change: &Change) -> Probe {
    make(change, &trees.mirror.void_commit().unwrap(), &proof_gate()).unwrap().0
}

const TEST: &str = "from a import f\n\nCASES = [1]\n\n\ndef test_a():\n    assert f(1) == 1\n";
const BASE: Files = &[
    ("a.py", "def f(x):\n    return x\n"),
    ("old.py", "OLD = 1\n"),
    ("bin/tool", "#!/bin/sh\necho one\n"),
    ("tests/test_a.py", TEST),
    ("tests/util.py", "def help():\n    pass\n"),
    ("tests/conftest.py", "import a\n"),
    ("tests/test_b.c", "int main() { return 0; }\n"),
    ("tests/suite", "<submodule>1"),
    ("vendor/library", "<submodule>1"),
];

#[test]
fn only_source_is_put_back() {
    let trees = Trees::new();
    let staying: Files = &[
        ("tests/test_a.py", "def test_b():\n    pass\n"),
        ("tests/util.py", GONE),
        ("tests/suite", &format!("{SUBMODULE}2")),
        ("fixtures/cases.json", "[]"),
        ("pkg/testdata/input.go", "package input"),
        ("table.json", "{}"),
        ("pyproject.toml", ""),
        ("setup.py", "setup()"),
        ("jest.config.js", "export default {}"),
        ("Makefile", "test:"),
        ("README.md", "New"),
    ];
    let source: Files = &[
        ("a.py", "def f(x):\n    return -x\n"),
        ("old.py", GONE),
        ("moved/old.py", "OLD = 1\n"),
        ("new.c", "int x;"),
        ("templates/mail.txt", "Hello"),
        ("bin/tool", "#!/bin/sh\necho two\n"),
        ("vendor/library", &format!("{SUBMODULE}2")),
    ];
    let change = trees.change(BASE, &[staying, source].concat());

    let probe = probe_of(&trees, &change);

    assert_eq!(trees.mirror.tree_of(&probe.commit).unwrap(), trees.edited(&change.base, staying));
}

#[test]
fn inline_tests_of_rust_stay_as_the_change_has_them() {
    let file = |code: &str, test: &str| {
        format!(
            "/// Tests.\n#[cfg(test)] mod tests {{\n#[test] fn {test}() {{ check(\"\n}}\n\", '}}'); }}\n}}\n{code}\n"
        )
    };
    let (old, new) = (file("fn old() {}", "first"), file("fn new() {}\n#[cfg(test)]\nmod support;", "second"));
    let new = new.replace("check", "verify");
    let trees = Trees::new();
    let added = file("fn added() {}", "third").replace("check", "other");
    let edits = [("src/lib.rs", &*new), ("src/added.rs", &added), ("src/support.rs", "fn help() {}")];
    let probe = probe_of(&trees, &trees.change(&[("src/lib.rs", &old)], &edits));

    let tree = trees.mirror.tree_of(&probe.commit).unwrap();
    let lines: Vec<_> = non_blank_lines(&new).map(|line| line.replace("fn new() {}", "")).collect();
    let expected = format!("fn old() {{}}\n{}", lines.join("\n"));
    assert_eq!(
        Vec::from_iter(non_blank_lines(&trees.text(&tree, "src/lib.rs"))),
        Vec::from_iter(non_blank_lines(&expected))
    );
    assert_eq!([trees.text(&tree, "src/added.rs"), trees.text(&tree, "src/support.rs")], [GONE, "fn help() {}"]);
    assert_eq!(Vec::from_iter(probe.tests.iter().map(|test| (&*test.name, test.line))), [("second", 3)]);
    assert_eq!(Vec::from_iter(probe.doubts.iter().map(|it| (&*it.rule, it.line))), [("not-proved", Some(3))]);
}

#[test]
fn says_what_kinds_of_thing_have_changed() {
    let test = |old: &str, new: &str| TEST.replace(old, new);
    let more = |text: &str| format!("{TEST}\n{text}");
    let cases: &[(&str, &str, &str)] = &[
        ("a.py", "def f(x):\n    return -x\n", "code"),
        ("a.py", "def f(x):\n    '''Says x.'''\n    return x  # as it is\n", "comments"),
        ("a.py", "\ndef f(x):\n\n    return x\n", ""),
        ("a.py", GONE, "code"),
        ("__init__.py", "", "code"),
        ("bin/tool", "#!/bin/sh\n# Says one.\necho one\n", "comments"),
        ("bin/tool", "#!/bin/sh\r\necho two\r\n", "code"),
        ("pyproject.toml", "", "data"),
        ("src/table.json", "{}", "data"),
        ("docs/conf.py", "x = 1", ""),
        ("README.md", "", ""),
        (".github/workflows/test.yml", "", ""),
        (".crew/config.toml", "", ""),
        ("tests/test_a.py", &test("== 1", "== 1  # why"), ""),
        ("tests/test_a.py", &test("f(1) == 1", "f(\n        1,\n    ) == 1"), "tests"),
        ("tests/test_a.py", &test("    assert", "    f(0)\n    assert"), "tests test_a"),
        ("tests/test_a.py", &test("import f", "import (\n    f,\n    g,\n)"), "tests"),
        ("tests/test_a.py", &test("[1]", "[1, 2]"), "tests tests/test_a.py"),
        ("tests/test_a.py", &more("class TestB:\n    def test_b(self):\n        f(2)\n"), "tests TestB::test_b"),
        ("tests/test_a.py", &more("class TestB:\n    def setUp(self):\n        f(2)\n"), "tests tests/test_a.py"),
        ("tests/test_a.py", GONE, "tests"),
        ("tests/test_b.c", "int main() { return 1; }\n", "tests tests/test_b.c"),
        ("tests/test_b.c", "int main() { return 0; } /* Fine. */\n", ""),
        ("tests/util.py", "def help():\n    return 1\n", "tests fixtures"),
        ("tests/conftest.py", "import a, b\n", "tests fixtures"),
        ("tests/conftest.py", "import a  # for its effect\n", ""),
        ("tests/suite", "<submodule>2", "tests fixtures"),
        ("tests/data/page.html", "<p>", "tests fixtures"),
        ("fixtures/cases.json", "[]", "tests fixtures"),
        ("testdata/sample.py", "def test_sample():\n    pass\n", "tests fixtures"),
        ("testing/test_c.py", "def test_c():\n    pass\n", "tests test_c"),
        ("a.test.js", "it.each([1])('has %d', (n) => {});\n", "tests a.test.js"),
        ("a.test.js", "describe('a', () => {\n  it('b', () => {});\n});\n", "tests b"),
    ];
    let trees = Trees::new();
    for (path, content, expected) in cases {
        let probe = probe_of(&trees, &trees.change(BASE, &[(path, content)]));
        let flags = [
            ("code", probe.changes_code),
            ("comments", probe.changes_comments),
            ("data", probe.changes_data),
            ("tests", probe.changes_tests),
            ("fixtures", probe.changes_fixtures),
        ];
        let mut said: Vec<_> = flags.iter().filter(|(_, is_set)| *is_set).map(|(name, _)| *name).collect();
        said.extend(probe.test_files.iter().chain(probe.tests.iter().map(|test| &test.name)).map(String::as_str));
        assert_eq!(said.join(" "), *expected, "{path}: {content}");
        assert_eq!(probe.commit != trees.mirror.void_commit().unwrap(), probe.changes_code, "{path}");
    }
}

#[test]
fn knows_source_by_its_name() {
    for path in "a.py src/A.JAVA a.c web/App.vue mail.html.j2 templates/prompt.md pkg/setup.py build.rs".split(' ') {
        assert!(is_source(path), "{path}");
    }
    for path in
        "setup.py a.json Makefile logo.png templates/README.md web/vite.config.ts .eslintrc.js go.mod".split(' ')
    {
        assert!(!is_source(path), "{path}");
    }
}
