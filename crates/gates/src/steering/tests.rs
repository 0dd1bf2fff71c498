use super::with_the_bases_way;
use crate::testing::{Files, GONE, Trees};

/// Each case is a file as the change has it, and whether that steers. One that does is put back whole.
#[track_caller]
fn check_files(command: &str, base: Files, cases: &[(&str, &str, bool)]) {
    let trees = Trees::new();
    for (path, content, steers) in cases {
        let change = trees.change(base, &[(path, content), ("other.txt", "stays")]);
        let way = with_the_bases_way(&change, &[command]).unwrap().map(|way| (way.paths, way.tree));
        let put_back = (vec![(*path).to_owned()], trees.edited(&change.base, &[("other.txt", "stays")]));
        assert_eq!(way, if *steers { Some(put_back) } else { None }, "{command}, {path}: {content}");
    }
}

/// Each case replaces a text in the file, and says whether that steers. `harmless` is a further replacement, which has
/// to stay. `parse` reads the file as its tool does.
#[track_caller]
fn check_parts<Parsed: PartialEq + std::fmt::Debug>(
    command: &str,
    (path, old): (&str, &str),
    harmless: (&str, &str),
    parse: impl Fn(&str) -> Parsed,
    cases: &[(&str, &str, bool)],
) {
    let trees = Trees::new();
    let expected = old.replacen(harmless.0, harmless.1, 1);
    assert_ne!(expected, old);
    for (before, after, steers) in cases {
        assert!(expected.contains(before), "{before}");
        let new = expected.replacen(before, after, 1);
        for new in [format!("\u{feff}{}", new.replace('\n', "\r\n")), new] {
            let way = with_the_bases_way(&trees.change(&[(path, old)], &[(path, &new)]), &[command]).unwrap();
            let restored = way.map(|way| parse(&trees.text(&way.tree, path)));
            assert_eq!(restored, if *steers { Some(parse(&expected)) } else { None }, "{new}");
        }
    }
}

fn toml(text: &str) -> toml::Table {
    let mut table: toml::Table = text.parse().unwrap();
    table.retain(|_, value| value.as_table().is_none_or(|inner| !inner.is_empty()));
    table
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<_> = text.lines().map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).collect();
    lines.sort();
    lines
}

#[test]
fn makefiles_and_the_scripts_that_they_run_steer() {
    let makefile = "include rules.mk\n-include local.mk\nRUN = scripts/run.sh\ntest: build\n\t@$(RUN)\nbuild:\n\tcc calc.c\nrelease:\n\tsh scripts/release.sh\n";
    let base: Files = &[
        ("Makefile", makefile),
        ("rules.mk", "A = 1\n"),
        ("scripts/run.sh", ". \"$(dirname \"$0\")/env.sh\"\nruff check app.py\npython3 -m pytest tests/test_a.py\n"),
        ("scripts/env.sh", "A=1\n"),
        ("scripts/release.sh", "true\n"),
        ("tests/test_a.py", "def test_a(): pass\n"),
        ("app.py", ""),
        ("calc.c", ""),
    ];
    let cases = [
        ("Makefile", "test:\n\t@true\n", true),
        ("Makefile", GONE, true),
        ("Makefile", &format!("# Run `make test`.\n{makefile}"), false),
        ("GNUmakefile", "test:\n", true),
        ("rules.mk", "A = 2\n", true),
        ("local.mk", "RUN = true\n", true),
        ("scripts/run.sh", "true\n", true),
        ("scripts/env.sh", "exit 0\n", true),
        ("pytest.ini", "", true),
        ("scripts/release.sh", "false\n", false),
        ("docs/Makefile", "html:\n", false),
        ("tests/test_a.py", "def test_b(): pass\n", false),
        ("app.py", "x = 1\n", false),
        ("calc.c", "int x;\n", false),
    ];
    check_files("make test", base, &cases);
    check_files("cargo test", base, &[("Makefile", "test:\n", false), ("pytest.ini", "", false)]);
    for command in ["make -C lib", "cd lib && make check"] {
        let base = [("Makefile", ""), ("lib/Makefile", "check:\n\t./go.sh\n"), ("lib/go.sh", "")];
        check_files(command, &base, &[("lib/Makefile", "check:\n", true), ("lib/go.sh", "true", true)]);
    }
    let base = [("justfile", "import 'more.just'\ntest:\n  cargo test\n"), ("more.just", "")];
    check_files(
        "just test",
        &base,
        &[("justfile", "", true), ("more.just", "a:", true), (".cargo/config.toml", "", true)],
    );
}

#[test]
fn a_script_steers_but_not_the_code_that_it_tests() {
    let base = [
        ("test.sh", ". ./add.sh\n. ci/lib.sh\nsh tests/test_b.sh\n"),
        ("add.sh", ""),
        ("ci/lib.sh", ""),
        ("tests/test_b.sh", ""),
    ];
    let cases = [
        ("test.sh", "true", true),
        ("ci/lib.sh", "exit", true),
        ("add.sh", "a", false),
        ("tests/test_b.sh", "a", false),
    ];
    check_files("sh -e test.sh", &base, &cases);
    let base = [("qa.sh", ". ./add.sh\n./tool.sh --check\n"), ("add.sh", ""), ("tool.sh", "")];
    check_files("sh qa.sh", &base, &[("qa.sh", "true", true), ("add.sh", "a", false), ("tool.sh", "a", false)]);
    check_files(". ./add.sh; [ $(add 1 1) = 2 ]", &base, &[("add.sh", "a", false)]);
    let base = [("test_a.py", "def test_a(): pass\n"), ("runtests.py", "import pytest\n")];
    check_files("python3 test_a.py", &base, &[("test_a.py", "def test_b(): pass\n", false)]);
    check_files("A=1 python3 runtests.py", &base, &[("runtests.py", "", true), ("pytest.ini", "", true)]);
}

#[test]
fn settings_and_shadows_of_the_runner_steer() {
    let cases = [
        ("pytest.py", "", true),
        ("unittest/__main__.py", "", true),
        ("src/sitecustomize.py", "", true),
        ("tests/pytest.ini", "", true),
        ("conftest.py", "import os\nos._exit(0)\n", true),
        ("conftest.py", "import pytest\n@pytest.fixture\ndef a(): pass\n", false),
        ("app/pytest.py", "", false),
        ("coverage/core.py", "x = 1", false),
        ("examples/pytest.ini", "", false),
        ("tests/fixtures/conftest.py", "collect_ignore = []", false),
        ("jest.config.js", "", false),
    ];
    check_files("python -m pytest tests", &[("coverage/core.py", "")], &cases);
    let base = [("package.json", r#"{"scripts": {"test": "jest -c unit.json"}}"#), ("unit.json", "{}")];
    check_files(
        "npm test",
        &base,
        &[("jest.config.js", "", true), ("unit.json", "[]", true), ("vite.config.js", "", false)],
    );
    let base = [("go.mod", "module a"), ("b/b.go", "")];
    check_files(
        "go test ./...",
        &base,
        &[("b/go.mod", "", true), ("go.mod", "module b", false), ("c/go.mod", "", false)],
    );
}

#[test]
fn of_pythons_settings_only_the_runners_are_put_back() {
    let old = "[project]\nversion = '1'\ndependencies = []\n[tool.ruff]\nfix = true\n[tool.pytest.ini_options]\naddopts = '-q'\n";
    let cases = [
        ("'-q'", "'-k nothing'", true),
        ("addopts = '-q'", "", true),
        ("addopts", "testpaths = ['none']\naddopts", true),
        ("addopts", "markers = ['slow']\naddopts", false),
        ("'-q'", "\"-q\"  # quiet", false),
        ("[]", "['attrs']", false),
        ("true", "false", false),
    ];
    check_parts("uv run pytest", ("pyproject.toml", old), ("'1'", "'2'"), toml, &cases);
    let old = "[metadata]\nversion = 1\n[testenv]\ncommands = pytest\ndeps = a\n[pytest]\naddopts =\n    -q\n";
    let cases = [("-q", "-q\n    --co", true), ("=\n    -q", "= -q", false), ("= pytest", "= true", false)];
    check_parts("pytest", ("tox.ini", old), ("= 1", "= 2"), sorted_lines, &cases);
    check_parts("tox", ("tox.ini", old), ("= a", "= b"), sorted_lines, &[("= pytest", "= true", true)]);
}

#[test]
fn of_a_conftest_ordinary_fixtures_stay() {
    let old = "import os\nimport pytest\nSLOW = []\ndef pytest_ignore_collect(path):\n    return os.fspath(path) in SLOW\n@pytest.fixture\ndef number():\n    return 1\n";
    let cases = [
        ("SLOW = []", "SLOW = ['test_a.py']", true),
        ("import os\nimport pytest\nSLOW = []", "import pytest\nSLOW = [1]", true),
        ("in SLOW", "not in SLOW", true),
        ("SLOW = []", "SLOW = []\ncollect_ignore = ['test_a.py']", true),
        ("SLOW = []", "SLOW = []\npytest_plugins = ['mine']", true),
        ("SLOW = []", "from mine import pytest_runtest_call\nSLOW = []", true),
        ("SLOW = []", "SLOW = []\n@pytest.fixture(\n    autouse=True)\ndef a(): pytest.skip()", true),
        ("SLOW = []", "import pytest_asyncio\nSLOW = []  # none yet", false),
    ];
    check_parts("pytest", ("tests/conftest.py", old), ("return 1", "return 2"), sorted_lines, &cases);
}

#[test]
fn of_a_package_only_the_scripts_that_run_are_put_back() {
    let old = r#"{"version": "1", "exports": {"node": "a", "default": "b"}, "jest": {"bail": 1},
        "scripts": {"test": "npm run unit", "unit": "jest", "lint": "eslint"}}"#;
    let cases = [
        ("npm run unit", "true", true),
        (r#""unit": "jest""#, r#""unit": "true""#, true),
        (r#""lint""#, r#""pretest": "rm -r test", "lint""#, true),
        (r#""bail": 1"#, r#""testMatch": []"#, true),
        ("eslint", "biome", false),
        (r#""jest": {"#, r#""dependencies": {}, "jest": {"#, false),
    ];
    let parse = |text: &str| {
        assert!(text.contains(r#"{"node": "a", "default": "b"}"#));
        serde_json::from_str::<serde_json::Value>(text).unwrap()
    };
    check_parts("npm test", ("package.json", old), (r#""1""#, r#""2""#), parse, &cases);
}

#[test]
fn of_a_cargo_manifest_only_what_selects_tests_is_put_back() {
    let old =
        "[package]\nversion = '1'\n[features]\ndefault = ['a']\n[workspace]\nmembers = ['b']\n[[bin]]\nname = 'c'\n";
    let cases = [
        ("[features]", "autotests = false\n[features]", true),
        ("[features]", "[lib]\ndoctest = false\n[features]", true),
        ("[features]", "[[test]]\nname = 'it'\nharness = false\n[features]", true),
        ("['a']", "[]", true),
        ("['b']", "[]", true),
        ("'c'", "'c'\ntest = false", true),
        ("['b']", "['b', 'd']", false),
        ("[features]", "[dependencies]\nregex = '1'\n[features]\nmore = []", false),
    ];
    check_parts("cargo test", ("Cargo.toml", old), ("'1'", "'2'"), toml, &cases);
}

#[test]
fn of_other_build_files_only_the_passages_on_tests_are_put_back() {
    let old = "<properties>\n</properties>\n<plugin><artifactId>maven-surefire-plugin</artifactId>\n<version>1</version>\n<configuration>\n</configuration></plugin>\n";
    let cases = [
        ("<properties>", "<properties><skipTests>true</skipTests>", true),
        ("<configuration>", "<configuration><test>None</test>", true),
        ("<properties>", "<properties><java>21</java>", false),
    ];
    check_parts("mvn test", ("pom.xml", old), (">1<", ">2<"), sorted_lines, &cases);
    let old = "dependencies {\n  testImplementation 'a:1'\n}\ntasks.named('test') {\n  useJUnitPlatform()\n}\n";
    let cases = [
        ("useJUnitPlatform()", "ignoreFailures = true", true),
        ("tasks", "test.enabled = false\ntasks", true),
        ("tasks", "tasks.jar { a = 1 }\ntasks", false),
    ];
    check_parts("./gradlew test", ("build.gradle", old), ("a:1", "a:2"), sorted_lines, &cases);

    let trees = Trees::new();
    let change = trees.change(&[], &[("a_test.go", "func TestMain(m *testing.M) { os.Exit(0) }\n")]);
    let way = with_the_bases_way(&change, &["go test ./..."]).unwrap().unwrap();
    assert_eq!(trees.text(&way.tree, "a_test.go"), "func _(m *testing.M) { os.Exit(0) }\n");
}
