use std::process::Command;

use super::*;
use forgecrew_domain::decoding::lossy_text_of;

const UNITTEST: &str = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n";
const PYTEST: &str = "def test_it(): pass\n";
const VENV_PATH: &str = r#"PATH="$PWD/.venv/bin:$PATH""#;
const RUN_DEFERRED: &str = "node ~/.forgecrew/node_scripts.cjs run";
const NPM: (&str, &str) = ("package.json", r#"{"scripts": {"test": "node --test"}}"#);

fn detected(files: &[(&str, &str)]) -> Detected {
    let paths: Vec<String> = files.iter().map(|(path, _)| (*path).into()).collect();
    detect(&paths, &|wanted| {
        let (_, text) = files.iter().find(|(path, _)| *path == wanted)?;
        Some(lossy_text_of(text.as_bytes()).into_owned())
    })
}

/// Also checks the same files as saved on Windows.
#[track_caller]
fn check(files: &[(&str, &str)], test: &str, setup: &[&str], build: &[&str]) {
    let found = detected(files);
    assert_eq!(found.test.as_deref(), Some(test));
    assert_eq!(found.setup, setup);
    assert_eq!(found.build, build);
    assert!(found.image.as_ref().is_some_and(|image| image.contains(':')));

    let saved: Vec<_> = files.iter().map(|(_, text)| format!("\u{feff}{}", text.replace('\n', "\r\n"))).collect();
    let saved: Vec<_> = files.iter().zip(&saved).map(|((path, _), text)| (*path, text.as_str())).collect();
    assert_eq!(detected(&saved), found);
}

#[track_caller]
fn check_pip(files: &[(&str, &str)], test: &str) {
    let setup = ["python3 -m venv .venv", ".venv/bin/python ~/.forgecrew/python_dependencies.py install"];
    check(files, test, &setup, &[".venv/bin/python -m pip install --no-deps -r .venv/local-projects.txt"]);
}

#[track_caller]
fn check_node(files: &[(&str, &str)], test: &str, install: &str) {
    check(files, test, &[&format!("node ~/.forgecrew/node_scripts.cjs defer {install}")], &[RUN_DEFERRED]);
}

#[test]
fn cargo_go_and_make() {
    let package = ("Cargo.toml", "[package]\n");
    check(&[package, ("ci/test_x.py", UNITTEST), NPM], "cargo test --no-fail-fast", &["cargo fetch"], &[]);
    check(&[("Cargo.toml", "[workspace]\n")], "cargo test --workspace --no-fail-fast", &["cargo fetch"], &[]);
    check(&[("go.mod", ""), ("Makefile", "test:\n")], "go test ./...", &["go mod download"], &[]);
    check(&[("Makefile", "test: all\n\t./run\n")], "make test", &[], &[]);
    check(&[("GNUmakefile", "test := 1\n# test: no\nlint check::\n\techo test: ok\n")], "make check", &[], &[]);
}

#[test]
fn cargo_is_locked_where_the_projects_ci_locks_it() {
    let (package, lock) = (("Cargo.toml", "[package]\n"), ("Cargo.lock", ""));
    let ci = |step| (".github/workflows/ci.yml", step);
    let locked = ci("- run: cargo test --locked\n");
    check(&[package, lock, locked], "cargo test --locked --no-fail-fast", &["cargo fetch --locked"], &[]);
    for files in [
        &[package, lock][..],
        &[package, locked],
        &[package, lock, ci("- run: cargo install --locked cargo-deny\n")],
        &[package, lock, ci("# - run: cargo test --locked\n")],
    ] {
        check(files, "cargo test --no-fail-fast", &["cargo fetch"], &[]);
    }
}

#[test]
fn node() {
    check_node(&[NPM, ("tools/test_x.py", UNITTEST)], "npm test", "npm install --no-package-lock");
    check_node(&[NPM, ("package-lock.json", "")], "npm test", "npm ci");
    let install = "npx --yes pnpm@10 install --frozen-lockfile";
    check_node(&[NPM, ("pnpm-lock.yaml", "")], "npx --offline --yes pnpm@10 test", install);
    let install = "npx --yes yarn@1 install --frozen-lockfile";
    check_node(&[NPM, ("yarn.lock", "")], "npx --offline --yes yarn@1 test", install);

    let pinned = |manager| format!(r#"{{"scripts": {{"test": "jest"}}, "packageManager": "{manager}"}}"#);
    check_node(
        &[("package.json", &pinned("yarn@4.5.0+sha512.abc")), ("yarn.lock", "")],
        "npx --offline --yes --package @yarnpkg/cli-dist@4.5.0 yarn test",
        "npx --yes --package @yarnpkg/cli-dist@4.5.0 yarn install --immutable",
    );
    check_node(&[("package.json", &pinned("pnpm@9; echo"))], "npm test", "npm install --no-package-lock");
}

#[test]
fn the_build_script_runs_where_the_tests_need_its_output() {
    let member = ("packages/core/package.json", r#"{"name": "@app/core", "exports": {".": {"import": "./out/a.js"}}}"#);
    for (scripts, test_file, further_file, is_needed) in [
        (r#""test": "mocha""#, "require('../dist/add.js')", None, true),
        (r#""test": "mocha""#, "import add from \"..\";", None, true),
        (r#""test": "mocha""#, "await import('app/add')", None, true),
        (r#""test": "mocha""#, "import '@app/core'", Some(member), true),
        (r#""test": "node --test ./build/test""#, "", None, true),
        (r#""test": "mocha", "pretest": "eslint .""#, "require('../dist')", None, true),
        (r#""test": "mocha""#, "require('../src/add.js'); require('other/dist/a'); require('apple')", None, false),
        (r#""test": "node node_modules/mocha/lib/cli.js""#, "", None, false),
        (r#""test": "mocha""#, "require('../lib/add.js')", Some(("lib/add.js", "")), false),
        (r#""test": "mocha""#, "require('../build')", Some(("build.js", "")), false),
        (r#""test": "mocha", "pretest": "npm run build""#, "require('../dist')", None, false),
        (r#""test": "tsc && mocha""#, "require('../dist')", None, false),
        (r#""test": "mocha", "prepare": "npm run build""#, "require('../dist')", None, false),
    ] {
        let manifest =
            format!(r#"{{"name": "app", "main": "dist/index.js", "scripts": {{"build": "tsc", {scripts}}}}}"#);
        let mut files = vec![("package.json", manifest.as_str()), ("test/add.js", test_file)];
        files.extend(further_file);
        let expected = if is_needed { &[RUN_DEFERRED, "npm run build"][..] } else { &[RUN_DEFERRED] };
        assert_eq!(detected(&files).build, expected, "{scripts} with {test_file}");
    }
    assert_eq!(detected(&[NPM, ("test/add.js", "require('../dist')")]).build, [RUN_DEFERRED]);
}

#[test]
fn python_with_nothing_to_install() {
    let check_unittest = |files: &[(&str, &str)], arguments: &str| {
        check(files, &format!("python3 -m unittest{arguments}"), &[], &[]);
    };
    check_unittest(&[("test_a.py", UNITTEST), ("pyproject.toml", "[tool.ruff]\n")], "");
    check_unittest(&[("tests/__init__.py", ""), ("tests/test_a.py", UNITTEST)], "");
    check_unittest(&[("tests/test_a.py", UNITTEST), ("testing.py", "")], " discover -s tests");
    check_unittest(&[("a_test.py", UNITTEST)], " discover -p '*_test.py'");
    let with_src = String::from("PYTHONPATH=src python3 -m unittest");
    check(&[("src/a.py", ""), ("test_a.py", UNITTEST)], &with_src, &[], &[]);
}

#[test]
fn python_with_pip() {
    let pytest = &format!("{VENV_PATH} .venv/bin/python -m pytest");
    check_pip(&[("test_a.py", UNITTEST), ("test_b.py", PYTEST)], pytest);
    check_pip(&[("requirements-dev.txt", ""), ("test_a.py", UNITTEST), NPM], pytest);
    check_pip(&[("pyproject.toml", "[project]\n"), ("src/a/__init__.py", "")], &format!("PYTHONPATH=src {pytest}"));
    check_pip(&[("pyproject.toml", "[dependency-groups]\ndev = []\n"), ("a.py", "")], pytest);
    check_pip(&[("pyproject.toml", "[tool.poetry]\n"), ("uv.lock", ""), ("a.py", "")], pytest);
    check_pip(&[("setup.py", ""), ("tests.py", UNITTEST)], &format!("{pytest} tests.py"));
}

#[test]
fn python_with_uv() {
    let pytest = &format!("{VENV_PATH} .venv/bin/python -m pytest");
    let setup = ["python3 ~/.forgecrew/python_uv_venv.py", ".venv/bin/python ~/.forgecrew/python_dependencies.py uv"];
    let build = "PATH=\"$HOME/.local/bin:$PATH\" uv pip install --no-deps --reinstall --no-cache --no-index \
                 -f ~/.cache/forgecrew/wheels -r .venv/local-projects.txt";
    check(&[("pyproject.toml", "[project]\n"), ("uv.lock", ""), ("test_a.py", UNITTEST)], pytest, &setup, &[build]);
    check(&[("pyproject.toml", "[tool.uv.workspace]\n"), ("a/test_a.py", UNITTEST), NPM], pytest, &setup, &[build]);
}

#[test]
fn members_whose_tests_have_the_same_name_are_imported_by_path() {
    let (workspace, configured) = ("[tool.uv.workspace]\n", "[tool.uv.workspace]\n[tool.pytest.ini_options]\n");
    let packages = ["a/tests/__init__.py", "a/tests/test_a.py", "b/tests/__init__.py", "b/tests/test_b.py"];
    for (pyproject, paths, is_by_path) in [
        (workspace, &packages[..], true),
        (workspace, &["a/tests/test_a.py", "b/tests/test_a.py"], true),
        (workspace, &["a/tests/test_a.py", "b/tests/test_b.py"], false),
        (configured, &packages, false),
    ] {
        let mut files = vec![("pyproject.toml", pyproject)];
        files.extend(paths.iter().map(|path| (*path, "")));
        assert_eq!(detected(&files).test.unwrap().ends_with(" --import-mode=importlib"), is_by_path, "{files:?}");
    }
}

#[test]
fn the_script_installs_the_requirements_files_that_are_detected() {
    let script = include_str!("../../../../templates/sandbox/python_pip.py");
    let (_, rest) = script.split_once("TEST_REQUIREMENTS = [").unwrap();
    let listed: Vec<&str> = rest.split(']').next().unwrap().split('"').skip(1).step_by(2).collect();
    assert_eq!(listed, ecosystems::python::TEST_REQUIREMENTS);
}

#[test]
fn nothing_is_made_up() {
    let placeholder = r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}}"#;
    for file in [
        ("README.md", ""),
        ("package.json", placeholder),
        ("Makefile", ".PHONY: test\nall:\n"),
        ("examples/Cargo.toml", ""),
        ("script.py", ""),
        ("requirements.txt", "mkdocs"),
    ] {
        assert_eq!(detected(&[file]), Detected::default(), "{file:?}");
    }
}

#[test]
#[ignore = "needs python3"]
fn the_unittest_command_runs_every_test_whatever_its_folder_is_called() {
    let files = [
        ("test_a.py", UNITTEST),
        ("tests/test_b.py", UNITTEST),
        ("tests/unit/__init__.py", ""),
        ("tests/unit/test_c.py", UNITTEST),
        ("-it's $(here)/d_test.py", UNITTEST),
    ];
    let folder = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let output =
        Command::new("sh").args(["-c", &detected(&files).test.unwrap()]).current_dir(&folder).output().unwrap();
    let report = String::from_utf8_lossy(&output.stderr);
    let counts = report.lines().filter_map(|line| line.strip_prefix("Ran ")?.split(' ').next()?.parse::<u32>().ok());
    assert_eq!((output.status.success(), counts.sum::<u32>()), (true, 4), "{report}");
}

#[test]
fn each_ecosystem_has_its_own_tools() {
    let django = ("manage.py", "from django.core import management");
    let with_django = |runner: &str| format!("{VENV_PATH} {runner}");
    let requirements = ("requirements.txt", "django");
    let members = ("a/package.json", NPM.1);
    for (files, test) in [
        (
            &[("pom.xml", ""), ("mvnw", ""), (".mvn/wrapper/maven-wrapper.properties", "")][..],
            "./mvnw --batch-mode --offline --fail-at-end test".into(),
        ),
        (
            &[("settings.gradle.kts", ""), ("gradlew", "")],
            "gradle --offline --no-daemon --no-build-cache --continue test".into(),
        ),
        (&[("mix.exs", ""), NPM], "mix test".into()),
        (&[("A.sln", ""), ("A.Samples.sln", ""), ("t/A.csproj", "xunit")], "dotnet test A.sln --no-restore".into()),
        (&[("Gemfile", "gem 'rspec'"), ("spec/a_spec.rb", "")], "bundle exec rspec".into()),
        (&[("Gemfile", ""), ("Rakefile", ""), ("test/test_a.rb", "")], "bundle exec rake test".into()),
        (&[("Gemfile", ""), ("Rakefile", "task \"spec\" do"), ("spec/a_spec.rb", "")], "bundle exec rake spec".into()),
        (&[("Gemfile", ""), ("Rakefile", "task :test"), ("spec/a_spec.rb", "")], "bundle exec rake test".into()),
        (&[("Gemfile", "gem 'jekyll'"), NPM], "npm test".into()),
        (
            &[("composer.json", r#"{"require-dev": {"phpunit/phpunit": "^9"}}"#), ("phpunit.xml.dist", "")],
            "vendor/bin/phpunit".into(),
        ),
        (&[NPM, ("bun.lock", "")], "bun run test".into()),
        (&[("package.json", r#"{"workspaces": ["a"]}"#), members], "npm test --workspaces --if-present".into()),
        (&[("CMakeLists.txt", "include(CTest)\n")], "ctest --test-dir ~/cmake-build --output-on-failure".into()),
        (&[("justfile", "lint:\n  x\n@test *all: build\n  y\n")], "just test".into()),
        (&[requirements, django, ("a/tests.py", "")], with_django(".venv/bin/python manage.py test")),
        (
            &[requirements, ("Makefile", "test:\n\tpython -m django test\n"), ("test_a.py", "")],
            with_django("make test"),
        ),
        (&[requirements, django, ("pytest.ini", ""), ("test_a.py", "")], with_django(".venv/bin/python -m pytest")),
    ] {
        assert_eq!(detected(files).test, Some(test));
    }
}

#[test]
fn a_repository_with_several_ecosystems_has_several_projects() {
    let python = [("api/pyproject.toml", "[project]\n"), ("api/tests/test_a.py", PYTEST)];
    let web = ("apps/web/package.json", NPM.1);
    for (files, has_a_main_project, names) in [
        (&[("mix.exs", ""), NPM][..], true, "node"),
        (&[python[0], python[1], web, ("apps/web/a.test.js", "")], false, "api apps-web"),
        (
            &[("Cargo.toml", ""), ("a/Cargo.toml", ""), ("examples/a/package.json", NPM.1), ("ci/test_a.py", UNITTEST)],
            true,
            "python",
        ),
        (
            &[
                ("go.mod", ""),
                ("tools/go.mod", ""),
                ("tools/a_test.go", ""),
                ("untested/go.mod", ""),
                ("Makefile", "test:\n"),
            ],
            true,
            "tools",
        ),
        (&[("Makefile", "test:\n"), web], true, ""),
        (&[NPM, web], true, ""),
    ] {
        let found = detected(files);
        let found_names = Vec::from_iter(found.projects.iter().map(|it| it.project.name.as_str())).join(" ");
        assert_eq!((found.test.is_some(), found_names.as_str()), (has_a_main_project, names), "{files:?}");
    }
}

#[test]
fn the_version_that_a_project_names_chooses_its_image() {
    let cargo = ("Cargo.toml", "");
    let python = ("test_a.py", UNITTEST);
    for (files, image) in [
        ([cargo, ("rust-toolchain.toml", "\u{feff}[toolchain]\r\nchannel = \"1.79.0\"\r\n")], "rust:1.79.0"),
        ([cargo, ("rust-toolchain.toml", "[toolchain]\nchannel = \"stable\"\n")], "rust:1-bookworm"),
        ([python, (".python-version", "# Ours\n3.11\n3.10\n")], "python:3.11"),
        ([python, (".tool-versions", "nodejs 20.1.0\npython 3.9.2\n")], "python:3.9.2"),
        ([NPM, (".nvmrc", "v20.11.1; true\r\n")], "node:20.11.1"),
        ([NPM, (".nvmrc", "lts/iron\n")], "node:22-bookworm"),
        ([("pom.xml", ""), ("mise.toml", "[tools]\njava = \"temurin-17.0.2\"\n")], "maven:3-eclipse-temurin-17"),
        ([("go.mod", "go 1.21\n\ntoolchain go1.22.3\n"), ("README", "")], "golang:1.22.3"),
    ] {
        assert_eq!(detected(&files).image.as_deref(), Some(image));
    }
}

#[test]
fn a_makefile_gives_way_to_the_build_tool_that_only_the_ci_calls() {
    let (cmake, meson) = (("CMakeLists.txt", "include(CTest)\n"), ("meson.build", "test('a', a)\n"));
    for (build_file, makefile, workflow, program) in [
        (cmake, "test:\n\t./sample\n", "run: cmake ..", "ctest"),
        (meson, "test:\n\t./sample\n", "run: meson test", "meson"),
        (cmake, "test:\n\t./sample\n", "# Not with cmake.\nrun: make test", "make"),
        (cmake, "test:\n\t$(CMAKE) -DALL=ON . && ctest\n", "run: cmake ..", "make"),
        (("CMakeLists.txt", "project(a)\n"), "test:\n\t./suite\n", "run: cmake ..", "make"),
    ] {
        let test = detected(&[build_file, ("Makefile", makefile), (".github/workflows/ci.yml", workflow)]).test;
        assert_eq!(test.unwrap().split(' ').next(), Some(program), "{makefile} with {workflow}");
    }
}

#[test]
fn cmakes_options_are_set_so_that_the_tests_are_built() {
    for (option, value) in
        [("A_BUILD_TESTS", "ON"), ("NANO_TESTS", "ON"), ("DISABLE_TESTS", "OFF"), ("A_SKIP_BUILD_TESTS", "OFF")]
    {
        let lists = format!("option({option} \"Tests\" OFF)\nenable_testing()\n");
        let commands = detected(&[("CMakeLists.txt", &lists)]);
        assert_eq!(commands.build[0], format!("cmake -S . -B ~/cmake-build -D{option}={value}"));
    }
}
